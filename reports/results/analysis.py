"""The result of an analysis that compares arms."""

from dataclasses import dataclass
from typing import TypedDict

import pandas as pd

from fieldwave.reports.results.report import Report

TERMINAL_METHODS = ["ols", "bols", "bols_pooled", "aw_aipw"]


class Winner(TypedDict):
    """The best arm other than the reference. The estimate and the interval allow for its having been picked."""

    arm: str
    estimate: float
    ci_low: float
    ci_high: float
    prob_best: float
    measured: float  # its contrast without that allowance


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Report):
    """Estimates from an adaptive experiment.

    Attributes:
        summary: The conclusions, as sentences.
        warnings: What to bear in mind.
        n: The number of observed outcomes.
        waves: The number of waves.
        reference: The arm that the others are compared with.
        level: Of the intervals.
        margin: The difference that the p-values test.
        method: The method that the summary rests on, or None if no valid one applies.
        arms: Each arm's count, mean, share and probability of being best.
        values: Each arm's mean outcome, by every method.
        contrasts: Each arm against the reference, by every method.
        winner: The best arm other than the reference.

    The report's sections add further fields, such as `by_wave` and `effects`. docs/python.md lists them. One that
    does not apply is None.
    """

    template = "report"

    n: int
    waves: int
    reference: str
    level: float
    margin: float
    method: str | None
    arms: pd.DataFrame
    values: pd.DataFrame
    contrasts: pd.DataFrame
    winner: Winner | None

    def headline(self) -> list[pd.DataFrame]:
        shown = self.contrasts["method"].isin([*TERMINAL_METHODS, self.method])
        return [self.arms, self.contrasts[shown].drop(columns="anytime"), *super().headline()]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.Result: {self.n:,} {self.about.unit}, {self.waves} waves>", *self.summary])
