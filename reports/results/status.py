"""Where a study stands."""

import json
from dataclasses import dataclass
from html import escape
from typing import NotRequired, TypedDict


class ArmStatus(TypedDict):
    """A blind status has one of these, called "all", with the counts alone."""

    arm: str
    assigned: int
    observed: int
    pending: int
    missing: int
    mean: NotRequired[float | None]
    prob_best: NotRequired[float | None]
    last_propensity: NotRequired[float | None]


@dataclass(frozen=True)
class Status:
    """Where a study stands.

    Attributes:
        name: The study's.
        waves_issued: Void waves do not count.
        waves_planned: By the design in force.
        finished: Whether all that is left is the report.
        next: What happens next, or what the study waits for.
        available: The roster's units that can still be drawn; None before the study has started.
        arms: For each arm, a dict of its counts, mean, probability of being best and latest propensity.
        notes: Whatever needs a person's attention.
    """

    name: str
    waves_issued: int
    waves_planned: int
    finished: bool
    next: str
    available: int | None
    arms: list[ArmStatus]
    notes: list[str]

    def to_json(self) -> str:
        """One strict JSON document."""
        return json.dumps(vars(self), allow_nan=False)

    def _repr_html_(self) -> str:
        import pandas as pd

        heading = f"{self.name}: {self.waves_issued} of {self.waves_planned} waves. {self.next} {' '.join(self.notes)}"
        return f"<p>{escape(heading)}</p>{pd.DataFrame(self.arms).to_html(index=False)}"
