"""Each arm against the reference: which did best, by how much, and how sure that is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.request import Request
from fieldwave.methods.inference.log import THIN
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Figure, Heading, Note, Table
from fieldwave.reports.results.analysis import Winner

NAMED_ARMS = 6


@dataclass(frozen=True)
class Contrasts(Computed):
    contrasts: pd.DataFrame
    method: str | None
    reference: str
    best_arm: str | None
    margin: float
    intervals: str
    conclusions: list[str]
    cautions: list[str]

    @classmethod
    def of(cls, case: Case) -> Self:
        conclusions = [finding(case)]
        if case.winner and (certainty := _certainty(case.winner, case)):
            conclusions.append(certainty)
        elif case.winner:
            conclusions[0] += _chance_of_best(case.winner)
        return cls(
            contrasts=case.contrasts,
            method=case.method,
            reference=case.reference,
            best_arm=case.best_arm,
            margin=case.request.margin,
            intervals=wording.intervals(case.about, case.request.level),
            conclusions=conclusions,
            cautions=list(_cautions(case)),
        )

    def sentences(self) -> list[str]:
        return self.conclusions

    def warnings(self) -> list[str]:
        return self.cautions

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures.analysis import forest

        methods = self.contrasts["method"]
        drawn = self.contrasts[methods.isin(["ols", "bols", "aw_aipw", self.method])]
        yield Heading(f"Each arm against “{self.reference}”")
        yield Figure(
            forest(drawn, "arm", "Difference in the mean outcome from the reference arm", self.margin),
            f"Estimates with {self.intervals}. OLS ignores that assignment adapted, and is shown only for comparison.",
        )
        if self.method:
            yield Table(self.contrasts[methods == self.method], ["method", "anytime"], self.best_arm)
            yield Note(
                f"{wording.METHODS[self.method]}. The p-values test a difference of {self.margin:g}; the adjusted "
                "ones allow for all the comparisons (Holm). Unlike the opening lines, these intervals do not allow "
                "for picking the best arm."
            )
        yield Table(self.contrasts, ["anytime"], folded="Contrasts by every method")


def finding(case: Case) -> str:
    """Which arm, and by how much."""
    winner = case.winner
    if winner is None:
        return "No arm can be compared with the reference by a method that is valid here. The warnings say why."
    about = case.about
    if about.sign * winner["measured"] > 0:
        opening = f"Arm “{winner['arm']}” did best. Compared with “{case.reference}” it changed"
    else:
        opening = f"No arm did better than the reference, “{case.reference}”. The closest, “{winner['arm']}”, changed"
    measured = wording.amount({**winner, "estimate": winner["measured"]}, about, case.request.level)
    rivals = len(case.log.arms) - 1
    if rivals == 1:
        return f"{opening} “{about.outcome}” by {measured}."
    pick = f"its being picked as the best of {rivals}"
    allowed = wording.amount(winner, about, case.request.level)
    if allowed.estimate == measured.estimate:
        return f"{opening} “{about.outcome}” by {allowed}, allowing for {pick}."
    return f"{opening} “{about.outcome}” by {measured.estimate}. Allowing for {pick}, that is {allowed}."


def _certainty(winner: Winner, case: Case) -> str:
    """What the interval shows; empty if there is none."""
    worst, best = sorted([case.about.sign * winner["ci_low"], case.about.sign * winner["ci_high"]])
    if worst > 0 or best < 0:
        direction = "better" if worst > 0 else "worse"
        shown = f"The interval excludes zero, so the data show that it is {direction} than “{case.reference}”."
    elif np.isfinite(worst):
        shown = f"The interval includes zero, so the data do not show that it differs from “{case.reference}”."
    else:
        return ""
    return shown + _chance_of_best(winner)


def _chance_of_best(winner: Winner) -> str:
    chance = winner["prob_best"]
    if not np.isfinite(chance):
        return ""
    percent = f"{chance:.0%}"
    if chance > 0.995:
        percent = "above 99%"
    elif chance < 0.005:
        percent = "below 1%"
    return f" Its posterior probability of being the best arm is {percent}."


def _cautions(case: Case) -> Iterator[str]:
    log = case.log
    totals = log.tally.totals
    yield from _why_sequences(case.request, log.arms)
    few = np.flatnonzero(totals.n < THIN)
    if few.size:
        yield f"Fewer than {THIN} outcomes in {_named(log.arms, few)}."
    if not totals.pooled(0).m2:
        yield "The outcome never varies, so the arms cannot be told apart."
    gappy = np.flatnonzero(case.estimators.pairs.used.sum(0) < len(log.waves))
    if case.estimators.batched and gappy.size:
        yield (
            f"Some waves lack outcomes for {_named(log.arms, gappy)} or the reference. "
            "Contrasts use the other waves (see waves_used)."
        )
    rare = np.flatnonzero(totals.n * np.minimum(totals.mean, 1 - totals.mean) < THIN)
    if log.binary and rare.size:
        yield f"Fewer than {THIN} events (or non-events) in {_named(log.arms, rare)}: intervals rest on very little."


def _why_sequences(request: Request, arms: list[str]) -> Iterator[str]:
    if request.about.sequential:
        yield wording.why_sequences(request.about)
    elif request.retired:
        yield (
            f"{_named(arms, request.retired)} stopped being assigned, perhaps on its results, "
            "so its intervals are confidence sequences."
        )


def _named(arms: list[str], chosen: Iterable[int]) -> str:
    names = [f"“{arms[arm]}”" for arm in chosen]
    listed = ", ".join(names[:NAMED_ARMS])
    return f"{listed} and {len(names) - NAMED_ARMS} more" if len(names) > NAMED_ARMS else listed
