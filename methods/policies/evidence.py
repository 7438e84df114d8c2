"""From the rows' scores to an estimate and an interval that hold up under heavy weights and rare events."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal, Question

UNSEEN_EVENTS = 2  # for each of the two policies; without any event, this gives about the rule of three
OWN_CENTRE = 10  # the scores of a wave with so many outcomes vary around that wave's own mean
CHANCE_SHORTFALL = 3  # standard errors by which the weights may fall short of the units that they stand for
FEW_DEGREES = 10  # of freedom: with fewer, a handful of rows carry the estimate
UNBOUNDED = (-np.inf, np.inf)
COLUMNS = ("n", "estimate", "se", "ci_low", "ci_high", "p")


@dataclass(frozen=True)
class Evidence:
    """What each unit with an outcome says about a policy's value, or about its lead over a rival.

    Attributes:
        score: Its unbiased guess at the answer.
        pull: By how much its score moves with its outcome: above 0 if it stands in for units under the policy, below
            0 if under the rival, and 0 if its arm is of no use.
        stake: (row, 2), what the pulls of the policy's side and of the rival's are on average, for a unit like it.
        response: Its weight for unequal response among its wave's arms.
    """

    score: Floats
    pull: Floats
    stake: Floats
    response: Floats
    outcome: Floats
    wave: Ints

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})

    def times(self, factor: Floats) -> Self:
        """With each row's part multiplied. Rows keep their side."""
        size = np.abs(factor)
        return replace(self, score=self.score * factor, pull=self.pull * size, stake=self.stake * size[:, None])


class Measured(NamedTuple):
    """An estimate from `n` outcomes, of something that lies within `bounds`."""

    statistic: Normal
    n: int
    bounds: tuple[float, float] = UNBOUNDED

    @classmethod
    def nothing(cls) -> "Measured":
        return cls(Normal(np.zeros(1), np.zeros(1), np.zeros(1)), 0)

    @property
    def fragile(self) -> bool:
        """Whether a handful of rows carry the estimate."""
        freedom = self.statistic.freedom
        return freedom is not None and freedom.item() < FEW_DEGREES

    def row(self, question: Question) -> dict[str, Any]:
        """The COLUMNS of a table."""
        found = self.statistic.infer(question)
        low, high = np.clip([found.ci_low.item(), found.ci_high.item()], *self.bounds).tolist()
        cells = (self.n, found.estimate.item(), found.se.item(), low, high, found.p.item())
        return dict(zip(COLUMNS, cells, strict=True))


def stakes(contrast: Floats) -> Floats:
    """(row, 2): the probability that the contrast gives to the policy's arms, and that it takes from the rival's."""
    return np.column_stack([np.maximum(contrast, 0).sum(1), np.maximum(-contrast, 0).sum(1)])


def measure(
    evidence: Evidence, weight: Floats, weight_error: Floats | float = 0, *, binary: bool, bounds: tuple[float, float]
) -> Measured:
    """The weighted mean of the scores, as a t statistic.

    Args:
        evidence: The rows.
        weight: Of each row, apart from its weight for response.
        weight_error: Each row's part in the relative error of its wave's weight, if that was estimated.
        binary: Whether the outcome is.
        bounds: The mean's possible values, if the outcome is binary.
    """
    if not binary:
        bounds = UNBOUNDED
    total = weight @ evidence.response
    share = weight * evidence.response / total
    estimate = share @ evidence.score
    errors = _errors(weight * (evidence.score - estimate) / total, weight_error, evidence)
    influence = share * evidence.pull
    seen = float(errors @ errors)
    variance = seen + _unseen_variance(evidence, share, binary=binary)
    if not binary and np.ptp(evidence.outcome) == 0:
        variance = 0.0  # any spread of the scores is the model's, and says nothing of the outcome's
    waves = np.full(1, float(len(np.unique(evidence.wave))))
    freedom = None
    if variance > 0:
        # Satterthwaite's degrees of freedom: 1 if one row makes all of the variance, and n for n normal scores.
        degrees = float(ratio(3 * _effective_count(errors**2) - 2, (seen / variance) ** 2, np.inf))
        if not binary:  # a heavy row may have a small error by luck
            degrees = min(degrees, _effective_count(influence**2))
        freedom = np.full(1, np.clip(degrees, 1, 1e9))
    statistic = Normal(np.full(1, np.clip(estimate, *bounds)), np.full(1, np.sqrt(variance)), waves, freedom)
    return Measured(statistic, len(share), bounds)


def _errors(terms: Floats, weight_error: Floats | float, evidence: Evidence) -> Floats:
    """Each row's part in the error. That waves differ in level matters only if their weights are in doubt."""
    wave, response = evidence.wave, evidence.response
    count = np.bincount(wave)
    large = count >= OWN_CENTRE
    centre = large * ratio(np.bincount(wave, response * terms), np.bincount(wave, response))
    correction = np.sqrt(ratio(count, count - large))
    within_wave = response * (terms - centre[wave])
    return np.asarray((within_wave + weight_error * centre[wave]) * correction[wave])


def _effective_count(sizes: Floats) -> float:
    """How many equal parts would be as concentrated as these."""
    shares = ratio(sizes, sizes.sum())
    return float(ratio(1, shares @ shares))


def _unseen_variance(evidence: Evidence, share: Floats, *, binary: bool) -> float:
    """What the scores cannot show: events that happened not to occur, and units that nobody stands in for.

    The second arises where an arm was so unlikely for some units that none of them got it.
    """
    spread = 0.25 if binary else evidence.outcome.var()
    variance = 0.0
    for sign, needed in zip((1, -1), share @ evidence.stake, strict=True):
        influence = np.maximum(sign * share * evidence.pull, 0)
        squares = influence @ influence
        unrepresented = max(needed - influence.sum() - CHANCE_SHORTFALL * np.sqrt(squares), 0)
        variance += spread * unrepresented**2
        if binary:
            one_event = float(ratio(squares, influence.sum() + UNSEEN_EVENTS * ratio(squares, needed)))
            variance += UNSEEN_EVENTS * one_event**2
    return float(variance)
