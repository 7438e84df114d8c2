"""Contrasts and arm values from wave-by-wave means: OLS, BOLS and the default AW-AIPW. See docs/methods.md."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.inference.arm_cells import BLOCKS, ArmCells, Arms
from fieldwave.methods.inference.means import Least, Means, Side
from fieldwave.methods.inference.small_blocks import small_blocks
from fieldwave.methods.inference.statistic import Normal
from fieldwave.methods.inference.tally import Tally

LEAST_WITHIN = 0.25  # of a binary outcome's variance is taken to lie within blocks


class ByWave(NamedTuple):
    """What each wave contributes to a contrast, (..., wave, estimate)."""

    difference: Floats
    variance: Floats
    weight: Floats  # they sum to 1; 0 in a wave that is not used


def _normalised(weight: Floats) -> Floats:
    return ratio(weight, weight.sum(-2, keepdims=True))


class Pairs:
    """Every arm (or `arms`) against the reference, over the waves in which both have outcomes."""

    def __init__(self, tally: Tally, reference: int, arms: Arms = slice(None)) -> None:
        self.tally = tally
        self.arms = arms
        self.reference = [reference]

        def for_both(holds: Bools) -> Bools:
            return holds[..., arms] & holds[..., [reference]]

        self.arm = ArmCells(tally, arms, for_both)
        self.base = ArmCells(tally, self.reference, for_both)
        self.size = self.arm.size
        self.used = self.arm.used
        self.waves = self.used.sum(-2).astype(float)
        self._bounds = (-1.0, 1.0) if tally.binary else (-np.inf, np.inf)

    def ols(self) -> Normal:
        """The difference of pooled means with a robust standard error, as if nothing had adapted."""
        a, b = self.tally.totals[..., self.arms], self.tally.totals[..., self.reference]
        variance = ratio(a.m2, a.n * (a.n - 1), np.nan) + ratio(b.m2, b.n * (b.n - 1), np.nan)
        waves = (self.tally.cells.n[..., self.arms].sum(-2) > 0).sum(-2) * (b.n > 0)
        return Normal(a.mean - b.mean, self.tally.beyond_rounding(variance) ** 0.5, waves * 1.0, bounds=self._bounds)

    def bols_pooled(self) -> Normal:
        """The published form: the waves' z-scores count alike, with one variance around the two arms' overall means."""
        a, b = self.tally.totals[..., self.arms], self.tally.totals[..., self.reference]
        pooled = self.tally.beyond_rounding(ratio(a.m2 + b.m2, a.n + b.n))
        weight = np.sqrt(ratio(1, self.arm.inverse_n + self.base.inverse_n))
        difference = self.arm.merged(self.tally.cells.mean) - self.base.merged(self.tally.cells.mean)
        se = ratio(np.sqrt(pooled * self.waves), weight.sum(-2))
        return Normal((_normalised(weight) * difference).sum(-2), se, self.waves, bounds=self._bounds)

    def bols(self) -> Means:
        return self.weighted(self.bols_weights())

    def bols_weights(self) -> Floats:
        """Under these a wave adds to the variance in proportion to its size, whatever the rule made of its shares."""
        return _normalised(np.sqrt(ratio(self.size, self.arm.inverse_n + self.base.inverse_n)))

    def aw_aipw(self) -> Means:
        return self.weighted(self.aw_aipw_weights())

    def aw_aipw_weights(self) -> Floats:
        """One weight for the pair, so that a drifting base rate cancels."""
        return _normalised(ratio(self.size, np.sqrt(self.arm.inverse_propensity() + self.base.inverse_propensity())))

    def over_units(self) -> Means:
        """Every unit counts alike."""
        return self.weighted(self.size)

    def weighted(self, weight: Floats) -> Means:
        """The mean of the waves' differences under weights of shape (..., wave, estimate)."""
        tally = self.tally
        weight = _normalised(weight * self.used)
        arm, base = self.arm.side(weight), self.base.side(weight)
        if tally.binary:
            within = self._within_blocks(weight, arm, base)
            arm, base = arm.scaled(within), base.scaled(within)
        factor: Floats = np.ones(1)
        freedom = None
        if small := small_blocks(self.arm, self.base, weight, arm, base):
            factor, freedom = small.factor, small.freedom
        if tally.people is not None:
            rows = [each.row_weights(weight) for each in (self.arm, self.base)]
            arms = np.arange(tally.cells.n.shape[-1])[self.arms]
            dependence = tally.people.of_arms(arms, rows[0], self.reference[0], rows[1])
            factor = factor * dependence.factor
            freedom = dependence.freedom
        factor = factor * self.arm.caution()
        least = Least(self.arm.least_variance(arm) + self.base.least_variance(base))
        statistic = Means(arm.scaled(factor), base.scaled(factor), self.waves, binary=tally.binary, least=least)
        return statistic.over_waves(self.size, freedom)

    def _within_blocks(self, weight: Floats, arm: Side, base: Side) -> Floats:
        """The share of the variance that two rates imply which is not just their moving together between blocks.

        That movement is the covariance of the two arms' cells, less its standard error.
        """
        means = self.tally.cells.mean
        part = weight[..., None, :] * self.arm.share
        together = (part * means[..., self.arms] * means[..., self.reference]).sum(BLOCKS) - arm.raw * base.raw
        variances = np.round([side.raw * (1 - side.raw) for side in (arm, base)], 14)
        noise = (self.arm.row_weights(weight) * self.base.row_weights(weight)).sum(BLOCKS) * variances.prod(0)
        return np.clip(1 - ratio(together - np.sqrt(noise), variances.max(0)), LEAST_WITHIN, 1)

    @cached_property
    def by_wave(self) -> ByWave:
        """Each wave by itself, with its weight in BOLS."""
        weight = self.bols_weights()
        sides = self.arm.side(weight), self.base.side(weight)
        variance = self.arm.own_variances(weight, sides[0]) + self.base.own_variances(weight, sides[1])
        if small := small_blocks(self.arm, self.base, weight, *sides):
            variance = variance * small.by_block
        difference = self.arm.merged(self.tally.mean) - self.base.merged(self.tally.mean)
        return ByWave(difference, variance.sum(-2), weight)


def naive_values(tally: Tally) -> Normal:
    totals = tally.totals
    waves = (tally.cells.n.sum(-2) > 0).sum(-2).astype(float)
    variance = tally.beyond_rounding(ratio(totals.m2, totals.n * (totals.n - 1), np.nan))
    return Normal(totals.mean, np.sqrt(variance), waves, bounds=(0, 1) if tally.binary else (-np.inf, np.inf))


def values(tally: Tally, *, weighted: bool) -> Means:
    """Each arm's mean outcome: by BOLS, or `weighted` by the propensities as AW-AIPW."""
    arm = ArmCells(tally, slice(None), lambda holds: holds)
    if weighted:
        weight = _normalised(ratio(arm.size, np.sqrt(arm.inverse_propensity())))
    else:
        weight = _normalised(np.sqrt(ratio(arm.size, arm.inverse_n)))
    side = arm.side(weight)
    if tally.unexplained is not None:  # the wave's mean covariates are themselves a sample
        explained = weight**2 * ratio(np.maximum(1 - tally.unexplained, 0), arm.size)
        side = side._replace(spread=side.spread + explained.sum(-2))
    factor, freedom = arm.caution(), None
    if tally.people is not None:
        dependence = tally.people.of_arms(np.arange(len(factor)), arm.row_weights(weight))
        factor, freedom = factor * dependence.factor, dependence.freedom
    statistic = Means(side.scaled(factor), None, arm.used.sum(-2).astype(float), binary=tally.binary)
    return statistic.over_waves(arm.size, freedom)


def combination(tally: Tally, coefficients: Floats) -> Normal:
    """BOLS for Σ_k c_k μ_k, with `coefficients` of shape (arm, estimate), over the waves that have every arm."""
    arm = ArmCells(tally, slice(None), lambda holds: np.asarray(holds.all(-1, keepdims=True)))
    weight = _normalised(np.sqrt(ratio(arm.size, arm.inverse_n @ coefficients**2)))
    by_wave = (arm.share * arm.each * tally.steadied_variance).sum(-2) * arm.caution()[..., None, :]
    if tally.unexplained is not None:
        by_wave = by_wave * tally.unexplained
    variance = (weight**2 * (by_wave @ coefficients**2)).sum(-2)
    freedom = None if tally.binary else np.maximum(tally.freedom.sum(-1, keepdims=True), 1)
    if tally.people is not None:
        rows = (weight[:, [place], None] * arm.each * signs for place, signs in enumerate(coefficients.T))
        factor, freedom = np.array([tally.people.dependence(each) for each in rows]).T
        variance = variance * factor
    estimate = (weight * (arm.merged(tally.mean) @ coefficients)).sum(-2)
    waves = np.broadcast_to(arm.used.sum(-2), estimate.shape).astype(float)
    return Normal(estimate, np.sqrt(variance), waves, freedom).over_waves(arm.size)
