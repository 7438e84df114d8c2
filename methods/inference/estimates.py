"""Which estimators a log supports, and their results."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference import batched, scores
from fieldwave.methods.inference.adjust import adjusted, predictions
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Normal


class Estimators:
    """`horizon` and `decay`, the planned waves and the floor's decay, are needed for two-point weights only."""

    def __init__(self, log: Log, reference: int, horizon: int | None = None, decay: float | None = None) -> None:
        self.log = log
        self.reference = reference
        self.horizon = horizon or len(log.waves)
        self.decay = decay
        self.tally = adjusted(log)
        self.pairs = batched.Pairs(self.tally, reference)
        filled = self.tally.size[self.tally.size > 0]
        self.sequential = bool(len(filled) and np.average(filled, weights=filled) < len(log.arms))
        self.sequential |= not log.binary and self.tally.freedom.sum() < len(log.arms)
        # Arms can be compared inside a wave only if it is large enough to hold them, and its units share propensities.
        self.batched = not log.contextual and not self.sequential
        self.withheld: list[str] = []
        if log.contextual:
            self.withheld.append("BOLS is left out: propensities vary within a wave, so its arms hold unlike units.")
        elif self.sequential:
            self.withheld.append(
                "BOLS is left out: the waves are too small to compare the arms and measure their spread within each."
            )
        if log.propensity is not None and self._propensity is None:
            self.withheld.append(
                f"{'IPW and AIPW' if self.batched else 'Adaptive weights'} are left out: "
                "they need every arm's propensity in every wave. "
                "Give one propensity column for each arm."
            )

    @cached_property
    def _propensity(self) -> Floats | None:
        return scores.effective_propensity(self.log)

    @property
    def default(self) -> str | None:
        """The method that conclusions are drawn from."""
        if self.batched:
            return "bols"
        return None if self.log.propensity is None else "aipw" if self._propensity is None else "aw_aipw"

    @cached_property
    def _published(self) -> dict[str, tuple[scores.Scores, Floats]]:
        """The paper's estimators, each as scores and weights by wave and arm."""
        log, e = self.log, self._propensity
        if log.propensity is None or (e is None and self.batched):
            return {}
        augmented = scores.Scores(log, scores.earlier_means(log, centred=False), guarded=not self.batched)
        possible = np.ones(augmented.model.shape) if e is None else (e > 0) * 1.0
        forms = {"ipw": (scores.Scores(log, 0 * augmented.model), possible), "aipw": (augmented, possible)}
        if e is not None:
            forms["aw_aipw_constant"] = augmented, np.sqrt(e)
            if self.decay is not None:
                forms["aw_aipw_two_point"] = (
                    augmented,
                    scores.two_point_weights(e, augmented.size, self.horizon, self.decay),
                )
        return forms

    @cached_property
    def _net(self) -> Log:
        """The log with outcomes net of covariates, for the estimators that work on scores."""
        log = self.log
        return (
            log
            if log.covariates is None
            else replace(log, outcome=replace(log.outcome, mean=log.outcome.mean - predictions(log)))
        )

    def values(self) -> dict[str, Normal]:
        found = {"ols": batched.naive_values(self.tally)}
        if self.batched:
            found["bols"] = batched.values(self.tally, weighted=False)
            if self.log.table is not None:
                found["aw_aipw"] = batched.values(self.tally, weighted=True)
        elif self._propensity is not None:
            found["aw_aipw"] = _where_open(self.log, _own, None)
        return found | {name: form.values(weight) for name, (form, weight) in self._published.items()}

    def contrast(self, method: str) -> Normal:
        if method == "aw_aipw" and not self.batched:
            return _where_open(self._net, partial(_paired, base=self.reference), self.reference)
        if method in ("ols", "bols", "bols_pooled", "aw_aipw"):
            return getattr(self.pairs, method)()  # type: ignore[no-any-return]
        form, weight = self._published[method]
        return form.contrasts(weight, self.reference, weight[:, [self.reference]])

    def contrasts(self) -> dict[str, Normal]:
        methods = ["ols", "bols", "bols_pooled"] if self.batched else ["ols"]
        if (self.log.table if self.batched else self._propensity) is not None:
            methods.append("aw_aipw")
        return {method: self.contrast(method) for method in [*methods, *self._published]}


def _where_open(log: Log, estimate: Callable[[Log], Normal], reference: int | None) -> Normal:
    """Each arm's estimate over the units that could have had it, and the reference too if there is one."""
    if log.vectors is None or (log.vectors > 0).all():
        return estimate(log)
    both = (log.vectors > 0) & (True if reference is None else log.vectors[:, [reference]] > 0)
    patterns, index = np.unique(both, axis=1, return_inverse=True)
    parts = [estimate(log.subset(pattern[log.profile])) for pattern in patterns.T]
    arms = np.arange(len(log.arms))
    return Normal(*np.array([[*part.at(arms * 0.0), part.waves] for part in parts])[index, :, arms].T)


def _default_scores(log: Log) -> tuple[scores.Scores, Floats]:
    e = scores.effective_propensity(log)
    assert e is not None
    return scores.Scores(log, scores.earlier_means(log, centred=True), guarded=True), e


def _own(log: Log) -> Normal:
    form, e = _default_scores(log)
    return form.values(np.sqrt(e))


def _paired(log: Log, base: int) -> Normal:
    """Scores with one weight for the pair."""
    form, e = _default_scores(log)
    weight = np.sqrt(ratio(e * e[:, [base]], e + e[:, [base]]))
    return form.contrasts(weight, base, weight)
