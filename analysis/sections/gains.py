"""What adapting earned: the study's own mean outcome against equal shares, and against the best arm alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.inference import gains
from fieldwave.methods.inference.winner import Picked
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Heading, Note, Table


@dataclass(frozen=True)
class Gains(Computed):
    fields = ("gains",)

    gains: pd.DataFrame
    adapted: bool
    sentence: str
    unit: str

    @classmethod
    def of(cls, case: Case) -> Self | None:
        if not case.estimators.batched or not case.winner:
            return None
        tally = case.estimators.tally
        shares = gains.shares(tally)
        found = gains.gains(tally, case.estimators.standing, case.about.sign, case.request.overall)
        equal = _row("equal shares", None, found.over_equal_shares)
        alone = _row("best arm alone", case.log.arms[found.best_arm[0]], found.over_best_arm)
        if shares.equal:  # chance imbalance in the counts earns nothing
            equal |= {"estimate": 0.0, "ci_low": float("nan"), "ci_high": float("nan")}
        table = pd.DataFrame([equal, alone])
        table["total"] = table["estimate"] * tally.totals.n.sum()
        sentence = _unmoved(shares, case)
        if shares.moved:
            earned, forgone = (wording.amount(row, case.about, case.request.level) for row in (equal, alone))
            sentence = (
                f"Adapting changed the study's own mean outcome by {earned} against equal shares, "
                f"and by {forgone} against giving everyone “{alone['arm']}” from the start."
            )
        return cls(table, shares.moved, sentence, case.about.unit)

    def sentences(self) -> list[str]:
        return [self.sentence]

    def blocks(self) -> Iterator[Block]:
        yield Heading("What adapting earned" if self.adapted else "What the shares earned", level=3)
        yield Table(self.gains)
        yield Note(
            "The study's mean outcome less what the alternative would have given, estimated wave by wave among the "
            f"arms that each wave had. The total is over all {self.unit}, in the outcome's own unit. The best arm was "
            "not known in advance, and its row allows for its being picked."
        )


def _unmoved(shares: gains.Shares, case: Case) -> str:
    """What to say of shares that did not move."""
    kind = "equal" if shares.equal else "fixed"
    opening = "Nothing adapted:" if shares.logged else "Nothing adapted, as far as the counts show:"
    if shares.withheld:
        named = wording.named(case.log.arms, shares.withheld)
        return f"Not every wave offered {named}. Otherwise {opening.lower()} the arms on offer had {kind} shares."
    return f"{opening} the shares were {kind} throughout."


def _row(against: str, arm: str | None, found: Picked) -> dict[str, object]:
    figures = {name: float(values[0]) for name, values in found._asdict().items()}
    return {"against": against, "arm": arm, **figures}
