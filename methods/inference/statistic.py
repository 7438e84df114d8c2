"""One test statistic behind BOLS and the default AW-AIPW, and the intervals that invert it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Bools, Floats, ratio


class Inference(NamedTuple):
    estimate: Floats
    se: Floats
    z: Floats
    p: Floats
    ci_low: Floats
    ci_high: Floats
    waves_used: Floats


@dataclass(frozen=True)
class Question:
    level: float = 0.95
    margin: float = 0.0
    anytime: Bools | bool = False  # for each estimate: give the confidence sequence


def anytime_critical(looks: Floats, level: Floats | float) -> Floats:
    """Robbins' (1970) normal-mixture boundary for a z statistic after `looks` equal steps, with prior variance 1."""
    return np.asarray(np.sqrt((1 + 1 / looks) * np.log((1 + looks) / (1 - level) ** 2)))


def anytime_p(z: Floats, looks: Floats) -> Floats:
    return np.asarray(np.minimum(1, np.sqrt(1 + looks) * np.exp(-z * z * looks / (2 + 2 * looks))))


def find_root(f: Callable[[Floats], Floats], low: Floats, high: Floats, steps: int = 40) -> Floats:
    """Ridders' method on arrays. `f` falls from positive at `low` to negative at `high`; otherwise an end returns."""
    f_low, f_high = f(low), f(high)
    inside = (f_low > 0) & (f_high < 0)
    end, x = np.where(f_low > 0, high, low), low
    tolerance = 1e-10 * np.abs(high - low)
    for _ in range(steps):
        middle, last = (low + high) / 2, x
        f_middle = f(middle)
        x = middle + (middle - low) * ratio(f_middle, np.sqrt(np.maximum(f_middle**2 - f_low * f_high, 0)))
        x = np.where(inside, x, end)
        if not (np.abs(x - last) > tolerance).any():
            break
        for point, value in ((middle, f_middle), (x, f(x))):
            above = value > 0
            low = np.where(above, point, low)
            f_low = np.where(above, value, f_low)
            high = np.where(above, high, point)
            f_high = np.where(above, f_high, value)
    return x


class Normal:
    """An estimate with a fixed standard error. `freedom` makes it a t statistic; `looks` is its information time."""

    def __init__(self, estimate: Floats, se: Floats, waves: Floats, freedom: Floats | None = None) -> None:
        self._fixed = (estimate, se)
        self.waves = waves
        self.freedom = freedom
        self.looks = waves

    def at(self, value: Floats) -> tuple[Floats, Floats]:
        """The estimate and its standard error, supposing that the truth is `value`."""
        return self._fixed

    def solve(self, z: Floats) -> Floats:
        """The true value at which the statistic equals z."""
        return self._fixed[0] - z * self._fixed[1]

    def quantile(self, z: Floats) -> Floats:
        """The value of this statistic that is as extreme as a normal `z`."""
        if self.freedom is None:
            return z
        return np.asarray(-np.sign(z) * special.stdtrit(self.freedom, special.ndtr(-np.abs(z))))

    @cached_property
    def estimate(self) -> Floats:
        return np.where(self.waves > 0, self.solve(np.zeros(self.waves.shape)), np.nan)

    def infer(self, question: Question) -> Inference:
        looks = np.maximum(self.looks, 1e-9)
        fixed = special.ndtri((1 + question.level) / 2)
        critical = self.quantile(np.where(question.anytime, anytime_critical(looks, question.level), fixed))
        low, high = self.solve(np.stack([critical, -critical]))
        centre, se = self.at(np.full(self.waves.shape, question.margin))
        z = ratio(centre - question.margin, se, np.nan)
        tail = special.ndtr(-np.abs(z)) if self.freedom is None else special.stdtr(self.freedom, -np.abs(z))
        p = np.where(question.anytime, anytime_p(special.ndtri(tail), looks), 2 * tail)
        se = self.at(np.nan_to_num(self.estimate))[1]
        known = (self.waves > 0) & (se > 0)  # an interval of no width would claim certainty
        se, z, p, low, high = (np.where(known, values, np.nan) for values in (se, z, p, low, high))
        return Inference(self.estimate, se, z, p, low, high, self.waves)


class Batched(Normal):
    """z(δ) = Σ H_t (d_t − δ) / √(Σ H_t² v_t(δ)) over the waves in use; arrays have shape (..., wave, estimate).

    Without `weight`, H_t = v_t^(−1/2), which is BOLS (Zhang, Janson and Murphy 2020). `bounds` are the possible
    values of δ; giving them says that the variance depends on δ, so that the interval must be searched for.
    """

    def __init__(
        self,
        estimates: Floats,
        used: Bools,
        variance: Callable[[Floats], Floats],
        weight: Floats | None = None,
        bounds: tuple[Floats | float, Floats | float] | None = None,
        freedom: Floats | None = None,
    ) -> None:
        self.estimates = np.where(used, estimates, 0)
        self.used = used
        self.variance = variance
        self.bounds = bounds
        self.weight = None if weight is None else np.where(used, weight, 0)
        self.waves = self.looks = used.sum(-2).astype(float)
        self.freedom = freedom

    def weights(self, variance: Floats) -> Floats:
        return self.used / np.sqrt(np.maximum(variance, 1e-200)) if self.weight is None else self.weight

    def at(self, value: Floats) -> tuple[Floats, Floats]:
        variance = self.variance(value)
        weight = self.weights(variance)
        total = np.maximum(weight.sum(-2), 1e-200)
        return (weight * self.estimates).sum(-2) / total, np.sqrt((weight * weight * variance).sum(-2)) / total

    def solve(self, z: Floats) -> Floats:
        if self.bounds is None:
            centre, se = self.at(np.zeros(self.waves.shape))
            return centre - z * se

        def excess(value: Floats) -> Floats:
            centre, se = self.at(value)
            return centre - value - z * se

        low, high = (np.broadcast_to(bound, z.shape) for bound in self.bounds)
        if z.any():  # with no events the variance vanishes at the estimate, so search one side of it
            centre = np.nan_to_num(self.estimate)
            low = np.where(z < 0, centre + 1e-9 * (high - centre), low)
            high = np.where(z > 0, centre, high)
        return find_root(excess, low, high)


def holm(p: Floats) -> Floats:
    """Holm's (1979) adjusted p-values along the last axis, among those that are not NaN."""
    order = np.argsort(p, -1)
    remaining = (~np.isnan(p)).sum(-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.minimum(np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, -1), 1)
    return np.asarray(np.take_along_axis(stepped, np.argsort(order, -1), -1))
