"""What adapting earned: the study's own mean outcome against equal shares, and against the best arm alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.inference import winner
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Heading, Note, Table


@dataclass(frozen=True)
class Gains(Computed):
    fields = ("gains",)

    gains: pd.DataFrame
    about: About
    level: float

    @classmethod
    def of(cls, case: Case) -> Self | None:
        if not case.estimators.batched or not case.winner:
            return None
        tally = case.estimators.tally
        found = winner.gains(tally, case.about.sign, case.request.overall)
        table = pd.DataFrame(
            [
                _row("equal shares", None, found.over_equal_shares),
                _row("best arm alone", case.log.arms[found.best_arm[0]], found.over_best_arm),
            ]
        )
        table["total"] = table["estimate"] * tally.totals.n.sum()
        return cls(table, case.about, case.request.level)

    def sentences(self) -> list[str]:
        equal, alone = self.gains.to_dict("records")
        if abs(equal["estimate"]) <= 1e-6 * abs(alone["ci_high"] - alone["ci_low"]):
            opening = "The shares were equal throughout, which changed the study's own mean outcome"
        else:
            earned = wording.amount(equal, self.about, self.level)
            opening = f"Adapting changed the study's own mean outcome by {earned} against equal shares, and"
        forgone = wording.amount(alone, self.about, self.level)
        return [f"{opening} by {forgone} against giving everyone “{alone['arm']}” from the start."]

    def blocks(self) -> Iterator[Block]:
        yield Heading("What adapting earned", level=3)
        yield Table(self.gains)
        yield Note(
            "The study's mean outcome less what the alternative would have given, estimated wave by wave; the total "
            f"is over all {self.about.unit}. The best arm was not known in advance, and its row allows for its being "
            "picked."
        )


def _row(against: str, arm: str | None, found: winner.Picked) -> dict[str, object]:
    figures = {name: float(values[0]) for name, values in found._asdict().items()}
    return {"against": against, "arm": arm, **figures}
