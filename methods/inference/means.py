"""A weighted mean, or the difference of two, with an error that follows the value under test. See docs/methods.md."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal, find_root
from fieldwave.methods.inference.tally import THIN

NEARLY_ZERO = 1e-12
FEW_CARRIERS = 2


class Side(NamedTuple):
    """One arm's part in some estimates: a weighted mean of its outcomes. Each field has shape (..., estimate)."""

    mean: Floats
    raw: Floats  # the mean before any adjustment
    n: Floats  # the number of equally weighted outcomes that would be as precise
    spread: Floats  # the variance of the mean, over that of one outcome
    cubic: Floats  # the third cumulant of the mean, over that of one outcome
    variance: Floats  # of one outcome. A rate has no use for this and the next three
    slope: Floats  # how fast that variance rises with the mean: the third cumulant over the second
    offset: Floats  # how far the mean is above that of the outcomes from which the variance was taken
    freedom: Floats
    carriers: Floats  # about how many outcomes the mean's error comes from

    @property
    def thin(self) -> Bools:
        return np.asarray((self.n < THIN - 1e-9) | (self.carriers < FEW_CARRIERS))

    def steadied_variance(self, *, binary: bool) -> Floats:
        """Of one outcome, at the observed mean. A rate of 0 or 1 counts as half an event, so that it has an error."""
        if not binary:
            return _tilted(self, 0.0)[0]
        half_event = 0.5 / (self.n + 1)
        return _of_rate(np.clip(self.raw, half_event, 1 - half_event))[0]

    def times(self, factor: Floats) -> "Side":
        """With continuous outcomes multiplied by `factor`."""
        linear = {name: getattr(self, name) * factor for name in ("mean", "raw", "slope", "offset")}
        return self._replace(variance=self.variance * factor**2, **linear)

    def scaled(self, factor: Floats) -> "Side":
        """With the mean's variance multiplied by `factor`."""
        return self._replace(spread=self.spread * factor, cubic=self.cubic * factor**2)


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
    return rate, rate - d


def _of_rate(rate: Floats) -> tuple[Floats, Floats]:
    """A 0/1 outcome's variance and slope."""
    rate = np.clip(rate, NEARLY_ZERO, 1 - NEARLY_ZERO)
    return rate * (1 - rate), 1 - 2 * rate


def _tilted(side: Side, shift: Floats | float) -> tuple[Floats, Floats]:
    """The variance and slope if the mean were `shift` higher. A variance that falls flattens out above 0."""
    change = side.slope * (side.offset + shift)
    return np.where(change > 0, side.variance + change, ratio(side.variance**2, side.variance - change)), side.slope


def _long_tail(t: Floats) -> Floats:
    """The factor on a variance that turns a z statistic into the likelihood root of an equally skewed Poisson count.

    `t` is the skewness times z − 1/z. On the short side, where it is negative, at most 2.5% is taken off.
    """
    t = np.clip(t, -0.075, 1e12)
    return np.where(np.abs(t) > 1e-4, ratio(t * t, 2 * ((1 + t) * np.log1p(t) - t)), 1 + t / 3)


class Least(NamedTuple):
    """A floor under an estimate's variance, which rises at this slope toward the side of its long tail."""

    variance: Floats | float = 0.0
    slope: Floats | float = 0.0


class Means(Normal):
    """`arm` less `base`, or `arm` alone."""

    def __init__(
        self, arm: Side, base: Side | None, waves: Floats, *, binary: bool, least: Least | None = None
    ) -> None:
        self.arm = arm
        self.base = base
        self.binary = binary
        self.least = least or Least()
        self.sides = [arm] if base is None else [arm, base]
        bounds = (-np.inf, np.inf)
        if binary:
            bounds = (0.0, 1.0) if base is None else (-1.0, 1.0)
        estimate = arm.mean if base is None else arm.mean - base.mean
        self.parts = [side.spread * side.steadied_variance(binary=binary) for side in self.sides]
        super().__init__(
            estimate, np.sqrt(np.maximum(sum(self.parts), self.least.variance)), waves, self._freedom(), bounds
        )

    def _freedom(self) -> Floats | None:
        """Satterthwaite's degrees of freedom."""
        if self.binary:
            return None
        total = sum(self.parts)
        shares = [ratio(part, total) for part in self.parts]
        return ratio(1, sum(s * s / np.maximum(side.freedom, 1) for s, side in zip(shares, self.sides, strict=True)), 1)

    def taken(self, index: Ints) -> "Means":
        """The estimates at `index`, along the last axis."""
        return _rebuilt([self], lambda values: np.take_along_axis(values[0], index, -1))

    def times(self, factor: Floats) -> "Means":
        """Each estimate as it would be with the outcomes multiplied by its factor, which is above 0."""
        arm, *base = (side.times(factor) for side in self.sides)
        least = Least(self.least.variance * factor**2, self.least.slope * factor)
        statistic = Means(arm, base[0] if base else None, self.waves, binary=self.binary, least=least)
        statistic.looks = self.looks
        statistic.freedom = self.freedom
        return statistic

    @staticmethod
    def gathered(options: "list[Means]", index: Ints) -> "Means":
        """Each estimate from the option that `index` names for it."""
        return _rebuilt(options, lambda values: np.array(values)[index, np.arange(len(index))])

    @property
    def thin(self) -> Bools:
        """Where too few outcomes carry an estimate for its interval to be trusted."""
        return np.asarray(np.any([side.thin for side in self.sides], axis=0) | ~(self.se > 0))

    def _shapes(self, value: Floats) -> list[tuple[Floats, Floats]]:
        """Each side's variance and slope, supposing that the truth is `value`."""
        arm, base = self.arm, self.base
        shift = value - self.centre
        if base is None:
            return [_of_rate(value) if self.binary else _tilted(arm, shift)]
        if self.binary:
            odds = np.where(base.n > 0, ratio(base.n, arm.n, 1.0), 1.0)
            return [_of_rate(rate) for rate in restricted_rates(arm.raw, base.raw, odds, np.clip(value, -1, 1))]
        share = ratio(arm.spread, arm.spread + base.spread)  # the less certain mean does more of the moving
        return [_tilted(arm, share * shift), _tilted(base, (share - 1) * shift)]

    @property
    def _steady(self) -> bool:
        return not self.binary and not np.any(self.least.slope) and not any(side.slope.any() for side in self.sides)

    def at(self, value: Floats) -> tuple[Floats, Floats]:
        if self._steady:
            return super().at(value)
        variance: Floats | float = 0.0
        third: Floats | float = 0.0
        for side, sign, (own, slope) in zip(self.sides, (1, -1), self._shapes(value), strict=False):
            variance = variance + side.spread * own
            third = third + sign * side.cubic * own * slope
        gap = self.centre - value
        beyond_one = np.maximum(1 - ratio(variance, gap * gap, 1.0), 0)
        variance = variance * _long_tail(ratio(ratio(third, variance) * gap, variance) * beyond_one)
        least = self.least.variance + np.maximum(-gap * self.least.slope, 0)
        return self.centre, np.sqrt(np.maximum(variance, least))

    def solve(self, z: Floats) -> Floats:
        if self._steady:
            return super().solve(z)

        def excess(value: Floats) -> Floats:
            centre, se = self.at(value)
            return centre - value - z * se

        centre = np.nan_to_num(self.centre)
        if self.binary:
            far = np.where(z > 0, *self.bounds)
        else:  # past where the variance, rising at its slope, could reach
            rise = sum(side.spread * np.abs(side.slope) for side in self.sides) + np.abs(self.least.slope)
            far = centre - z * 20 * (np.nan_to_num(self.se) + np.abs(z) * rise)
        near = centre + 1e-9 * (far - centre)  # with no events the variance vanishes at the estimate itself
        return np.where(z == 0, centre, find_root(excess, np.minimum(near, far), np.maximum(near, far)))


def _rebuilt(sources: list[Means], choose: Callable[[list[Floats]], Floats]) -> Means:
    """A statistic whose every array is chosen from the same array of the sources."""
    first = sources[0]

    def chosen(values: Iterable[Any]) -> Floats:
        return choose([np.broadcast_to(each, first.waves.shape) for each in values])

    arm, *base = (
        Side(*map(chosen, zip(*sides, strict=True))) for sides in zip(*(each.sides for each in sources), strict=True)
    )
    waves = chosen(each.waves for each in sources)
    least = Least(*map(chosen, zip(*(each.least for each in sources), strict=True)))
    statistic = Means(arm, base[0] if base else None, waves, binary=first.binary, least=least)
    statistic.looks = chosen(each.looks for each in sources)
    if first.freedom is not None:
        statistic.freedom = chosen(each.freedom for each in sources)
    return statistic
