"""The results of an analysis, as tables."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fieldwave.reports.about import About
from fieldwave.reports.results.document import Document


@dataclass(frozen=True)
class Result(Document):
    """Estimates from an adaptive experiment. docs/python.md describes each table."""

    page = template = "report"

    n: int
    waves: int
    reference: str
    level: float
    margin: float
    method: str | None
    summary: list[str]
    warnings: list[str]
    arms: pd.DataFrame
    values: pd.DataFrame
    contrasts: pd.DataFrame
    about: About = field(repr=False)
    by_wave: pd.DataFrame = field(repr=False)
    winner: dict[str, Any] | None = None
    gains: pd.DataFrame | None = None
    diagnostics: dict[str, Any] | None = None
    attrition: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    secondary: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    replication: dict[str, float] | None = None
    flow: dict[str, int] | None = None
    changes: pd.DataFrame | None = None
    audit: dict[str, Any] | None = None
    ledger_hash: str | None = None
    policy: dict[str, Any] | None = None
    targeting: pd.DataFrame | None = None
    prioritising: pd.DataFrame | None = None
    conditional_effects: pd.DataFrame | None = field(default=None, repr=False)
    deployment: pd.DataFrame | None = None
    slots: pd.DataFrame | None = None
    capacity_curve: pd.DataFrame | None = None
    equity: pd.DataFrame | None = None

    def headline(self) -> list[pd.DataFrame]:
        """The tables that a terminal shows."""
        main = self.contrasts[self.contrasts["method"].isin(["ols", "bols", "bols_pooled", "aw_aipw", self.method])]
        shown = [self.arms, main, self.effects, self.targeting, self.deployment]
        return [table.drop(columns="anytime", errors="ignore") for table in shown if table is not None]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.Result: {self.n:,} {self.about.unit}, {self.waves} waves>", *self.summary])
