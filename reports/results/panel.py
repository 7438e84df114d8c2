"""The results of a rollout, or of anyone's panel."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fieldwave.reports.about import About
from fieldwave.reports.results.document import Document


@dataclass(frozen=True)
class PanelResult(Document):
    """docs/rollouts.md describes each table."""

    page, template = "report", "panel"

    units: int
    periods: int
    level: float
    summary: list[str]
    warnings: list[str]
    estimates: pd.DataFrame
    lags: pd.DataFrame
    adoption: pd.DataFrame
    paths: pd.DataFrame
    about: About = field(repr=False)
    changes: pd.DataFrame | None = None
    audit: dict[str, Any] | None = None
    ledger_hash: str | None = None

    def headline(self) -> list[pd.DataFrame]:
        return [table for table in (self.lags, self.estimates) if len(table)]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.PanelResult: {self.units:,} units, {self.periods} periods>", *self.summary])
