"""Missing outcomes: whether they differ by arm, and how far they could move a contrast."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio, rows_by
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.verdict import verdicts


def missingness(log: Log) -> Log:
    """The same log with "the outcome is missing" as its outcome."""
    rate = 1 - ratio(log.outcome.n, log.assigned, 1.0)
    return replace(log, outcome=Cells(log.assigned, rate, log.assigned * rate * (1 - rate)), covariates=None)


def missing_unequally(log: Log, reference: int, question: Question) -> Floats:
    """By arm, the adjusted p-value for its outcomes' being missing as often as the reference's."""
    estimators = Estimators(missingness(log), reference)
    if not estimators.default or not estimators.tally.varies:
        return np.full(len(log.arms), np.nan)
    return verdicts(estimators.statistic, reference, 1, question).p_adjusted


class Bounds(NamedTuple):
    """By arm. The first two include sampling error."""

    lee_low: Floats
    lee_high: Floats
    trimmed_low: Floats
    trimmed_high: Floats


def lee_bounds(log: Log, reference: int, question: Question) -> Bounds:
    """Lee's (2009) bounds on the effect among units that would report under either arm.

    Both arms are reweighted to one mix of waves, with BOLS's weights, before the better observed arm is trimmed. A
    bound's margin is from its influence function, or is the contrast's own if that is larger, as with few events.
    """
    pairs = Pairs(log.tally, reference)
    contrast = pairs.bols()
    rows = rows_by(log.arm, len(log.arms))
    block_weight = pairs.bols_weights()[:, None] * pairs.arm.share
    trimmed, se = np.full((2, 2, len(log.arms)), np.nan)
    for arm in np.flatnonzero(contrast.waves):
        if arm != reference:
            weight = ratio(block_weight[..., [arm]], log.tally.assigned).ravel()
            own, base = (_Sample.of(log, rows[each], weight) for each in (arm, reference))
            trimmed[0, arm], se[0, arm] = _lower_bound(own, base)
            lowest_turned, se[1, arm] = _lower_bound(base, own)
            trimmed[1, arm] = -lowest_turned
    found = contrast.infer(question)
    critical = contrast.quantile(contrast.critical(question.level, question.anytime))
    margin = critical * se * np.sqrt(log.tally.repetition)
    low = trimmed[0] - np.maximum(margin[0], found.estimate - found.ci_low)
    high = trimmed[1] + np.maximum(margin[1], found.ci_high - found.estimate)
    return Bounds(np.clip(low, *contrast.bounds), np.clip(high, *contrast.bounds), *trimmed)


class _Sample(NamedTuple):
    """One arm's outcomes in ascending order. The weights of all its assigned units sum to 1."""

    y: Floats
    weight: Floats
    squared: Floats  # the sum of the squared weights of the units with each outcome
    all_squared: float  # and that of all assigned units

    @classmethod
    def of(cls, log: Log, rows: Ints, cell_weight: Floats) -> "_Sample":
        y, n, each = log.outcome.mean[rows], log.outcome.n[rows], cell_weight[log.cell[rows]]
        all_squared = float(log.assigned[rows] @ each**2)
        if log.binary:
            counts = np.array([n * (1 - y), n * y])
            return cls(np.array([0.0, 1.0]), counts @ each, counts @ each**2, all_squared)
        order = np.flatnonzero(n * each)
        order = order[np.argsort(y[order])]
        return cls(y[order], each[order], each[order] ** 2, all_squared)

    def turned(self) -> "_Sample":
        return _Sample(-self.y[::-1], self.weight[::-1], self.squared[::-1], self.all_squared)

    def lowest(self, keep: float) -> tuple[float, float]:
        """The mean of the lowest outcomes that weigh `keep` together, and the highest of them."""
        kept = np.clip(keep - (self.weight.cumsum() - self.weight), 0, self.weight)
        return float(kept @ self.y / keep), float(self.y[kept > 1e-12 * keep][-1])

    def variance(self, values: Floats) -> float:
        """Of the weighted sum of a value of each outcome, to which a unit without an outcome adds 0."""
        mean = self.weight @ values
        return float(self.squared @ (values - mean) ** 2 + (self.all_squared - self.squared.sum()) * mean**2)


def _lower_bound(own: _Sample, base: _Sample) -> tuple[float, float]:
    """The mean of the lowest of `own` less that of the highest of `base`, and its standard error."""
    fewer, more = sorted([own, base.turned()], key=lambda sample: sample.weight.sum())
    keep = float(fewer.weight.sum())
    (whole, _), (part, cut) = fewer.lowest(keep), more.lowest(keep)
    of_trimmed = more.variance(np.minimum(more.y - cut, 0))
    of_whole = fewer.variance(fewer.y - whole + cut - part)  # each of its outcomes also lets one more of the other's in
    return whole + part, float(np.sqrt(max(of_trimmed + of_whole, 0)) / keep)
