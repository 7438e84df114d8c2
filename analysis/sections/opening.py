"""The report's first sentences: the verdict, the two arms' outcomes, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwave.analysis.case import Case, Computed
from fieldwave.design.messages import counted
from fieldwave.reports import wording
from fieldwave.reports.results.analysis import Winner


@dataclass(frozen=True)
class Opening(Computed):
    lines: list[str]

    @classmethod
    def of(cls, case: Case) -> Self:
        lines = [finding(case) + per_person(case)]
        if case.winner and (more := " ".join(_how_sure(case.winner, case))):
            lines.append(more)
        return cls(lines)

    def sentences(self) -> list[str]:
        return self.lines


def finding(case: Case) -> str:
    """Which arm, and by how much."""
    winner = case.winner
    if winner is None:
        return "No arm can be compared with the reference by a method that is valid here. The warnings say why."
    about, level = case.about, case.request.level
    measured = wording.amount({**winner, "estimate": winner["measured"]}, about, level)
    own, base = (wording.outcome(winner[name], about, measured.digits) for name in ("mean", "reference_mean"))
    what = f"The {'rate' if about.binary else 'mean'} of “{about.outcome}”"
    if about.cluster:
        what += f", per {about.cluster},"
    both = f"{what} was {own} under “{winner['arm']}” and {base} under “{case.reference}”"
    if case.rivals == 1 or not measured.interval:
        return f"{_verdict(winner, case)} {both}, a difference of {measured}."
    allowed = wording.amount(winner, about, level, measured.digits)
    picked = f"because it was picked from {case.rivals} arms"
    difference = f"{measured.estimate}. Adjusted {picked}, the difference is {allowed}"
    if allowed.estimate == measured.estimate:
        difference = f"{allowed.estimate} ({allowed.interval}, adjusted {picked})"
    return f"{_verdict(winner, case)} {both}, a difference of {difference}."


def _verdict(winner: Winner, case: Case) -> str:
    arm, reference = f"“{winner['arm']}”", f"“{case.reference}”"
    margin = case.about.sign * case.request.margin
    the_margin = f"the margin of {wording.difference(abs(margin), case.about)}"
    by_more = f" by more than {the_margin}"
    shown = "The data suggest" if case.thin else "The data show"
    if case.verdict == "better":
        claim = f"is better than {reference}{by_more if margin else ''}"
        if margin < 0:
            claim = f"does as well as {reference} or better, give or take {the_margin}"
        others = int((case.contrasts["verdict"] == "better").sum()) - 1
        too = f" The same holds for {counted(others, 'other arm')}." if others else ""
        if case.rivals > 1 and _leads(winner, case):
            return f"Arm {arm} did best. {shown} that it {claim}.{too}"
        return f"{shown} that {arm} {claim}.{too}"
    if case.verdict == "worse":
        claim = f"is worse than {reference}{by_more if margin < 0 else ''}"
        if case.rivals == 1:
            return f"{shown} that {arm} {claim}."
        return f"No arm is shown to beat {reference}. {shown} that the closest, {arm}, {claim}."
    if case.thin:
        return f"The data are too thin to say whether {arm if case.rivals == 1 else 'any arm'} beats {reference}."
    goal = f"beats {reference}{by_more if margin else ''}"
    if margin < 0:
        goal = f"does as well as {reference}, give or take {the_margin}"
    if case.rivals == 1:
        return f"The data do not show that {arm} {goal if margin else f'differs from {reference}'}."
    return f"The data do not show that any arm {goal}. The most promising is {arm}."


def _leads(winner: Winner, case: Case) -> bool:
    """Another arm may be ahead, on too few outcomes to be shown better."""
    merit = case.about.sign * case.estimators.standing.effect
    compared = case.estimators.statistic.waves > 0
    return bool(merit[case.log.arms.index(winner["arm"])] >= merit[compared].max())


def per_person(case: Case) -> str:
    """Where clusters differ in size, the effect on a person may be another, and even of the other sign."""
    if case.winner is None or not case.about.cluster:
        return ""
    rows = case.contrasts.query("method == 'over_people'").set_index("arm")
    if not len(rows) or not np.isfinite(rows["estimate"][case.winner["arm"]]):
        return ""
    row = rows.loc[case.winner["arm"]]
    turn = "But per person" if row["estimate"] * case.winner["measured"] < 0 else "Per person"
    amount = wording.amount(row, case.about, case.request.level)
    return f" That counts each {case.about.cluster} alike, whatever its size. {turn}, the difference is {amount}."


def _how_sure(winner: Winner, case: Case) -> Iterator[str]:
    if not np.isfinite(winner["ci_low"]):
        yield "There is no interval, as the outcomes are too few or vary too little to measure their spread."
    elif case.thin:
        yield "Too few outcomes carry this difference: the data are too thin for it or its interval to be trusted."
    elif np.isfinite(winner["prob_best"]):
        rank = "the best of all arms" if case.rivals > 1 else "ahead"
        yield f"The probability that “{winner['arm']}” is {rank} is {wording.chance(winner['prob_best'])}."
