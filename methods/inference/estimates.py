"""Which estimators a log supports, and their results."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference import batched, scores, verdict, weighted, winner
from fieldwave.methods.inference.adjust import adjusted, net_outcomes
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.means import Means
from fieldwave.methods.inference.statistic import Normal, Question


class Estimators:
    """`horizon` and `decay`, the planned waves and the floor's decay, are needed for two-point weights only."""

    def __init__(self, log: Log, reference: int, horizon: int | None = None, decay: float | None = None) -> None:
        self.log = log
        self.reference = reference
        self.horizon = horizon or len(log.waves)
        self.decay = decay
        self.net = net_outcomes(log)
        self.tally = adjusted(log, self.net)
        self.pairs = batched.Pairs(self.tally, reference)
        size, heard = self.tally.size, self.tally.heard
        self.sequential = bool((size * heard).sum() < np.count_nonzero(self.tally.totals.n) * heard.sum())
        # Arms can be compared inside a wave only if it is large enough to hold them, and its units share propensities.
        self.batched = not log.contextual and not self.sequential

    @property
    def withheld(self) -> list[str]:
        """Why some methods are absent."""
        log = self.log
        reasons = []
        if log.contextual:
            reasons.append("BOLS is left out: propensities vary within a wave, so its arms hold unlike units.")
        elif self.sequential:
            reasons.append("BOLS is left out: the waves are too small to compare the arms within each.")
        if log.propensity is not None and self._propensity is None:
            reasons.append(
                f"{'IPW and AIPW' if self.batched else 'Adaptive weights'} are left out: "
                "they need every arm's propensity in every wave. "
                "Give one propensity column for each arm."
            )
        if log.person is not None:
            reasons.append("OLS and the published forms are left out, as they take every row for another person.")
        return reasons

    @cached_property
    def _propensity(self) -> Floats | None:
        return scores.effective_propensity(self.log)

    @property
    def default(self) -> str | None:
        """The method that conclusions are drawn from."""
        if self.batched:
            return "bols"
        if self.log.propensity is None:
            return None
        return "hajek" if self._propensity is None else "aw_aipw"

    @cached_property
    def statistic(self) -> Means:
        """Each arm against the reference, by the default method."""
        if self.batched:
            return self.pairs.bols()
        return weighted.contrasts(self.log, self.net, self.reference, adaptive=True)

    def over_units(self) -> Means:
        """The same, but every unit counts alike."""
        if self.batched:
            return self.pairs.over_units()
        return weighted.contrasts(self.log, self.net, self.reference, adaptive=False)

    def over_people(self) -> Means:
        """Where rows are clusters: every member counts alike. Each cluster's outcome is scaled by its size."""
        log = self.log
        assert log.members is not None
        seen = log.outcome.n
        group = log.wave if self.batched else np.zeros_like(log.wave)
        members, clusters = (np.bincount(group, each, len(log.waves)) for each in (seen * log.members, seen))
        size = seen * ratio(log.members * clusters[group], members[group])  # 1 on average
        scaled = replace(log.outcome, mean=size * (self.net - log.level(self.net)))
        totals = Estimators(replace(log, outcome=scaled, covariates=None, members=None), self.reference)
        found = totals.pairs.weighted(members[:, None] * 1.0) if self.batched else totals.over_units()
        return found.times(ratio(1, self._mean_where_compared(size, members * 1.0), 1.0))

    def _mean_where_compared(self, size: Floats, wave_weight: Floats) -> Floats:
        """For each arm, the mean `size` of the rows that it is compared on. Some may be unable to have it."""
        log = self.log
        if self.batched:
            by_block = ratio(log.total(size).sum(-1, keepdims=True), self.tally.heard)
            weight = wave_weight[:, None, None] * self.pairs.arm.share
            return ratio((weight * by_block).sum((0, 1)), weight.sum((0, 1)))
        if log.vectors is None or log.profile is None:
            return np.ones(len(log.arms))
        both_open = (log.vectors > 0) & (log.vectors[:, [self.reference]] > 0)
        total, count = (np.bincount(log.profile, each, len(log.vectors)) for each in (size, log.outcome.n))
        return ratio(total @ both_open, count @ both_open)

    @cached_property
    def standing(self) -> winner.Standing:
        if self.batched:
            return winner.standing(self.tally)
        return winner.Standing(self.statistic.centre, self.statistic.parts[0])

    def conclusion(self, sign: int, question: Question) -> tuple[verdict.Conclusion, verdict.Verdicts]:
        return verdict.conclude(self.statistic, self.standing, self.reference, sign, question)

    @cached_property
    def _published(self) -> dict[str, tuple[scores.Scores, Floats]]:
        """The paper's estimators, each as scores and weights by wave and arm."""
        log, e = self.log, self._propensity
        if log.propensity is None or log.person is not None or (e is None and self.batched):
            return {}
        augmented = scores.Scores(log, scores.earlier_means(log))
        possible = np.ones(augmented.model.shape) if e is None else (e > 0) * 1.0
        forms = {"ipw": (scores.Scores(log, 0 * augmented.model), possible), "aipw": (augmented, possible)}
        if e is not None:
            forms["aw_aipw_constant"] = augmented, np.sqrt(e)
            if self.decay is not None:
                two_point = scores.two_point_weights(e, augmented.size, self.horizon, self.decay)
                forms["aw_aipw_two_point"] = augmented, two_point
        return forms

    def values(self) -> dict[str, Normal]:
        """Each arm's mean outcome, by every method that the log supports."""
        found = {"ols": batched.naive_values(self.tally)} if self._shows_ols else {}
        if self.batched:
            found["bols"] = batched.values(self.tally, weighted=False)
            if self.log.table is not None:
                found["aw_aipw"] = batched.values(self.tally, weighted=True)
        elif self.default:
            found[self.default] = weighted.values(self.log)
        return found | {name: form.values(weight) for name, (form, weight) in self._published.items()}

    def contrasts(self) -> dict[str, Normal]:
        """Each arm against the reference, by every method that the log supports."""
        found = {"ols": self.pairs.ols()} if self._shows_ols else {}
        if self.default:
            found[self.default] = self.statistic
        if self.batched and self.log.person is None:
            found["bols_pooled"] = self.pairs.bols_pooled()
        if self.batched and self.log.table is not None:
            found["aw_aipw"] = self.pairs.aw_aipw()
        if self.default in ("bols", "aw_aipw") and np.count_nonzero(self.tally.heard.sum(1)) > 1:
            found["over_units"] = self.over_units()
        if self.default and self.log.members is not None and np.ptp(self.log.members) > 0:
            found["over_people"] = self.over_people()
        for name, (form, weight) in self._published.items():
            found[name] = form.contrasts(weight, self.reference, weight[:, [self.reference]])
        return found

    @property
    def _shows_ols(self) -> bool:
        return self.log.person is None or self.default is None
