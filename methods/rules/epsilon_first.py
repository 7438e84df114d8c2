"""Equal shares until a fraction ε of the planned units is used, then the leader."""

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, normalised, to_the_best

VERSION = 1
STARVES = True


class Parameters(Settings):
    epsilon: float = Field(0.5, gt=0, le=1)


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    if situation.progress < parameters.epsilon:
        return normalised(np.ones_like(situation.posterior.mean))
    return to_the_best(situation.posterior)
