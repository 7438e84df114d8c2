"""1 − ε to the leader, and ε spread equally over all arms. ε falls as wave^(−decay)."""

from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, to_the_best

VERSION = 1
STARVES = True


class Parameters(Settings):
    epsilon: float = Field(0.2, gt=0, le=1)
    decay: float = Field(0, ge=0, le=1)


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    epsilon: float = parameters.epsilon * situation.wave**-parameters.decay
    return (1 - epsilon) * to_the_best(situation.posterior) + epsilon / len(situation.arms)
