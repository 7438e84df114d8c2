"""Each arm against the reference, and what to bear in mind about those comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.request import Request
from fieldwave.design.messages import counted
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.inference.tally import THIN
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Figure, Heading, Note, Table


@dataclass(frozen=True)
class Contrasts(Computed):
    contrasts: pd.DataFrame
    method: str | None
    reference: str
    best_arm: str | None
    margin: float
    level: float
    test_leader: bool
    about: About
    cautions: list[str]

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            contrasts=case.contrasts,
            method=case.method,
            reference=case.reference,
            best_arm=case.best_arm,
            margin=case.request.margin,
            level=case.request.level,
            test_leader=case.request.test_leader and not case.about.sequential,
            about=case.about,
            cautions=[*_left_out(case), *_why_sequences(case.request, case.log.arms), *_little_data(case)],
        )

    def warnings(self) -> list[str]:
        return self.cautions

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures.analysis import forest

        methods = self.contrasts["method"]
        drawn = self.contrasts[methods.isin(["ols", self.method])]
        caption = f"Estimates with {wording.intervals(self.about, self.level)}."
        if (methods == "ols").any():
            caption += " OLS pools all waves, which misleads if the shares moved. It is shown only for comparison."
        yield Heading(f"Each arm against “{self.reference}”")
        yield Figure(forest(drawn, "arm", "Difference from the reference arm", self.about, self.margin), caption)
        if self.method:
            yield Table(self.contrasts[methods == self.method], ["method", "anytime", "n_reference"], self.best_arm)
            yield Note(self._on_the_table())
        yield Table(self.contrasts, ["anytime", "verdict", "n", "n_reference"], folded="Contrasts by every method")
        if self.method == "bols" and (methods == "aw_aipw").any():
            yield Note(
                "Here AW-AIPW is the same statistic as BOLS, with weights from the logged propensities instead of the "
                "counts. That the two agree is no second opinion."
            )

    def _on_the_table(self) -> str:
        tested = wording.difference(self.margin, self.about) if self.margin else "0"
        note = f"{wording.METHODS[self.method or '']}. The p-values test a difference of {tested}."
        if self.contrasts["arm"].nunique() == 1:
            return note
        how = (
            "Holm; for the leading arm, a test that allows for its being picked, if smaller"
            if self.test_leader
            else "Holm"
        )
        return (
            f"{note} The verdict follows the adjusted one, which allows for all the comparisons ({how}). Each interval "
            "here is for its arm alone, so it can exclude that value although the verdict is unclear."
        )


def _left_out(case: Case) -> Iterator[str]:
    waves = case.log.waves
    blank, held_back = case.usable.blank, case.usable.held_back
    if len(blank):
        yield f"No outcomes, and so no say, in {counted(len(blank), 'wave')}: {wording.named(waves, blank)}."
    if len(held_back):
        tally = case.whole.tally
        recent = tally.heard[held_back].sum() / tally.size[held_back].sum()
        earlier = case.log.tally.heard.sum() / case.log.tally.size.sum()
        yield Phrase(
            f"Held back as incomplete: {counted(len(held_back), 'wave')}, from “{waves[held_back[0]]}” on. There "
            f"{recent:.0%} have an outcome, against {earlier:.0%} before, and the first outcomes to come in are often "
            "unlike the rest. If no more will come, ",
            Option("all_waves"),
            " includes them.",
        )


def _why_sequences(request: Request, arms: list[str]) -> Iterator[str]:
    if request.about.sequential:
        yield wording.why_sequences(request.about)
    elif request.retired:
        yield (
            f"{wording.named(arms, request.retired)} stopped being assigned, perhaps on its results, "
            "so its intervals are confidence sequences."
        )


def _little_data(case: Case) -> Iterator[str]:
    log = case.log
    totals = log.tally.totals
    few = np.flatnonzero(totals.n < THIN)
    if few.size:
        yield f"Fewer than {THIN} outcomes in {wording.named(log.arms, few)}."
    if not log.tally.varies:
        yield "The outcome never varies, so the arms cannot be told apart."
    heard = np.count_nonzero(log.tally.heard.sum(1))
    gappy = np.flatnonzero(case.estimators.pairs.waves < heard)
    if case.estimators.batched and gappy.size:
        yield (
            f"Some waves lack outcomes for {wording.named(log.arms, gappy)} or the reference. "
            "Contrasts use the other waves (see waves_used)."
        )
    rare = np.flatnonzero(totals.n * np.minimum(totals.mean, 1 - totals.mean) < THIN)
    if log.binary and rare.size:
        named = wording.named(log.arms, rare)
        yield f"Fewer than {THIN} events (or non-events) in {named}: intervals rest on very little."
    if case.method:
        statistic = case.estimators.statistic
        carried = np.flatnonzero(statistic.arm.thin & (statistic.waves > 0) & (totals.n >= THIN))
        if carried.size:
            cause = "large outcomes" if case.estimators.batched else "large outcomes or heavy weights"
            if log.binary and case.estimators.batched:
                cause = "outcomes"
            yield f"A few {cause} carry the estimates for {wording.named(log.arms, carried)}, so do not rely on those."
