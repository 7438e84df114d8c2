"""The verdict on each arm, and a study's conclusion: the same for the report, the stopping rule and simulations."""

from typing import Any, NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.inference import winner
from fieldwave.methods.inference.means import Means
from fieldwave.methods.inference.statistic import Normal, Question, holm

BETTER, UNCLEAR, WORSE = 1, 0, -1


class Verdicts(NamedTuple):
    """Each has shape (..., arm)."""

    verdict: Ints
    p_adjusted: Floats
    shared_among: Floats  # the adjusted p-value over the plain one


def verdicts(
    contrasts: Normal, reference: int, sign: int, question: Question, p_leader: Floats | float = 1.0
) -> Verdicts:
    """An arm is better if its adjusted test puts it beyond the margin, and worse if it is short of that and of 0.

    `contrasts` has every arm against the reference. `sign` is −1 where a lower outcome is better. The adjusted p-value
    is Holm's, or `p_leader` where that is smaller.
    """
    alpha = 1 - question.level
    z, p = contrasts.test(question.margin, question.anytime)
    p = np.where(np.arange(p.shape[-1]) == reference, np.nan, p)
    adjusted = np.minimum(holm(p), p_leader)
    shared_among = np.maximum(ratio(adjusted, p, 1.0), 1)
    better = (adjusted < alpha) & (sign * z > 0)
    worse = (adjusted < alpha) & (sign * z < 0)
    if sign * question.margin > 0:  # to fall short of a hoped-for gain is not yet to be worse
        z, p = contrasts.test(0.0, question.anytime)
        worse &= (p * shared_among < alpha) & (sign * z < 0)
    return Verdicts(better * BETTER + worse * WORSE, adjusted, shared_among)


class Conclusion(NamedTuple):
    """The best arm other than the reference, or −1 if none can be compared. Each has shape (..., 1)."""

    arm: Ints
    verdict: Ints
    estimate: Floats  # this and the interval allow for the pick
    ci_low: Floats
    ci_high: Floats
    thin: Bools


def conclude(
    contrasts: Means, standing: winner.Standing, reference: int, sign: int, question: Question
) -> tuple[Conclusion, Verdicts]:
    """The conclusion, and every arm's verdict. Arms shown to be better come first, and then those that are not thin."""
    arms = np.arange(contrasts.waves.shape[-1])
    compared = (contrasts.waves > 0) & (arms != reference)
    tested = compared & (contrasts.se > 0)
    competing = _if_any(tested & ~contrasts.thin, _if_any(tested, compared))
    merit = sign * standing.effect

    def pick(among: Bools) -> tuple[Ints, Floats, Ints]:
        """The best of these arms, its lead over the other competing ones in standard errors, and how many compete."""
        arm = np.where(among, merit, -np.inf).argmax(-1)[..., None]
        others = competing & (arms != arm)
        lead = _at(merit, arm) - np.where(others, merit, -np.inf).max(-1, keepdims=True)
        in_errors = winner.lead_in_errors(lead, _at(standing.variance, arm), _at(contrasts.se, arm))
        return arm, in_errors, others.sum(-1, keepdims=True) + 1

    p_leader: Floats | float = 1.0
    if question.test_leader:
        leader, lead, _ = pick(competing)
        z, p = contrasts.test(question.margin, anytime=False)
        applies = (arms == leader) & (sign * z > 0) & ~np.asarray(question.anytime)
        p_leader = np.where(applies, winner.given_the_pick(p, lead), 1.0)
    found = verdicts(contrasts, reference, sign, question, p_leader)

    arm, lead, rivals = pick(_if_any(found.verdict == BETTER, competing))
    verdict = _at(found.verdict, arm)
    statistic = contrasts.taken(arm)
    asked = Question(question.level, question.margin, _at(question.anytime & compared, arm))
    picked = winner.allow_for_pick(statistic, lead, rivals, sign, asked)
    picked = _agreeing(picked, verdict, _at(found.shared_among, arm), statistic, sign, asked)
    return Conclusion(np.where(_at(compared, arm), arm, -1), verdict, *picked, statistic.thin), found


def _at(values: Any, arm: Ints) -> Any:
    return np.take_along_axis(values, arm, -1)


def _if_any(preferred: Bools, otherwise: Bools) -> Bools:
    return np.where(preferred.any(-1, keepdims=True), preferred, otherwise)


def _agreeing(
    picked: winner.Picked, verdict: Ints, shared_among: Floats, statistic: Normal, sign: int, question: Question
) -> winner.Picked:
    """A limit that would contradict the verdict gives way to the limit of the verdict's own test."""
    critical = statistic.quantile(statistic.critical(1 - (1 - question.level) / shared_among, question.anytime))
    tested_worst, tested_best = sign * statistic.solve(sign * np.stack([critical, -critical]))
    worst, best = np.sort([sign * picked.ci_low, sign * picked.ci_high], axis=0)
    margin = sign * question.margin
    worst = np.where((worst > margin) == (verdict == BETTER), worst, tested_worst)
    best = np.where((best < min(margin, 0)) == (verdict == WORSE), best, tested_best)
    low, high = np.where(statistic.se > 0, np.sort([sign * worst, sign * best], axis=0), np.nan)
    return winner.Picked(np.fmin(np.fmax(picked.estimate, low), high), low, high)
