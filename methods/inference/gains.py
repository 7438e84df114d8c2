"""Whether the shares moved, and what they earned."""

from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Bools, Floats, Ints, from_first_to_last, ratio
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.inference.tally import Tally
from fieldwave.methods.inference.winner import Picked, Standing, allow_for_pick, lead_in_errors

ROUNDING = 0.006  # logged propensities that are this close count as the same
CHANCE = 0.01  # without propensities, counts show a pattern if a test gives less


class Gains(NamedTuple):
    over_equal_shares: Picked
    over_best_arm: Picked
    best_arm: Ints


class Shares(NamedTuple):
    """How one study's shares behaved, among the arms that were on offer in each wave."""

    moved: bool
    equal: bool
    withheld: list[int]  # the arms that some wave did not offer
    logged: bool  # or else read from the counts


def shares(tally: Tally) -> Shares:
    blocks = tally.size[..., 0] > 0
    if tally.propensity is not None and not np.isnan(tally.propensity[blocks]).any():
        actual = np.where(tally.size > 0, tally.propensity, 0)
        offered = actual > 0
    else:
        actual = tally.assigned
        offered = _offered(actual)
    in_wave = np.asarray(offered.any(1))[blocks.any(1)]
    withheld = np.flatnonzero(in_wave.any(0) & ~in_wave.all(0)).tolist()
    equal = ratio(offered, offered.sum(-1, keepdims=True))
    fixed = _fixed_shares(actual, offered)
    if actual is tally.assigned:
        fitted = (offered.any(0).sum(-1) - 1).clip(0).sum()
        return Shares(not _fits(actual, fixed, fitted), _fits(actual, equal, 0), withheld, logged=False)
    moved, unequal = (bool((np.abs(actual - each) > ROUNDING * each.max()).any()) for each in (fixed, equal))
    return Shares(moved, not unequal, withheld, logged=True)


def _offered(count: Floats) -> Bools:
    """An arm counts as on offer unless its absence before its first wave, or after its last, is too long for chance."""
    present = count.sum(1) > 0
    running = from_first_to_last(present)
    size = count.sum((1, 2))
    expected_outside = ratio(count.sum((0, 1)), size @ running) * (size @ ~running)
    offered = (running | (expected_outside < 10)) & present.any(0)
    return np.asarray(offered[:, None] & (count.sum(-1, keepdims=True) > 0))


def _fixed_shares(actual: Floats, offered: Bools) -> Floats:
    """The shares that fit best if, in each stratum, the arms on offer always kept the same proportions."""
    size = actual.sum(-1, keepdims=True)
    strength: Floats = np.ones(actual.shape[1:])
    for _ in range(1 if (offered == offered.any(0))[size[..., 0] > 0].all() else 50):
        exposure = offered * ratio(size, (offered * strength).sum(-1, keepdims=True))
        strength = ratio(actual.sum(0), exposure.sum(0))
    return ratio(offered * strength, (offered * strength).sum(-1, keepdims=True))


def _fits(count: Floats, chances: Floats, fitted: int) -> bool:
    """Pearson's test, in which `fitted` of the chances were taken from the counts."""
    expected = count.sum(-1, keepdims=True) * chances
    freedom = ((expected > 0).sum(-1) - 1).clip(0).sum() - fitted
    return bool(freedom <= 0 or special.chdtrc(freedom, ratio((count - expected) ** 2, expected).sum()) >= CHANCE)


def gains(tally: Tally, standing: Standing, sign: int, question: Question) -> Gains:
    """The study's mean outcome less that of two alternatives."""
    seen = tally.totals.n > 0
    merit = np.where(seen, sign * standing.effect, -np.inf)
    arm = merit.argmax(-1)[..., None]
    runner_up, best = np.moveaxis(np.sort(merit, -1)[..., -2:, None], -2, 0)
    equal = gain(tally, np.ones(seen.shape[-1])).infer(question)

    alone = gain(tally, (np.arange(seen.shape[-1]) == arm)[..., None, None, :] * 1.0, 1.3)
    # That statistic falls with the winner's mean, by the share of the units that were not in its arm.
    others = 1 - np.take_along_axis(ratio(tally.totals.n, tally.totals.n.sum(-1, keepdims=True)), arm, -1)
    own_variance = np.take_along_axis(standing.variance, arm, -1) * others
    lead = lead_in_errors(best - runner_up, own_variance, alone.se)
    shortfall = allow_for_pick(alone, lead, seen.sum(-1, keepdims=True), -sign, question)
    return Gains(Picked(equal.estimate, equal.ci_low, equal.ci_high), shortfall, arm)


def gain(tally: Tally, alternative: Floats, caution: float = 1.15) -> Normal:
    """The study's mean outcome less what `alternative` shares (broadcast to the cells) would have given.

    Wave-by-wave means make this unbiased; pooled arm means show a gain even when all arms are equal. The variance
    depends on the results too, and `caution` is the widening that restores coverage in benchmarks/coverage.py.
    """
    present = tally.cells.n > 0
    # Chance imbalance in the counts is not adapting, so the propensities stand for the study where they are known.
    actual = tally.assigned if tally.propensity is None else tally.size * np.nan_to_num(tally.propensity)
    actual, other = actual * present, alternative * present
    size = tally.heard * (other.sum(-1, keepdims=True) > 0)
    gap = ratio(actual, actual.sum(-1, keepdims=True)) - ratio(other, other.sum(-1, keepdims=True))
    gap = gap * ratio(size, size.sum((-3, -2), keepdims=True))
    variance = (ratio(gap**2, tally.cells.n) * tally.steadied_variance).sum((-3, -2, -1))[..., None]
    if tally.people is not None:
        variance = variance * tally.people.dependence(ratio(gap, tally.cells.n))[0]
    waves = (size.sum(-2) > 0).sum(-2).astype(float)
    return Normal((gap * tally.cells.mean).sum((-3, -2, -1))[..., None], caution * np.sqrt(variance), waves)
