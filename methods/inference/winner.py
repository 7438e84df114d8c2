"""How the arms stand, and intervals that allow for picking the best of them."""

from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons
from fieldwave.methods.inference.statistic import Normal, Question, find_root
from fieldwave.methods.inference.tally import Tally

SHRINKAGE = 10  # units at the arms' average that are added to every arm, so that a lucky handful cannot win
LEADERS_SHARE = 0.7  # of the error, for the test of the leading arm; set by simulation
REACH = 0.5  # standard errors by which the winner's interval at least goes past what was measured


class Standing(NamedTuple):
    """What the best arm is picked by, (..., arm): each arm's effect, and the variance that is the arm's own."""

    effect: Floats
    variance: Floats


class Picked(NamedTuple):
    estimate: Floats
    ci_low: Floats
    ci_high: Floats


def standing(tally: Tally) -> Standing:
    """From a regression with an effect for each wave and stratum, so that drift picks no winner."""
    cells = Cells(tally.cells.n, tally.mean, tally.cells.m2)
    *replicates, _, _, arms = cells.n.shape
    if (cells.n > 0).sum(-1).max() < 2:  # no wave compares two arms
        cells = tally.totals
    effect, variance = Comparisons.of(cells.reshaped(*replicates, -1, arms)).effects(SHRINKAGE)
    if tally.unexplained is not None:
        n = tally.cells.n.sum(-2)
        variance = variance * ratio((n * tally.unexplained).sum(-2), n.sum(-2), 1.0)
    return Standing(effect, variance * tally.repetition)


def lead_in_errors(lead: Floats, own_variance: Floats, se: Floats) -> Floats:
    """A lead over the runner-up, in standard errors of a statistic that rises one for one with the winner's mean."""
    per_unit = ratio(se, np.minimum(own_variance, se**2))
    return np.where(np.isfinite(lead), np.nan_to_num(lead, posinf=0) * per_unit, 1e6)


def given_the_pick(p: Floats, lead: Floats) -> Floats:
    """The two-sided p-value of a favourable statistic, among those studies in which the arm would still have won.

    It is raised, since Holm's test of the other arms can err too.
    """
    z = -special.ndtri(p / 2)
    return np.minimum(ratio(p / LEADERS_SHARE, special.ndtr(np.maximum(lead, 0) - z), 1.0), 1)


def allow_for_pick(statistic: Normal, lead: Floats, rivals: Ints | int, sign: int, question: Question) -> Picked:
    """The estimate and interval of the best of `rivals` arms, after Andrews, Kitagawa and McCloskey (2024).

    The winner would have lost had its statistic been `lead` standard errors worse. So the statistic is a normal that
    is cut off there, and at a simultaneous bound that fails with probability α/10. The interval always reaches past
    what was measured, and the error that this saves is spent on its other end. A study that stopped on its data gets
    the simultaneous confidence sequence instead. `sign` is −1 where lower is better.
    """
    alpha = 1 - question.level
    bound = np.broadcast_to(-special.ndtri(alpha / 10 / rivals), lead.shape)
    plain = np.full(lead.shape, special.ndtri(1 - alpha / 2))
    reach = np.minimum(REACH, plain)

    def excess(z: Floats) -> Floats:
        """How far the chance of a luckier statistic is above its target: for the median, and for the two limits."""
        cut = special.ndtr(z - np.maximum(lead, 1e-6))
        mass = special.ndtr(bound) - cut
        unlucky = np.clip(ratio(special.ndtr(-reach) - cut[1], mass[1]), 0, alpha / 2)
        targets = np.broadcast_arrays(0.5, alpha - unlucky, 1 - alpha / 2)
        return np.asarray(ratio(special.ndtr(bound) - special.ndtr(z), mass) - np.stack(targets))

    z = find_root(excess, np.stack([0 * plain, plain, -plain]), np.stack([bound, bound, -reach]))
    z[0] = np.minimum(z[0], special.ndtri(0.5 ** (1 / rivals)))  # no more than the median luck of the best of equals
    sequence = statistic.critical(1 - alpha / rivals, anytime=True)
    z[1:] = np.where(question.anytime, np.stack([sequence, -sequence]), z[1:])
    z[0] = np.minimum(z[0], z[1])
    estimate, first, second = statistic.solve(statistic.quantile(sign * z))
    known = statistic.se > 0
    low, high = (np.where(known, end, np.nan) for end in (np.minimum(first, second), np.maximum(first, second)))
    return Picked(np.where(known, estimate, statistic.estimate), low, high)
