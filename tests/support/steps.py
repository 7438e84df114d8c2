"""A run's steps without Prefect, for tests that need many runs."""

from unittest.mock import patch

from fieldwave.flows import final, wave
from fieldwave.flows.hosting.client import hosted


def _report(session):
    with hosted():
        return final.write_report(session)


def run_directly(folder, now=None, *, report=False):
    """What `fieldwave.run` does, with each step called as a plain function. A `report` is written by its real flow."""
    with (
        patch.object(wave, "step", lambda function, *args, **kwargs: function(*args, **kwargs)),
        patch.object(wave, "write_report", _report if report else lambda session: None),
    ):
        return wave.bring_up_to_date(str(folder), now)
