"""One analysis under way: its log, its request, and the estimates that several sections share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special

from fieldwave.analysis.request import Request
from fieldwave.methods.arrays import ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference import winner
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Inference, Normal, Question, holm
from fieldwave.methods.posterior import posterior
from fieldwave.reports.results.analysis import Winner
from fieldwave.reports.results.report import Section
from fieldwave.study.state import Study

DRIFTING = 0.01  # a test for drift with a smaller p-value counts as having found it


class Case:
    """`study` is there only for one of our own studies."""

    def __init__(self, log: Log, request: Request, study: Study | None = None) -> None:
        self.log = log
        self.request = request
        self.about = request.about
        self.study = study
        self.estimators = Estimators(log, request.reference, request.horizon, request.decay)
        self.method = self.estimators.default
        self.reference = log.arms[request.reference]
        self.question = request.question(len(log.arms))

    @cached_property
    def statistics(self) -> dict[str, Normal]:
        """Each arm against the reference, by every method that the log supports."""
        return self.estimators.contrasts()

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        tables = [self.contrast_table(method, each, self.question) for method, each in self.statistics.items()]
        return pd.concat(tables, ignore_index=True)

    def contrast_table(self, method: str, statistic: Normal, question: Question) -> pd.DataFrame:
        """A row for each arm but the reference."""
        table = inference_table(statistic.infer(question), arm=self.log.arms, method=method)
        table["anytime"] = question.anytime
        table = table.drop(index=self.request.reference)
        table.insert(table.columns.get_loc("p") + 1, "p_adjusted", holm(table["p"].to_numpy()))
        return table

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each arm's mean outcome, by every method."""
        tables = [
            inference_table(statistic.infer(self.question), arm=self.log.arms, method=method)
            for method, statistic in self.estimators.values().items()
        ]
        return pd.concat(tables, ignore_index=True)[["arm", "method", "estimate", "se", "ci_low", "ci_high"]]

    @cached_property
    def wave_cells(self) -> Cells:
        """(wave, arm) statistics, with strata that had their own propensities put back in the wave's proportions."""
        tally = self.log.tally
        if self.log.stratum is None:
            return tally.cells[:, 0]
        size = tally.size * (tally.cells.n > 0)
        share = ratio(size, size.sum(1, keepdims=True))
        n = ratio(1, ratio(share**2, tally.cells.n).sum(1))
        return Cells(n, (share * tally.cells.mean).sum(1), n * np.nan_to_num(tally.variance))

    @cached_property
    def arms(self) -> pd.DataFrame:
        log = self.log
        totals = log.tally.totals
        assigned = log.tally.assigned.sum((0, 1))
        seen = totals.n > 0
        prob_best = np.full(len(log.arms), np.nan)
        if seen.any() and not log.contextual:
            belief = posterior(self.wave_cells.pooled(0)[seen], binary=log.binary, lower=self.about.lower)
            prob_best[seen] = belief.prob_best()
        return pd.DataFrame(
            {
                "arm": log.arms,
                "n": totals.n.astype(int),
                "mean": np.where(seen, totals.mean, np.nan),
                "share": ratio(assigned, assigned.sum()),
                "prob_best": prob_best,
            }
        )

    @cached_property
    def winner(self) -> Winner | None:
        if self.method is None:
            return None
        statistic = self.statistics[self.method]
        index, picked = winner.best_treatment(
            self.estimators.tally,
            statistic,
            self.request.reference,
            self.about.sign,
            self.question,
            within_waves=self.estimators.batched,
        )
        arm = int(index[0])
        if arm < 0:
            return None
        return Winner(
            arm=self.log.arms[arm],
            estimate=float(picked.estimate[0]),
            ci_low=float(picked.ci_low[0]),
            ci_high=float(picked.ci_high[0]),
            prob_best=float(self.arms["prob_best"][arm]),
            measured=float(statistic.estimate[arm]),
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
        variance = (n * np.nan_to_num(tally.variance)).sum((1, 2))
        waves = (variance > 0).sum()
        if not self.estimators.batched or waves < 2:
            return None
        return float(special.chdtrc(waves - 1, ratio(residual**2, variance).sum()))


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
