"""Equal shares among the arms not ruled out. The others stay at the floor, and return if their data improve."""

from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, normalised

VERSION = 1
STARVES = True


class Parameters(Settings):
    threshold: float = Field(0.05, gt=0, lt=1)


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    """An arm is out while its probability of being best is below `threshold` times the leader's."""
    best = situation.posterior.prob_best()
    return normalised(best >= parameters.threshold * best.max(-1, keepdims=True))
