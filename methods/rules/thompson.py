"""Each arm's probability of being best (Thompson 1933), optionally tempered."""

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, normalised

VERSION = 1
STARVES = True
RESOLUTION = 1e-9  # smaller probabilities of being best are quadrature noise, and count as this


class Parameters(Settings):
    temper: float = Field(1, gt=0, le=1)


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    return normalised(np.maximum(situation.posterior.prob_best(), RESOLUTION) ** parameters.temper)
