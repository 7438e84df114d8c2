"""Contrasts and arm values from wave-by-wave means: OLS, BOLS and the default AW-AIPW. See docs/methods.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.inference.log import Tally
from fieldwave.methods.inference.means import Means, Side
from fieldwave.methods.inference.statistic import Normal

Arms = list[int] | slice
FEW_WAVES = 2  # so many may be lost to empty cells before intervals are widened
LEAST_WITHIN = 0.25
DISCORDANT = 4  # blocks' worth of events that steady a binary outcome's variance between blocks


class ByWave(NamedTuple):
    """What each wave contributes to a contrast, (..., wave, estimate)."""

    difference: Floats
    variance: Floats
    weight: Floats  # they sum to 1; 0 in a wave that is not used


class _Arm:
    """One arm's cells in some estimates. Strata are merged in proportion to their sizes."""

    def __init__(self, tally: Tally, arms: Arms, needed: Callable[[Bools], Bools]) -> None:
        """`needed` turns "this holds for the arm" into "this holds for every arm of the estimate"."""
        self.tally = tally
        self.arms = arms
        size = tally.heard * needed(tally.cells.n > 0)
        self.size = size.sum(-2)  # outcomes, of any arm, in the strata that are used: (..., wave, estimate)
        self.used = self.size > 0
        self.share = ratio(size, self.size[..., None, :])
        self.each = self.share / np.maximum(tally.cells.n[..., arms], 1)  # one outcome's weight in its wave's mean
        self.inverse_n = (self.share * self.each).sum(-2)
        self._needed = needed

    def merged(self, by_cell: Floats) -> Floats:
        """From (..., wave, stratum, arm) to (..., wave, estimate)."""
        return np.asarray((self.share * by_cell[..., self.arms]).sum(-2))

    def inverse_propensity(self) -> Floats:
        assert self.tally.propensity is not None
        return np.asarray(ratio(self.share, self.tally.propensity[..., self.arms]).sum(-2))

    def caution(self) -> Floats:
        """A starved arm misses waves because of its results, so the number of waves in use is itself a result."""
        tally, used = self.tally, self.used
        if tally.propensity is None:
            offered = (used.cumsum(-2) > 0) & (used[..., ::-1, :].cumsum(-2)[..., ::-1, :] > 0)
            possible = offered & (tally.heard.sum(-2) > 0)
        else:
            possible = (self._needed(tally.propensity != 0) & (tally.heard > 0)).any(-2)
        lost = np.maximum((possible & ~used).sum(-2) - FEW_WAVES, 0)
        return np.sqrt(1 + ratio(lost, used.sum(-2)))

    def spreads(self, weight: Floats) -> Floats:
        """The variance of each cell's part in its wave's mean, over the outcome's: (..., wave, stratum, estimate)."""
        tally = self.tally
        scale = tally.scale
        if tally.binary:  # a rate gives the variance for the mix of waves that the rate itself has
            usual = (weight[..., None, :] * self.share * scale).sum((-3, -2))
        else:
            usual = tally.usual_scale[..., self.arms]
        spread = self.share * self.each * ratio(scale, usual[..., None, None, :])
        return spread if tally.unexplained is None else spread * tally.unexplained[..., None, self.arms]

    def side(self, weight: Floats) -> Side:
        """`weight` is (..., wave, estimate), and sums to 1 over the waves."""
        tally = self.tally
        spreads = self.spreads(weight)
        raw = (weight * self.merged(tally.cells.mean)).sum(-2)
        n = ratio(1, (weight**2 * self.inverse_n).sum(-2))
        variance, slope, freedom = (
            np.broadcast_to(each[..., self.arms], n.shape) for each in (tally.variance, tally.slope, tally.known_from)
        )
        return Side(
            mean=raw if tally.adjusted is None else (weight * self.merged(tally.adjusted)).sum(-2),
            raw=raw,
            n=n,
            spread=(weight**2 * spreads.sum(-2)).sum(-2),
            cubic=(weight**3 * (spreads * self.each).sum(-2)).sum(-2),
            variance=variance,
            slope=slope,
            offset=self._offset(weight) if slope.any() else np.zeros(n.shape),
            freedom=freedom,
            carriers=ratio(n * variance, slope**2, np.inf),
        )

    def _offset(self, weight: Floats) -> Floats:
        """The arm's weighted mean less its plain one, each measured from the level of its blocks."""
        cells = self.tally.cells
        lead = cells.mean - cells.pooled(-1).mean[..., None]
        plain = ratio((cells.n * lead).sum((-3, -2)), self.tally.totals.n)
        return np.asarray((weight * self.merged(lead)).sum(-2) - plain[..., self.arms])

    def row_weights(self, weight: Floats) -> Floats:
        return weight[..., None, :] * self.each


def _normalised(weight: Floats) -> Floats:
    return ratio(weight, weight.sum(-2, keepdims=True))


def _looks(size: Floats) -> Floats:
    """A wave adds information in proportion to its size. The first wave in use is one look."""
    first = np.take_along_axis(size, (size > 0).argmax(-2)[..., None, :], -2)[..., 0, :]
    return ratio(size.sum(-2), first)


def _finished(statistic: Means, size: Floats, freedom: Floats | None) -> Means:
    statistic.looks = _looks(size)
    if freedom is not None:
        statistic.freedom = freedom
    return statistic


class Pairs:
    """Every arm (or `arms`) against the reference, over the waves in which both have outcomes."""

    def __init__(self, tally: Tally, reference: int, arms: Arms = slice(None)) -> None:
        self.tally = tally
        self.arms = arms
        self.reference = [reference]

        def for_both(holds: Bools) -> Bools:
            return holds[..., arms] & holds[..., self.reference]

        self.arm = _Arm(tally, arms, for_both)
        self.base = _Arm(tally, self.reference, for_both)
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
        within = self._within_blocks(weight, arm, base) if tally.binary else np.ones(1)
        factor, freedom = self._between_blocks(weight, arm, base, within)
        if tally.people is not None:
            rows = [each.row_weights(weight) for each in (self.arm, self.base)]
            arms = np.arange(tally.cells.n.shape[-1])[self.arms]
            dependence = tally.people.of_arms(arms, rows[0], self.reference[0], rows[1])
            factor = factor * dependence.factor
            freedom = dependence.freedom
        factor = factor * self.arm.caution()
        statistic = Means(arm.scaled(factor), base.scaled(factor), self.waves, binary=tally.binary)
        return _finished(statistic, self.size, freedom)

    def _within_blocks(self, weight: Floats, arm: Side, base: Side) -> Floats:
        """The share of the variance that two rates imply which is not just their moving together between blocks.

        That movement is the covariance of the two arms' cells, less its standard error.
        """
        means = self.tally.cells.mean
        part = weight[..., None, :] * self.arm.share
        together = (part * means[..., self.arms] * means[..., self.reference]).sum((-3, -2)) - arm.raw * base.raw
        variances = [side.raw * (1 - side.raw) for side in (arm, base)]
        noise = (weight[..., None, :] ** 2 * self.arm.each * self.base.each).sum((-3, -2)) * np.prod(variances, 0)
        return np.clip(1 - ratio(together - np.sqrt(np.maximum(noise, 0)), np.max(variances, 0)), LEAST_WITHIN, 1)

    def _between_blocks(self, weight: Floats, arm: Side, base: Side, within: Floats) -> tuple[Floats, Floats | None]:
        """Where cells are too small to show their own spread, as in matched pairs, the blocks' differences show it.

        Returns the factor on the sides' variance, which is `within` for the other estimates, and the freedom.
        """
        tally = self.tally
        inside = np.minimum(tally.freedom[..., self.arms], tally.freedom[..., self.reference])
        if (inside >= (self.arm.share > 0).sum((-3, -2)) - 1).all():
            return within, None
        blocks = (-3, -2)
        part = weight[..., None, :] * self.arm.share
        cells = self.arm.spreads(weight), self.base.spreads(weight)
        variances = [side.raw * (1 - side.raw) if tally.binary else side.variance for side in (arm, base)]
        modelled = weight[..., None, :] ** 2 * sum(
            spreads * variance[..., None, None, :] for spreads, variance in zip(cells, variances, strict=True)
        )
        deviation = tally.mean[..., self.arms] - tally.mean[..., self.reference]
        deviation = deviation - (arm.mean - base.mean)[..., None, None, :]
        observed = tally.beyond_rounding(((part * deviation) ** 2).sum(blocks))
        expected = (modelled * (1 - 2 * part)).sum(blocks) + (part**2).sum(blocks) * modelled.sum(blocks)
        between = ratio(modelled.sum(blocks) ** 2, (modelled**2).sum(blocks)) - 1

        steadying = DISCORDANT * tally.binary * ratio((part**4).sum(blocks), (part**2).sum(blocks))
        better = (between > inside + 1e-9) & (expected > 0)
        factor = np.where(better, ratio(observed + steadying, expected + steadying), within)
        usual = Means(arm, base, self.waves, binary=tally.binary).freedom
        return factor, None if usual is None else np.where(better, np.maximum(between, 1), usual)

    def by_wave(self, weight: Floats) -> ByWave:
        """The parts of the statistic that has this `weight`, which sums to 1."""
        statistic = self.weighted(weight)
        spreads = [each.spreads(weight).sum(-2) for each in (self.arm, self.base)]
        variance = sum(
            spread * ratio(part, (weight**2 * spread).sum(-2))[..., None, :]
            for spread, part in zip(spreads, statistic.parts, strict=True)
        )
        difference = self.arm.merged(self.tally.mean) - self.base.merged(self.tally.mean)
        return ByWave(difference, np.asarray(variance), weight)


def naive_values(tally: Tally) -> Normal:
    totals = tally.totals
    waves = (tally.cells.n.sum(-2) > 0).sum(-2).astype(float)
    variance = tally.beyond_rounding(ratio(totals.m2, totals.n * (totals.n - 1), np.nan))
    return Normal(totals.mean, np.sqrt(variance), waves, bounds=(0, 1) if tally.binary else (-np.inf, np.inf))


def values(tally: Tally, *, weighted: bool) -> Means:
    """Each arm's mean outcome: by BOLS, or `weighted` by the propensities as AW-AIPW."""
    arm = _Arm(tally, slice(None), lambda holds: holds)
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
    return _finished(statistic, arm.size, freedom)


def combination(tally: Tally, coefficients: Floats) -> Normal:
    """BOLS for Σ_k c_k μ_k, with `coefficients` of shape (arm, estimate), over the waves that have every arm."""
    arm = _Arm(tally, slice(None), lambda holds: np.asarray(holds.all(-1, keepdims=True)))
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
    statistic = Normal(estimate, np.sqrt(variance), waves, freedom)
    statistic.looks = np.broadcast_to(_looks(arm.size), estimate.shape)
    return statistic
