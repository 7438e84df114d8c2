"""Picking the best arm, intervals that allow for the pick, and what adapting earned."""

from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.inference.batched import steadied_variance
from fieldwave.methods.inference.log import THIN, Tally
from fieldwave.methods.inference.statistic import Normal, Question, anytime_critical, find_root

SHRINKAGE = 10  # units at the overall mean added to every arm, so that a lucky handful cannot win


class Picked(NamedTuple):
    estimate: Floats
    ci_low: Floats
    ci_high: Floats


class Gains(NamedTuple):
    over_equal_shares: Picked
    over_best_arm: Picked
    best_arm: Ints


def arm_effects(tally: Tally) -> Floats:
    """Arm effects (..., arm) from least squares with an effect for each wave and stratum, so drift picks no winner."""
    n = tally.cells.n.reshape(*tally.cells.n.shape[:-3], -1, tally.cells.n.shape[-1])
    mean = tally.mean.reshape(n.shape)
    share = ratio(n, n.sum(-1, keepdims=True))
    if (n > 0).sum(-1).max() < 2:  # no wave compares two arms
        return np.asarray((tally.totals.mean - tally.totals.pooled(-1).mean[..., None]) * (tally.totals.n > 0))
    gram = (n.sum(-2) + SHRINKAGE)[..., None] * np.eye(n.shape[-1]) - n.swapaxes(-1, -2) @ share
    moment = (n * (mean - (share * mean).sum(-1, keepdims=True))).sum(-2)
    return np.asarray(np.linalg.solve(gram, moment[..., None])[..., 0], float)


def pick(merit: Floats) -> tuple[Ints, Floats]:
    """The highest of `merit` (−inf for arms that do not compete) and its lead over the runner-up, each (..., 1)."""
    ordered = np.sort(merit, -1)
    best = np.nan_to_num(ordered[..., -1:], neginf=0)  # where no arm competes
    return merit.argmax(-1)[..., None], best - ordered[..., -2:-1]


def allow_for_pick(statistic: Normal, lead: Floats, rivals: Ints | int, sign: int, question: Question) -> Picked:
    """The hybrid estimate and interval of Andrews, Kitagawa and McCloskey (2024).

    The winner would have lost had its statistic been `lead` standard errors worse, so the statistic is a normal
    truncated there, and also to a simultaneous band that holds with probability 1 − α/10. A study that stopped on its
    data gets the simultaneous confidence sequence instead. `sign` is −1 where lower is better.
    """
    alpha = 1 - question.level
    slack = np.where(np.asarray(rivals) > 1, alpha / 10, 1e-12)
    band = -special.ndtri(slack / (2 * rivals))
    tail = (alpha - slack) / (2 - 2 * slack)
    target = np.stack([np.broadcast_to(chance, lead.shape) for chance in (0.5, 1 - tail, tail)])

    def excess(z: Floats) -> Floats:
        least = special.ndtr(np.maximum(z - np.maximum(lead, 1e-6), -band))
        return np.asarray(target - ratio(special.ndtr(z) - least, special.ndtr(band) - least))

    ends = np.ones((3, *lead.shape)) * band
    z = find_root(excess, -ends, ends)
    z[0] = np.minimum(z[0], special.ndtri(0.5 ** (1 / rivals)))  # no more than the median luck of the best of equals
    sequence = anytime_critical(np.maximum(statistic.looks, 1e-9), 1 - alpha / rivals)
    z[1], z[2] = np.where(question.anytime, sequence, z[1]), np.where(question.anytime, -sequence, z[2])
    estimate, first, second = (statistic.solve(statistic.quantile(sign * each)) for each in z)
    return Picked(estimate, np.minimum(first, second), np.maximum(first, second))


def best_treatment(
    tally: Tally, contrasts: Normal, reference: int, sign: int, question: Question, *, within_waves: bool = True
) -> tuple[Ints, Picked]:
    """The best arm other than the reference, or −1 if none competes, and its contrast allowing for the pick.

    `contrasts` has every arm against the reference. `within_waves` says that it compares arms inside each wave, so
    that the pick can too. Each result has shape (..., 1).
    """
    se = contrasts.at(np.nan_to_num(contrasts.estimate))[1]
    competing = (contrasts.waves > 0) & (se > 0) & (np.arange(se.shape[-1]) != reference)
    well_observed = competing & (tally.totals.n >= THIN)
    competing = np.where(well_observed.any(-1, keepdims=True), well_observed, competing)
    rivals = competing.sum(-1, keepdims=True)

    merit = sign * (arm_effects(tally) if within_waves else np.nan_to_num(contrasts.estimate))
    arm, lead = pick(np.where(competing, merit, -np.inf))
    own_se = np.take_along_axis(se, arm, -1)
    if within_waves:
        lead = lead_in_errors(tally, arm, lead, own_se)
    else:  # about half of a contrast's variance is the arm's own
        lead = np.minimum(ratio(2 * lead, own_se), 1e6)
    every = allow_for_pick(contrasts, np.broadcast_to(lead, se.shape), np.maximum(rivals, 1), sign, question)
    return np.where(rivals > 0, arm, -1), Picked(*(np.take_along_axis(each, arm, -1) for each in every))


def gains(tally: Tally, sign: int, question: Question) -> Gains:
    """What adapting earned: the study's mean outcome less that of two alternatives."""
    seen = tally.totals.n > 0
    arm, lead = pick(np.where(seen, sign * arm_effects(tally), -np.inf))
    equal = gain(tally, np.ones(seen.shape[-1])).infer(question)
    alone = shortfall(tally, arm, lead, seen.sum(-1, keepdims=True), sign, question)
    return Gains(Picked(equal.estimate, equal.ci_low, equal.ci_high), alone, arm)


def lead_in_errors(tally: Tally, winner: Ints, lead: Floats, se: Floats) -> Floats:
    """A lead in the arms' effects, in standard errors of a statistic that rises one for one with the winner's mean."""
    own = np.take_along_axis(ratio(steadied_variance(tally), tally.totals.n), winner, -1)
    step = ratio(0.25 * tally.binary, np.take_along_axis(tally.totals.n, winner, -1))  # counts tie; leads never do
    with np.errstate(invalid="ignore"):  # with no rival the lead is infinite, and with no data its error is 0
        in_errors = np.maximum(lead, step) * ratio(se, np.minimum(own, se**2))
    return np.nan_to_num(in_errors, nan=0, posinf=1e6)


def gain(tally: Tally, alternative: Floats, caution: float = 1.15) -> Normal:
    """The study's mean outcome less what `alternative` shares (broadcast to the cells) would have given.

    Wave-by-wave means make this unbiased; pooled arm means show a gain even when all arms are equal. The variance
    depends on the results too, and `caution` is the widening that restores coverage in benchmarks/coverage.py.
    """
    present = tally.cells.n > 0
    # Chance imbalance in the counts is not adapting, so the propensities stand for the study where they are known.
    actual = tally.assigned if tally.propensity is None else tally.size * np.nan_to_num(tally.propensity)
    actual, other = actual * present, alternative * present
    size = actual.sum(-1, keepdims=True) * (other.sum(-1, keepdims=True) > 0)
    gap = size * (ratio(actual, actual.sum(-1, keepdims=True)) - ratio(other, other.sum(-1, keepdims=True)))
    gap = ratio(gap, size.sum((-3, -2), keepdims=True))
    variance = (ratio(gap**2, tally.cells.n).sum((-3, -2)) * steadied_variance(tally)).sum(-1, keepdims=True)
    waves = (size.sum(-2) > 0).sum(-2).astype(float)
    return Normal((gap * tally.cells.mean).sum((-3, -2, -1))[..., None], caution * np.sqrt(variance), waves)


def shortfall(tally: Tally, winner: Ints, lead: Floats, rivals: Ints | int, sign: int, question: Question) -> Picked:
    """The study's mean outcome less that of the picked arm alone, allowing for the pick."""
    statistic = gain(tally, (np.arange(tally.cells.n.shape[-1]) == winner)[..., None, None, :] * 1.0, 1.3)
    se = statistic.at(lead)[1]
    # The statistic falls with the winner's mean, by the share of the units that were not in its arm.
    others = 1 - np.take_along_axis(ratio(tally.totals.n, tally.totals.n.sum(-1, keepdims=True)), winner, -1)
    return allow_for_pick(statistic, lead_in_errors(tally, winner, ratio(lead, others), se), rivals, -sign, question)
