"""One analysis under way: its log, its request, and the estimates that several sections share."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from fieldwave.analysis.request import Request
from fieldwave.analysis.screening import with_a_say
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons, with_small_waves_merged
from fieldwave.methods.inference import verdict
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.means import Means
from fieldwave.methods.inference.statistic import Inference, Normal, Question
from fieldwave.methods.posterior import Posterior, posterior, with_wave_effects
from fieldwave.reports.results.analysis import Verdict, Winner
from fieldwave.reports.results.report import Section
from fieldwave.study.state import Study

DRIFTING = 0.01  # a test for drift with a smaller p-value counts as having found it
VERDICTS: dict[int, Verdict] = {verdict.BETTER: "better", verdict.UNCLEAR: "unclear", verdict.WORSE: "worse"}


class Case:
    """`log` has the rows that have a say, and `whole` all of them. `study` is there only for one of our own studies."""

    def __init__(self, whole: Log, request: Request, study: Study | None = None) -> None:
        self.whole = whole
        self.usable = with_a_say(whole, all_waves=request.all_waves)
        self.log = log = self.usable.log
        self.request = request
        self.about = request.about
        self.study = study
        self.estimators = Estimators(log, request.reference, request.horizon, request.decay)
        self.method = self.estimators.default
        self.reference = log.arms[request.reference]
        self.question = request.question(len(log.arms))

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """Each arm against the reference, by every method that the log supports. The default one gives the verdict."""
        tables = []
        for method, statistic in self.estimators.contrasts().items():
            found = self._concluded[1] if method == self.method else None
            tables.append(self.contrast_table(self.log, method, statistic, self.question, found))
        table = self._in_range(pd.concat(tables, ignore_index=True), least=-1)
        return table.assign(verdict=table["verdict"].where(table["method"] == self.method))

    def _in_range(self, table: pd.DataFrame, least: float) -> pd.DataFrame:
        """Clusters' rates may be analysed as continuous outcomes, but they are rates all the same."""
        if not self.about.binary:
            return table
        return table.assign(**{name: table[name].clip(least, 1) for name in ("estimate", "ci_low", "ci_high")})

    def contrast_table(
        self, log: Log, method: str, statistic: Normal, question: Question, found: verdict.Verdicts | None = None
    ) -> pd.DataFrame:
        """A row for each arm but the reference. `found` has the verdicts, if they are known already."""
        reference = self.request.reference
        if found is None:
            found = verdict.verdicts(statistic, reference, self.about.sign, question)
        n = log.tally.totals.n.astype(int)
        table = inference_table(statistic.infer(question), arm=log.arms, method=method, n=n, n_reference=n[reference])
        table.insert(table.columns.get_loc("p") + 1, "p_adjusted", found.p_adjusted)
        table["anytime"] = question.anytime
        table["verdict"] = [VERDICTS[each] for each in found.verdict]
        return table.drop(index=reference)

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each arm's mean outcome, by every method."""
        n = self.log.tally.totals.n.astype(int)
        tables = [
            inference_table(statistic.infer(self.question), arm=self.log.arms, method=method, n=n)
            for method, statistic in self.estimators.values().items()
        ]
        table = self._in_range(pd.concat(tables, ignore_index=True), least=0)
        return table[["arm", "method", "n", "estimate", "se", "ci_low", "ci_high"]]

    @cached_property
    def wave_cells(self) -> Cells:
        """(wave, arm) statistics, with strata that had their own propensities put back in the wave's proportions."""
        tally = self.log.tally
        if self.log.stratum is None:
            return tally.cells[:, 0]
        size = tally.size * (tally.cells.n > 0)
        share = ratio(size, size.sum(1, keepdims=True))
        n = ratio(1, ratio(share**2, tally.cells.n).sum(1))
        return Cells(n, (share * tally.cells.mean).sum(1), n * tally.variance)

    def belief(self, comparisons: Comparisons) -> Posterior:
        """About the arms that have outcomes."""
        tally = self.log.tally
        found = with_wave_effects(comparisons, lower=self.about.lower)
        return replace(found, variance=found.variance * tally.repetition).take(np.flatnonzero(tally.totals.n).tolist())

    @cached_property
    def arms(self) -> pd.DataFrame:
        log = self.log
        totals = log.tally.totals
        assigned = log.tally.assigned.sum((0, 1))
        seen = totals.n > 0
        prob_best, pooled = np.full((2, len(log.arms)), np.nan)
        if seen.any() and not log.contextual:
            _, groups = with_small_waves_merged(log.tally.cells)
            prob_best[seen] = self.belief(Comparisons.of(groups.reshaped(-1, len(log.arms)))).prob_best()
            pooled[seen] = posterior(
                self.wave_cells.pooled(0)[seen], binary=log.binary, lower=self.about.lower
            ).prob_best()
        return pd.DataFrame(
            {
                "arm": log.arms,
                "n": totals.n.astype(int),
                "mean": np.where(seen, totals.mean, np.nan),
                "share": ratio(assigned, assigned.sum()),
                "prob_best": prob_best,
                "prob_best_pooled": pooled,
            }
        )

    @cached_property
    def _concluded(self) -> tuple[verdict.Conclusion, verdict.Verdicts]:
        return self.estimators.conclusion(self.about.sign, self.question)

    @property
    def _conclusion(self) -> verdict.Conclusion | None:
        if self.method is None:
            return None
        found, _ = self._concluded
        return found if found.arm[0] >= 0 else None

    @property
    def verdict(self) -> Verdict:
        return VERDICTS[int(self._conclusion.verdict[0])] if self._conclusion else "unclear"

    @property
    def thin(self) -> bool:
        return self._conclusion is None or bool(self._conclusion.thin[0])

    @property
    def rivals(self) -> int:
        """How many arms could be compared with the reference."""
        return int(np.count_nonzero(np.delete(self.estimators.statistic.waves, self.request.reference)))

    @cached_property
    def winner(self) -> Winner | None:
        found = self._conclusion
        if found is None:
            return None
        arm = int(found.arm[0])
        statistic = self.estimators.statistic.taken(found.arm)
        own, base = _two_means(statistic)
        reach = 1 if self.about.binary else np.inf
        low, high = np.clip([found.ci_low.item(), found.ci_high.item()], -reach, reach).tolist()
        return Winner(
            arm=self.log.arms[arm],
            estimate=float(np.clip(found.estimate.item(), -reach, reach)),
            ci_low=low,
            ci_high=high,
            prob_best=float(self.arms["prob_best"][arm]),
            measured=statistic.estimate.item(),
            mean=own.item(),
            reference_mean=base.item(),
        )

    @property
    def best_arm(self) -> str | None:
        return self.winner["arm"] if self.winner else None

    @cached_property
    def drift_p(self) -> float | None:
        """Tests whether the waves' means differ once each arm's, in each stratum, is taken out."""
        tally = self.estimators.tally
        n = tally.cells.n
        residual = (n * (tally.cells.mean - tally.cells.pooled(0).mean)).sum((1, 2))
        variance = (n * tally.variance / tally.usual_scale * tally.scale * tally.repetition).sum((1, 2))
        waves = (variance > 0).sum()
        if not self.estimators.batched or waves < 2:
            return None
        return float(special.chdtrc(waves - 1, ratio(residual**2, variance).sum()))


def _two_means(statistic: Means) -> tuple[Floats, Floats]:
    """The two arms' means over the same waves, moved so that they differ by the estimate after any adjustment."""
    middle = sum(side.raw for side in statistic.sides) / 2
    half = statistic.centre / 2
    if statistic.binary:
        middle = np.clip(middle, np.abs(half), 1 - np.abs(half))
    return middle + half, middle - half


class Computed(Section):
    """A section that is computed from a case. List it in analysis/sections/__init__.py."""

    replaces: ClassVar[tuple[type[Section], ...]] = ()  # sections whose sentences give way if this one has any

    @classmethod
    @abstractmethod
    def of(cls, case: Case) -> Self | None:
        """The section, or None if it does not apply to this case."""


def inference_table(inference: Inference, **labels: Any) -> pd.DataFrame:
    """The labels' columns, then the estimates and their errors, tests and intervals."""
    return pd.DataFrame(labels | inference._asdict()).astype({"waves_used": int})
