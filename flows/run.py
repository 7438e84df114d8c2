"""One run of the wave flow."""

from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import cast

from fieldwave.design.arguments import validated
from fieldwave.design.defaults import Defaults
from fieldwave.flows.hosting.client import hosted
from fieldwave.reports.results.run import Run
from fieldwave.storage.connectors import inbox
from fieldwave.storage.folder import Folder


@validated
def run(folder: str | Path, *, now: datetime | None = None) -> Run:
    """Take in outcomes, and then issue the wave that is due, wait, or write the final report.

    It is safe to run as often as you like: a wave is issued once.

    Args:
        folder: The study's folder.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A Run, which says what was done. Its `path` is the new list or the report.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> fieldwave.run("study").action
        'issued'
        >>> print(fieldwave.run("study"))
        Waiting for 600 of wave 1's 600 outcomes.
    """
    place = Folder(folder)
    operations = place.read_operations()
    if not place.database.exists():  # a bad new design is refused before Prefect starts
        import_module("fieldwave.tasks.kinds")  # some bring their own rule
        place.read_design(Defaults())

    def load() -> None:
        import_module("fieldwave.flows.wave")
        if operations.sources or not place.database.exists() or inbox.changed_since(place.inbox, place.database):
            import_module("fieldwave.tasks.expectations").library()

    with hosted(meanwhile=load):
        from fieldwave.flows.wave import wave_flow

        return cast(Run, wave_flow(str(folder), now))
