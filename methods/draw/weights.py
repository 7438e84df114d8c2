"""Propensities as whole numbers, so that no floating-point sum decides an assignment."""

import numpy as np

from fieldwave.methods.arrays import Floats, Ints

TOTAL = 10**9  # a propensity of 1, as an integer weight


def to_weights(probabilities: Floats) -> Ints:
    """Integers that sum to 10^9 along the last axis. The largest takes the rounding, so floors and zeros survive."""
    weights = np.rint(probabilities * TOTAL).astype(np.int64)
    shortfall = TOTAL - weights.sum(-1, keepdims=True)
    is_largest = np.arange(weights.shape[-1]) == weights.argmax(-1)[..., None]
    return np.asarray(weights + is_largest * shortfall)
