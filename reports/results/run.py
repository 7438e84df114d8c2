"""The result of a run."""

import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Run:
    """What one run did. It prints as its notes and its message.

    Attributes:
        action: "issued", "waiting" or "finished".
        message: The same, as a sentence.
        notes: What happened on the way, such as the files that were read.
        path: The new list, or the report.
        overdue: Whether it waits for something that should have come by now.
    """

    action: Literal["issued", "waiting", "finished"]
    message: str
    notes: list[str]
    path: Path | None = None
    overdue: bool = False

    def to_json(self) -> str:
        """One strict JSON document."""
        return json.dumps(vars(self), default=str)

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.message])

    def _repr_html_(self) -> str:
        return f'<p style="white-space:pre-line">{escape(str(self))}</p>'
