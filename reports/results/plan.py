"""The result of a plan."""

from dataclasses import dataclass, field

import pandas as pd
import yaml

from fieldwave.design.model import Design
from fieldwave.methods.simulation import search
from fieldwave.reports.results.document import Document


@dataclass(frozen=True)
class Plan(Document):
    """Simulated performance of several designs. docs/planning.md describes each column.

    Attributes:
        name: The study's.
        replicates: Simulated studies for each design.
        truth: What was assumed, as a sentence.
        summary: The recommendation, as sentences.
        warnings: What to bear in mind.
        recommended: The name of the recommended design.
        yaml: Its keys, to paste into experiment.yaml.
        designs: A row for each design, with its measures and their Monte Carlo errors.
        estimators: Power, bias and coverage for each design and estimator.
        power_curves: Power at other sizes.
        sample_sizes: The units needed for the power that was asked for, or else for 80%.
        target_power: The power that was asked for.
        statistics: Densities of the test statistics when all arms are equal.
    """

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
    """The keys that a plan chooses, as YAML."""
    size = design.waves.size
    pasted = {
        "waves": {"count": design.waves.count, "size": size[0] if len(size) == 1 else size},
        "rule": search.chosen(design),
    }
    if design.capacity:
        pasted["capacity"] = {name: limit.chosen() for name, limit in design.capacity.items()}
    return yaml.safe_dump(pasted, default_flow_style=None, sort_keys=False, allow_unicode=True, width=110)
