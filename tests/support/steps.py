"""A run's steps without Prefect, for tests that need many runs."""

from unittest.mock import patch

from fieldwave.flows import wave


def run_directly(folder, now=None):
    """What `fieldwave.run` does, with each step called as a plain function."""
    with patch.object(wave, "step", lambda function, *args, **kwargs: function(*args, **kwargs)):
        return wave.bring_up_to_date(str(folder), now)
