"""The result of a plan."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import yaml

from fieldwave.design.model import Design
from fieldwave.methods.engine import Engine
from fieldwave.reports.results.document import Document


@dataclass(frozen=True)
class Plan(Document):
    """Simulated performance of several designs. docs/planning.md describes each column."""

    page = template = "plan"

    name: str
    replicates: int
    truth: str
    summary: list[str]
    warnings: list[str]
    recommended: str
    yaml: str
    designs: pd.DataFrame
    estimators: pd.DataFrame | None = None
    power_curves: pd.DataFrame | None = None
    sample_sizes: pd.DataFrame | None = None
    target_power: float | None = None
    statistics: pd.DataFrame | None = field(default=None, repr=False)

    def headline(self) -> list[pd.DataFrame]:
        main = self.designs.drop(columns=["rule", *(name for name in self.designs if name.endswith("_error"))])
        main = main.drop(columns=["simple_regret", "cumulative_regret", "units"], errors="ignore")
        return [main] if self.sample_sizes is None else [main, self.sample_sizes]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.Plan: {len(self.designs)} designs>", *self.summary])


def to_paste(design: Design) -> str:
    settings: dict[str, Any] = design.recorded()
    size = design.waves.size
    pasted = {
        "waves": {"count": design.waves.count, "size": size[0] if len(size) == 1 else size},
        "rule": {"kind": Engine(design).kind} | settings.get("rule", {}),
    }
    pasted |= {"capacity": settings["capacity"]} if design.capacity else {}
    return yaml.safe_dump(pasted, default_flow_style=None, sort_keys=False, allow_unicode=True, width=110)
