"""Test statistics, the intervals that invert them, and Holm's adjustment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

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
    test_leader: bool = False  # also test the leading arm by itself, allowing for its being picked


def anytime_critical(looks: Floats, level: Floats | float) -> Floats:
    """Robbins' (1970) normal-mixture boundary for a z statistic after `looks` equal steps, with prior variance 1."""
    return np.asarray(np.sqrt((1 + 1 / looks) * np.log((1 + looks) / (1 - level) ** 2)))


def anytime_p(z: Floats, looks: Floats) -> Floats:
    return np.asarray(np.minimum(1, np.sqrt(1 + looks) * np.exp(-z * z * looks / (2 + 2 * looks))))


def find_root(f: Callable[[Floats], Floats], low: Floats, high: Floats, steps: int = 60) -> Floats:
    """Ridders' method on arrays. `f` falls from positive at `low` to negative at `high`; otherwise an end returns."""
    f_low, f_high = f(low), f(high)
    inside = (f_low > 0) & (f_high < 0)
    end = np.where(f_low > 0, high, low)
    x = np.full(end.shape, np.inf)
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
    """An estimate with a fixed standard error. `freedom` makes it a t statistic; `looks` is its information time.

    `bounds` are the values that the truth can have. The estimate and the interval are kept within them.
    """

    def __init__(
        self,
        estimate: Floats,
        se: Floats,
        waves: Floats,
        freedom: Floats | None = None,
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self.centre = np.clip(estimate, *bounds)
        self.se = se
        self.waves = waves
        self.freedom = freedom
        self.bounds = bounds
        self.looks = waves

    def over_waves(self, size: Floats, freedom: Floats | None = None) -> Self:
        """Set the information time from the waves' sizes (..., wave, estimate), and `freedom` if it is given.

        A wave adds information in proportion to its size. The first wave in use is one look.
        """
        first = np.take_along_axis(size, (size > 0).argmax(-2)[..., None, :], -2)[..., 0, :]
        self.looks = np.broadcast_to(ratio(size.sum(-2), first), self.waves.shape)
        if freedom is not None:
            self.freedom = freedom
        return self

    @property
    def estimate(self) -> Floats:
        return np.where(self.waves > 0, self.centre, np.nan)

    def at(self, value: Floats) -> tuple[Floats, Floats]:
        """The estimate and its standard error, supposing that the truth is `value`."""
        return self.centre, self.se

    def solve(self, z: Floats) -> Floats:
        """The true value at which the statistic equals z."""
        return np.clip(self.centre - z * self.se, *self.bounds)

    def quantile(self, z: Floats) -> Floats:
        """The value of this statistic that is as extreme as a normal `z`."""
        if self.freedom is None:
            return z
        return np.asarray(-np.sign(z) * special.stdtrit(self.freedom, special.ndtr(-np.abs(z))))

    def critical(self, level: Floats | float, anytime: Bools | bool) -> Floats:
        """The normal z at which an interval of this level ends."""
        sequence = anytime_critical(np.maximum(self.looks, 1), level)
        return np.where(anytime, sequence, special.ndtri((1 + level) / 2))

    def test(self, value: float, anytime: Bools | bool) -> tuple[Floats, Floats]:
        """The statistic and the two-sided p-value for a truth of `value`; NaN where there is no error to go by."""
        centre, se = self.at(np.full(self.waves.shape, value))
        z = np.where((self.waves > 0) & (self.se > 0), ratio(centre - value, se, np.nan), np.nan)
        tail = special.ndtr(-np.abs(z)) if self.freedom is None else special.stdtr(self.freedom, -np.abs(z))
        return z, np.where(anytime, anytime_p(special.ndtri(tail), np.maximum(self.looks, 1)), 2 * tail)

    def infer(self, question: Question) -> Inference:
        critical = self.quantile(self.critical(question.level, question.anytime))
        low, high = self.solve(np.stack([critical, -critical]))
        z, p = self.test(question.margin, question.anytime)
        known = (self.waves > 0) & (self.se > 0)  # an interval of no width would claim certainty
        se, low, high = (np.where(known, values, np.nan) for values in (self.se, low, high))
        return Inference(self.estimate, se, z, p, low, high, self.waves)


def holm(p: Floats) -> Floats:
    """Holm's (1979) adjusted p-values along the last axis, among those that are not NaN."""
    order = np.argsort(p, -1)
    remaining = (~np.isnan(p)).sum(-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.minimum(np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, -1), 1)
    return np.asarray(np.take_along_axis(stepped, np.argsort(order, -1), -1))
