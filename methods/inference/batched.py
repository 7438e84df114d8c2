"""Contrasts and arm values from wave-by-wave means: OLS, BOLS and the default AW-AIPW. See docs/methods.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.inference.log import Tally
from fieldwave.methods.inference.statistic import Batched, Normal

Arms = list[int] | slice
FEW_WAVES = 2  # so many may be lost to empty cells before intervals are widened


class Side(NamedTuple):
    """One arm's part in an estimate, merged over strata in proportion to their sizes: (..., wave, estimate)."""

    mean: Floats
    raw: Floats  # the mean before covariate adjustment
    n: Floats  # the sample size that would give this precision; 0 in a wave that is not used
    size: Floats  # units assigned, to any arm, in the strata that are used
    spread: Floats  # the variance of the mean over the outcome's variance
    inverse: Floats | None  # the mean inverse propensity


def _side(tally: Tally, arms: Arms, needed: Callable[[Bools], Bools]) -> Side:
    """`needed` turns "this holds for the arm" into "this holds for every arm of the estimate"."""
    size = tally.size * needed(tally.cells.n > 0)
    share = ratio(size, size.sum(-2, keepdims=True))
    spread = (share * share / np.maximum(tally.cells.n[..., arms], 1)).sum(-2)
    raw = (share * tally.cells.mean[..., arms]).sum(-2)
    used = spread > 0
    # A starved arm misses waves because of its results, so the number of waves in use is itself a result.
    if tally.propensity is None:
        possible = (used.cumsum(-2) > 0) & (used[..., ::-1, :].cumsum(-2)[..., ::-1, :] > 0)
    else:
        possible = (needed(tally.propensity != 0) & (tally.size > 0)).any(-2)
    lost = np.maximum((possible & ~used).sum(-2, keepdims=True) - FEW_WAVES, 0)
    caution = np.sqrt(1 + ratio(lost, used.sum(-2, keepdims=True)))
    return Side(
        mean=raw if tally.adjusted is None else (share * tally.adjusted[..., arms]).sum(-2),
        raw=raw,
        n=ratio(1, spread),
        size=size.sum(-2),
        spread=spread * caution * (1 if tally.unexplained is None else tally.unexplained[..., arms]),
        inverse=None if tally.propensity is None else ratio(share, tally.propensity[..., arms]).sum(-2),
    )


def restricted_rates(a: Floats, b: Floats, odds: Floats, difference: Floats) -> tuple[Floats, Floats]:
    """The most likely two rates with a given difference, from observed rates a and b and `odds` = n_b / n_a.

    The root of the cubic in Miettinen and Nurminen (1985), in Farrington and Manning's (1990) closed form.
    """
    d, lead = difference, 1 + odds
    second = -(lead + a + odds * b + d * (odds + 2)) / (3 * lead)
    first = (d * d + d * (2 * a + lead) + a + odds * b) / lead
    v = second * second * second - second * first / 2 - a * d * (1 + d) / (2 * lead)
    u = np.copysign(np.sqrt(np.maximum(second * second - first / 3, 1e-30)), v)
    rate = 2 * u * np.cos((np.pi + np.arccos(np.clip(v / (u * u * u), -1, 1))) / 3) - second
    return np.clip(rate, 1e-12, 1 - 1e-12), np.clip(rate - d, 1e-12, 1 - 1e-12)


def _tilted(tally: Tally, arms: Arms, shift: Floats) -> Floats:
    """An arm's variance if its mean were `shift` higher. In a skewed outcome the two move together, with slope
    μ3 / σ². Going down, the slope is halved and flattens out, as a sample that lacks the far tail understates it.
    """
    variance = tally.variance[..., arms]
    change = tally.skewness * np.sqrt((variance + tally.pooled_variance) / 2) * shift
    return np.where(change > 0, variance + change, ratio(variance**2, variance - change / 2))


def _freedom(tally: Tally, parts: list[tuple[Arms, Floats]]) -> Floats:
    """Satterthwaite's degrees of freedom for a sum of arms' variances."""
    freedom = np.where(tally.freedom > 0, tally.freedom, tally.freedom.sum(-1, keepdims=True))
    spread = sum(part**2 / np.maximum(freedom[..., arms], 1) for arms, part in parts)
    return ratio(sum(part for _, part in parts) ** 2, spread, 1.0)


def _continuous(tally: Tally, estimates: Floats, sides: list[tuple[Arms, Side, int]], weight: Floats | None) -> Batched:
    """The statistic for a signed sum of arms' means, each with its own variance."""
    used = sides[0][1].n > 0
    plain = sum(side.spread * tally.variance[..., None, arms] for arms, side, _ in sides)
    statistic = Batched(estimates, used, lambda _: np.asarray(plain), weight)
    squared = statistic.weights(np.asarray(plain)) ** 2 if weight is not None else ratio(used, plain)
    parts = [(arms, (squared * side.spread).sum(-2) * tally.variance[..., arms]) for arms, side, _ in sides]
    statistic.freedom = _freedom(tally, parts)
    if not np.any(tally.skewness):
        return statistic
    centre = np.nan_to_num(statistic.estimate)
    looseness = [ratio(1, side.n.sum(-2)) for _, side, _ in sides]
    shares = [ratio(loose, sum(looseness)) for loose in looseness]

    def variance(value: Floats) -> Floats:
        tilted = [
            side.spread * _tilted(tally, arms, sign * share * (value - centre))[..., None, :]
            for (arms, side, sign), share in zip(sides, shares, strict=True)
        ]
        return np.asarray(sum(tilted))

    reach = 100 * np.sqrt(tally.pooled_variance * sum(looseness)) * (1 + np.abs(tally.skewness))
    return Batched(estimates, used, variance, weight, (centre - reach, centre + reach), statistic.freedom)


def _with_clock(statistic: Batched, size: Floats) -> Batched:
    """Under AW-AIPW's weights a wave adds information in proportion to its size; the first wave is one look."""
    if statistic.weight is not None:
        first = np.take_along_axis(size, statistic.used.argmax(-2)[..., None, :], -2)[..., 0, :]
        statistic.looks = ratio((size * statistic.used).sum(-2), first)
    return statistic


class Pairs:
    """Every arm (or `arms`) against the reference, over the waves in which both have outcomes."""

    def __init__(self, tally: Tally, reference: int, arms: Arms = slice(None)) -> None:
        self.tally, self.arms, self.reference = tally, arms, [reference]
        self.arm, self.base = (
            _side(tally, each, lambda holds: holds[..., arms] & holds[..., self.reference])
            for each in (arms, self.reference)
        )
        self.size, self.used = self.arm.size, self.arm.n > 0

    def ols(self) -> Normal:
        """The difference of pooled means with a robust standard error, as if nothing had adapted."""
        a, b = self.tally.totals[..., self.arms], self.tally.totals[..., self.reference]
        variance = ratio(a.m2, a.n * (a.n - 1), np.nan) + ratio(b.m2, b.n * (b.n - 1), np.nan)
        waves = (self.tally.cells.n[..., self.arms].sum(-2) > 0).sum(-2) * (b.n > 0)
        return Normal(a.mean - b.mean, np.sqrt(variance), waves.astype(float))

    def bols_pooled(self) -> Batched:
        """The published form: one variance, of the residuals from the two arms' overall means."""
        a, b = self.tally.totals[..., self.arms], self.tally.totals[..., self.reference]
        pooled = ratio(a.m2 + b.m2, a.n + b.n)
        variance = pooled[..., None, :] * (ratio(1, self.arm.n) + ratio(1, self.base.n))
        return Batched(self.arm.raw - self.base.raw, self.used, lambda _: variance)

    def bols(self) -> Batched:
        return self._statistic(None)

    def aw_aipw(self) -> Batched:
        """One weight for the pair, H_t = n_t (1/e_k + 1/e_b)^(−1/2), so that a drifting base rate cancels."""
        assert self.arm.inverse is not None and self.base.inverse is not None
        return _with_clock(self._statistic(ratio(self.size, np.sqrt(self.arm.inverse + self.base.inverse))), self.size)

    def _statistic(self, weight: Floats | None) -> Batched:
        a, b = self.arm, self.base
        if self.tally.binary:
            return Batched(a.mean - b.mean, self.used, self._binary_variance(), weight, (-1.0, 1.0))
        return _continuous(self.tally, a.mean - b.mean, [(self.arms, a, 1), (self.reference, b, -1)], weight)

    def _binary_variance(self) -> Callable[[Floats], Floats]:
        a, b = self.arm, self.base
        n_a, n_b = a.n.sum(-2), b.n.sum(-2)
        observed = ratio((a.n * a.raw).sum(-2), n_a), ratio((b.n * b.raw).sum(-2), n_b), ratio(n_b, n_a, 1.0)

        def variance(difference: Floats) -> Floats:
            p, q = restricted_rates(*observed, np.clip(difference, -1, 1))
            return (p * (1 - p))[..., None, :] * a.spread + (q * (1 - q))[..., None, :] * b.spread

        return variance


def naive_values(tally: Tally) -> Normal:
    totals = tally.totals
    waves = (tally.cells.n.sum(-2) > 0).sum(-2).astype(float)
    return Normal(totals.mean, np.sqrt(ratio(totals.m2, totals.n * (totals.n - 1), np.nan)), waves)


def values(tally: Tally, *, weighted: bool) -> Batched:
    """Each arm's mean outcome: by BOLS, or `weighted` by H_t = n_t √e_t as AW-AIPW."""
    side = _side(tally, every := slice(None), lambda holds: holds)
    size = side.size
    if tally.unexplained is not None:  # the wave's mean covariates are themselves a sample
        side = side._replace(spread=side.spread + ratio(np.maximum(1 - tally.unexplained, 0), size))
    weight = ratio(size, np.sqrt(side.inverse)) if weighted and side.inverse is not None else None
    if not tally.binary:
        return _with_clock(_continuous(tally, side.mean, [(every, side, 1)], weight), size)

    def variance(rate: Floats) -> Floats:
        return np.maximum(rate * (1 - rate), 1e-12)[..., None, :] * side.spread

    return _with_clock(Batched(side.mean, side.n > 0, variance, weight, (0.0, 1.0)), size)


def steadied_variance(tally: Tally) -> Floats:
    """Arms' variances, raised toward the pooled one by up to two of their standard errors.

    An arm that was starved after a run of rare zeros would otherwise look more certain than it is.
    """
    kurtosis = ratio(1, tally.pooled_variance, 3) - 3 if tally.binary else tally.kurtosis
    error = tally.pooled_variance * np.sqrt(np.maximum(kurtosis - 1, 2) / np.maximum(tally.freedom, 1))
    return np.asarray(tally.variance + np.clip(tally.pooled_variance - tally.variance, 0, 2 * error))


def combination(tally: Tally, coefficients: Floats) -> Batched:
    """BOLS for Σ_k c_k μ_k, with `coefficients` of shape (arm, estimate), over the waves that have every arm."""
    side = _side(tally, slice(None), lambda holds: np.asarray(holds.all(-1, keepdims=True)))
    variance = (side.spread * steadied_variance(tally)[..., None, :]) @ coefficients**2
    used = np.broadcast_to(side.n[..., :1] > 0, variance.shape)
    freedom = None if tally.binary else np.maximum(tally.freedom.sum(-1, keepdims=True), 1)
    return Batched(side.mean @ coefficients, used, lambda _: variance, freedom=freedom)
