"""The results of a rollout, or of anyone's panel."""

from dataclasses import dataclass

import pandas as pd

from fieldwave.reports.results.report import Report


@dataclass(frozen=True, kw_only=True, repr=False)
class PanelResult(Report):
    """Effects of a treatment that units start at different times.

    Attributes:
        summary: The conclusions, as sentences.
        warnings: What to bear in mind.
        units: The number of units.
        periods: The number of periods.
        period_length: Such as "1 month", or "5" if the periods are plain numbers. Empty if it has no name.
        level: Of the intervals.
        margin: The effect that the p-values test.
        estimates: The mean effect on the treated cells, by each counterfactual method. `errors` names the source
            of the standard error, or is "none".
        lags: What each period since the start adds, and the total.
        adoption: How many units are treated in each period.
        paths: Observed and counterfactual outcomes, by time since the start, of the units whose start was seen.

    For one of our own studies it also has `changes`, `audit` and `ledger_hash`.
    """

    template = "panel"

    units: int
    periods: int
    period_length: str = ""
    level: float
    margin: float
    estimates: pd.DataFrame
    lags: pd.DataFrame
    adoption: pd.DataFrame
    paths: pd.DataFrame

    def headline(self) -> list[pd.DataFrame]:
        own = [table for table in (self.lags, self.estimates) if len(table)]
        return own + super().headline()

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.PanelResult: {self.units:,} units, {self.periods} periods>", *self.summary])
