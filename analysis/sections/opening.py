"""The report's first sentences: the verdict, the two arms' outcomes, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwave.analysis.case import Case, Computed
from fieldwave.reports import wording
from fieldwave.reports.results.analysis import Winner


@dataclass(frozen=True)
class Opening(Computed):
    lines: list[str]

    @classmethod
    def of(cls, case: Case) -> Self:
        lines = [finding(case)]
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
    if about.unit == "clusters":
        what += ", per cluster,"
    both = f"{what} was {own} under “{winner['arm']}” and {base} under “{case.reference}”"
    if case.rivals == 1 or not measured.interval:
        return f"{_verdict(winner, case)} {both}, a difference of {measured}."
    allowed = wording.amount(winner, about, level, measured.digits)
    return (
        f"{_verdict(winner, case)} {both}, a difference of {measured.estimate}. "
        f"Adjusted because it was picked from {case.rivals} arms, the difference is {allowed}."
    )


def _verdict(winner: Winner, case: Case) -> str:
    arm, reference = f"“{winner['arm']}”", f"“{case.reference}”"
    margin = case.about.sign * case.request.margin
    size = wording.difference(abs(margin), case.about)
    shows = "The data suggest" if case.thin else "The data show"
    if case.verdict == "better":
        claim = f"{arm} is better than {reference}" + f" by more than the margin of {size}" * (margin > 0)
        if margin < 0:
            claim = f"{arm} does as well as {reference} or better, give or take the margin of {size}"
        shown_better = int((case.contrasts["verdict"] == "better").sum())
        return f"{shows} that {claim}." + f" It leads the {shown_better} arms of which that is so." * (shown_better > 1)
    if case.verdict == "worse":
        claim = f"is worse than {reference}" + f" by more than the margin of {size}" * (margin < 0)
        if case.rivals == 1:
            return f"{shows} that {arm} {claim}."
        return f"No arm is shown to beat {reference}. {shows} that the closest, {arm}, {claim}."
    if case.thin:
        return f"The data are too thin to say whether {arm if case.rivals == 1 else 'any arm'} beats {reference}."
    goal = f"beats {reference}" + f" by more than the margin of {size}" * (margin > 0)
    if margin < 0:
        goal = f"comes within the margin of {size} of {reference}"
    if case.rivals == 1:
        return f"The data do not show that {arm} {goal if margin else f'differs from {reference}'}."
    return f"The data do not show that any arm {goal}. The most promising is {arm}."


def _how_sure(winner: Winner, case: Case) -> Iterator[str]:
    if not np.isfinite(winner["ci_low"]):
        yield "There is no interval, as the outcomes are too few or vary too little to measure their spread."
    elif case.thin:
        yield "Too few outcomes carry this difference: the data are too thin for it or its interval to be trusted."
    elif np.isfinite(winner["prob_best"]):
        arms = "all arms" if case.rivals > 1 else "the two"
        yield f"The probability that “{winner['arm']}” is the best of {arms} is {wording.chance(winner['prob_best'])}."
