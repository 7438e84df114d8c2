"""A policy's value, or its lead over another, by adaptively weighted AIPW (Zhan, Hadad, Hirshberg and Athey 2021).

A `contrast` (row, arm) is the policy's probabilities, less its rival's if it has one. Memory is rows × waves.
"""

from collections.abc import Iterable

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal


def difficulty(contrast: Floats, propensities: Floats) -> Floats:
    """Σ contrast² / e for each row, to which its score's variance is proportional."""
    return np.asarray(np.einsum("ik,ik->i", contrast, contrast / np.maximum(propensities, 1e-12)))


def wave_weights(wave: Ints, hardness: Floats | None) -> Floats:
    """Non-contextual weights for each row, from its wave's mean difficulty; equal if that is unknown."""
    if hardness is None or not hardness.any():
        return np.ones(len(wave))
    mean = ratio(np.bincount(wave, hardness), np.bincount(wave))
    return np.asarray(np.where(mean > 0, mean, hardness.mean())[wave] ** -0.5)


def _estimate(estimate: Floats | float, terms: Floats, wave: Ints) -> Normal:
    return Normal(
        np.atleast_1d(estimate),
        np.atleast_1d(np.linalg.norm(terms, axis=0)),
        np.full(np.size(estimate), float(len(np.unique(wave)))),
    )


def weighted_value(score: Floats, wave: Ints, weight: Floats) -> Normal:
    """`score` is (row,), or (row, estimate)."""
    share = (weight / weight.sum()).reshape(-1, *[1] * (score.ndim - 1))
    estimate = (share * score).sum(0)
    return _estimate(estimate, share * (score - estimate), wave)


def contextual_value(score: Floats, wave: Ints, hardness: Iterable[Floats]) -> Normal:
    """`hardness` yields, for each wave in turn, every row's difficulty under that wave's rule.

    A row is weighted against what the other waves' rules would have done for someone like it.
    """
    weight = np.array([np.where(each > 0, each, 1) ** -0.5 for each in hardness])  # (wave, row)
    weight /= np.bincount(wave, minlength=len(weight)) @ weight
    terms = weight[wave, np.arange(len(wave))] * score
    return _estimate(terms.sum(), terms - (weight @ terms)[wave], wave)


def prioritising(effect: Floats, priority: Floats, wave: Ints, weight: Floats, budgets: Floats) -> dict[str, Normal]:
    """What treating only the highest priorities gains (Yadlowsky, Fleming, Shah, Brunskill and Wager 2025).

    `effect` is each row's score for being treated. Qini is the mean gain within each budget; TOC is how far the
    treated exceed the average effect; `rate` is the area under TOC, plain and weighted by the budget.
    """
    order = np.lexsort((np.arange(len(wave)) * 0.6180339887 % 1, -priority))
    rank = np.empty(len(wave))
    rank[order] = (weight[order].cumsum() - weight[order] / 2) / weight.sum()
    treated = rank[:, None] <= budgets
    centred = (effect - np.average(effect, weights=weight))[:, None]
    return {
        "qini": weighted_value(treated * effect[:, None], wave, weight),
        "toc": weighted_value((treated / budgets - 1) * centred, wave, weight),
        "rate": weighted_value(np.column_stack([-np.log(rank) - 1, 0.5 - rank]) * centred, wave, weight),
    }


def gain_scores(vectors: Floats, profile: Ints, arm: Ints, outcome: Floats, floor: float) -> Floats:
    """One wave's scores for the policy that was deployed, less a slot drawn uniformly from the unit's own.

    The logged propensities (profile, arm) are that policy mixed with `floor` on every open slot, so they give it back.
    Missing outcomes are taken as missing at random among the units that followed the policy, and among the others.
    """
    usable = (vectors > 0).sum(1)[profile]
    propensity = vectors[profile, arm]
    contrast = ratio(propensity - floor, 1 - floor * usable) - 1 / usable
    known, followed = ~np.isnan(outcome), (contrast > 0) * 1
    if np.bincount(followed, known, 2).min() < 2:
        return np.empty(0)  # nothing to compare
    units_represented = ratio(np.bincount(followed), np.bincount(followed, known))[followed]
    # Centred on the explorers' level, since their weights are the large ones.
    weight = known * (contrast / propensity) ** 2
    level = ratio(weight @ np.nan_to_num(outcome), weight.sum())
    return np.asarray(contrast / propensity * units_represented * np.nan_to_num(outcome - level))
