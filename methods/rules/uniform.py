"""Equal or fixed shares: a plain randomized trial."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, normalised

VERSION = 1


class Parameters(Settings):
    shares: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    if parameters.shares and (absent := set(situation.arms) - set(parameters.shares)):
        raise ValueError(f"shares must name every arm, and lacks '{min(absent)}'")
    shares = normalised(np.array([parameters.shares.get(arm, 1.0) for arm in situation.arms]))
    return np.broadcast_to(shares, situation.posterior.mean.shape)
