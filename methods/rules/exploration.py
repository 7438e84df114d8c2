"""Exploration sampling: shares proportional to p(1 − p) (Kasy and Sautmann 2021)."""

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.rules import Situation, normalised, thompson

VERSION = 1
STARVES = True
Parameters = thompson.Parameters


def probabilities(situation: Situation, parameters: thompson.Parameters) -> Floats:
    """Once the leader is certain it gets one half, and the others share the rest equally."""
    p = thompson.probabilities(situation, parameters)
    arms = p.shape[-1]
    return normalised(p * (p @ (1 - np.eye(arms)))) if arms > 1 else p  # the others' sum stays exact near p = 1
