"""The result of an analysis that compares arms."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import pandas as pd

from fieldwave.reports.results.report import Report

Verdict = Literal["better", "worse", "unclear"]


class Winner(TypedDict):
    """The best arm other than the reference. The estimate and the interval allow for its having been picked."""

    arm: str
    estimate: float
    ci_low: float
    ci_high: float
    prob_best: float
    measured: float  # its contrast without that allowance
    mean: float  # its mean outcome and the reference's over the same waves, which differ by `measured`
    reference_mean: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Report):
    """Estimates from an adaptive experiment.

    Attributes:
        summary: The conclusions, as sentences.
        warnings: What to bear in mind.
        n: The number of outcomes that were analysed.
        waves: The number of waves.
        reference: The arm that the others are compared with.
        level: Of the intervals.
        margin: The difference that the p-values test.
        method: The method that the summary rests on, or None if no valid one applies.
        arms: Each arm's count, mean, share and probability of being best.
        values: Each arm's mean outcome, by every method.
        contrasts: Each arm against the reference, by every method.
        winner: The best arm other than the reference.
        verdict: Whether that arm is "better" or "worse" than the reference, or that is "unclear".
        thin: Whether too few outcomes carry that comparison for it to be trusted.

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
    verdict: Verdict
    thin: bool

    def headline(self) -> list[pd.DataFrame]:
        shown = self.contrasts[self.contrasts["method"].isin(["ols", "bols_pooled", self.method])]
        contrasts = shown.drop(columns=["anytime", "n", "n_reference"])
        return [self.arms.drop(columns="prob_best_pooled"), contrasts, *super().headline()]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.Result: {self.n:,} {self.about.unit}, {self.waves} waves>", *self.summary])
