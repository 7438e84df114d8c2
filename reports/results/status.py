"""Where a study stands."""

import json
from dataclasses import asdict, dataclass
from html import escape
from typing import Any


@dataclass(frozen=True)
class Status:
    name: str
    waves_issued: int
    waves_planned: int
    finished: bool
    next: str
    available: int | None  # roster units that can still be drawn
    arms: list[dict[str, Any]]
    notes: list[str]

    def to_json(self) -> str:
        return json.dumps(asdict(self), allow_nan=False)

    def _repr_html_(self) -> str:
        import pandas as pd

        heading = f"{self.name}: {self.waves_issued} of {self.waves_planned} waves. {self.next} {' '.join(self.notes)}"
        return f"<p>{escape(heading)}</p>{pd.DataFrame(self.arms).to_html(index=False)}"
