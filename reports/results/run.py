"""The result of a run."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Literal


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
