"""Weights for the rows' scores that steady their variance (Zhan, Hadad, Hirshberg and Athey 2021).

A `contrast` (row, arm) is the policy's probabilities, less its rival's if it has one. Memory is rows × waves.
"""

from collections.abc import Iterable

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio


def difficulty(contrast: Floats, propensities: Floats) -> Floats:
    """Σ contrast² / e for each row, to which its score's variance is proportional."""
    return np.asarray(np.einsum("ik,ik->i", contrast, contrast / np.maximum(propensities, 1e-12)))


def wave_weights(wave: Ints, hardness: Floats | None) -> Floats:
    """Non-contextual weights for each row, from its wave's mean difficulty; equal if that is unknown."""
    if hardness is None or not hardness.any():
        return np.ones(len(wave))
    mean = ratio(np.bincount(wave, hardness), np.bincount(wave))
    return np.asarray(np.where(mean > 0, mean, hardness.mean())[wave] ** -0.5)


def wave_weight_errors(wave: Ints, hardness: Floats) -> Floats:
    """Each row's part in the relative error of its wave's weight, which rests on who happened to be in the wave."""
    mean = ratio(np.bincount(wave, hardness), np.bincount(wave))
    return np.asarray((1 - ratio(hardness, mean[wave], 1.0)) / 2)


def contextual_weights(wave: Ints, hardness: Iterable[Floats]) -> Floats:
    """`hardness` yields, for each wave in turn, every row's difficulty under that wave's rule.

    A row is weighted against what the other waves' rules would have done for someone like it.
    """
    weight = np.array([np.where(each > 0, each, 1) ** -0.5 for each in hardness])  # (wave, row)
    total = np.bincount(wave, minlength=len(weight)) @ weight
    return np.asarray(weight[wave, np.arange(len(wave))] / total)
