"""The control gets as much as the leading treatment (after Offer-Westort, Coppock and Green 2021)."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, exploration, normalised, thompson

VERSION = 1


class Parameters(thompson.Parameters):
    among: Literal["exploration", "thompson"] | None = None


def probabilities(situation: Situation, parameters: Parameters) -> Floats:
    if situation.control is None:
        raise ValueError("control_augmented needs a control, and no control_share")
    control = situation.arms.index(situation.control)
    treatments = [index for index in range(len(situation.arms)) if index != control]
    among = parameters.among or ("exploration" if len(treatments) > 2 else "thompson")  # p(1 − p) cannot rank two
    rule = exploration.probabilities if among == "exploration" else thompson.probabilities
    shares = rule(replace(situation, posterior=situation.posterior.take(treatments)), parameters)
    return normalised(np.insert(shares, control, shares.max(-1), axis=-1))
