"""Each arm by itself: its size, its mean and its value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TypedDict

import pandas as pd

from fieldwave.analysis.case import DRIFTING, Case, Computed
from fieldwave.reports.blocks import Block, Heading, Note, Table


class PublishedTotals(TypedDict):
    """The study's total outcome, and two alternatives from pooled arm means, which overstate the gain."""

    observed: float
    naive_best_arm: float
    naive_equal_shares: float


@dataclass(frozen=True)
class Arms(Computed):
    fields = ("replication",)

    arms: pd.DataFrame
    values: pd.DataFrame
    best_arm: str | None
    replication: PublishedTotals | None
    drifting: bool

    @classmethod
    def of(cls, case: Case) -> Self:
        drifting = case.drift_p is not None and case.drift_p < DRIFTING
        return cls(case.arms, case.values, case.best_arm, _published_totals(case), drifting)

    def warnings(self) -> list[str]:
        if not self.drifting:
            return []
        return [
            "The outcome's level drifts between waves. If the shares moved, that biases OLS and the arms' means. "
            "The verdict and the probability of being best allow for it."
        ]

    def blocks(self) -> Iterator[Block]:
        yield Heading("The arms")
        yield Table(self.arms.dropna(axis=1, how="all"), marked=self.best_arm)
        yield Note(
            "Means pool all waves, so adapting and drift bias them, and they can differ from the opening's. "
            "P(best) compares the arms within waves. Its pooled form is the published one, which drift misleads."
        )
        yield Table(self.values, folded="Each arm's value, by every method")


def _published_totals(case: Case) -> PublishedTotals | None:
    totals = case.log.tally.totals
    if not (totals.n > 0).all():
        return None
    n = totals.n.sum()
    best = totals.mean.min() if case.about.lower else totals.mean.max()
    return PublishedTotals(
        observed=float(totals.n @ totals.mean),
        naive_best_arm=float(n * best),
        naive_equal_shares=float(n * totals.mean.mean()),
    )
