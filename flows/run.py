"""One run of the wave flow."""

from dataclasses import dataclass
from datetime import datetime
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Literal, cast

from fieldwave.flows.hosting import hosted
from fieldwave.storage.connectors import inbox
from fieldwave.storage.folder import Folder


@dataclass(frozen=True)
class Run:
    """What one run did. `path` is the new list, or the report."""

    action: Literal["issued", "waiting", "finished"]
    message: str
    notes: list[str]
    path: Path | None = None
    overdue: bool = False  # it waits for something that should have come by now

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.message])

    def _repr_html_(self) -> str:
        return f'<p style="white-space:pre-line">{escape(str(self))}</p>'


def run(folder: str | Path, *, now: datetime | None = None) -> Run:
    """Run the wave flow once. `now` stands in for the clock, for trying out a calendar on a copy of a study."""
    place = Folder(folder)
    design = place.read_design()  # a bad design is refused before Prefect starts

    def load() -> None:
        import_module("fieldwave.flows.wave")
        if design.sources or inbox.changed_since(place.inbox, place.database):
            import_module("fieldwave.tasks.validate").library()

    with hosted(meanwhile=load):
        from fieldwave.flows.wave import wave_flow

        return cast(Run, wave_flow(str(folder), now))
