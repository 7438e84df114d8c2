"""One run of the wave flow."""

from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import cast

from fieldwave.flows.hosting.client import hosted
from fieldwave.reports.results.run import Run
from fieldwave.storage.connectors import inbox
from fieldwave.storage.folder import Folder


def run(folder: str | Path, *, now: datetime | None = None) -> Run:
    """Run the wave flow once. `now` stands in for the clock, for trying out a calendar on a copy of a study."""
    place = Folder(folder)
    design = place.read_design()  # a bad design is refused before Prefect starts

    def load() -> None:
        import_module("fieldwave.flows.wave")
        if design.sources or inbox.changed_since(place.inbox, place.database):
            import_module("fieldwave.tasks.outcomes.validate").library()

    with hosted(meanwhile=load):
        from fieldwave.flows.wave import wave_flow

        return cast(Run, wave_flow(str(folder), now))
