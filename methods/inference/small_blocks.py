"""Blocks in which an arm has a single outcome, as in matched pairs. Only their differences show their variance."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference.arm_cells import BLOCKS, ArmCells
from fieldwave.methods.inference.means import Means, Side

DISCORDANT = 4  # blocks' worth of events that steady a binary outcome's variance between blocks


class SmallBlocks(NamedTuple):
    factor: Floats  # on the variance of a contrast, (..., estimate)
    freedom: Floats | None
    by_block: Floats  # the factor on each block's part of it


def small_blocks(own: ArmCells, other: ArmCells, weight: Floats, arm: Side, base: Side) -> SmallBlocks | None:
    """How far such blocks' differences vary from what the sides say; None if there are none.

    The sides count for as much as larger cells have told about them, unless the blocks clearly contradict them. With
    pairs alone this is the paired t test.
    """
    tally = own.tally
    n = tally.cells.n
    small = (own.share > 0) & (np.minimum(n[..., own.arms], n[..., other.arms]) == 1)
    if not small.any():
        return None
    modelled = _modelled(own, weight, arm) + _modelled(other, weight, base)
    whole, of_small = modelled.sum(BLOCKS), (modelled * small).sum(BLOCKS)
    part = weight[..., None, :] * own.share * small
    deviation = tally.mean[..., own.arms] - tally.mean[..., other.arms] - (arm.mean - base.mean)[..., None, None, :]
    observed = tally.beyond_rounding(((part * deviation) ** 2).sum(BLOCKS))
    expected = of_small - 2 * (modelled * part).sum(BLOCKS) + (part**2).sum(BLOCKS) * whole
    steadying = DISCORDANT * tally.binary * ratio((part**4).sum(BLOCKS), (part**2).sum(BLOCKS))

    between = ratio(of_small**2, (modelled**2 * small).sum(BLOCKS)) * ratio(expected, of_small)
    between = np.where(between > 1e-6, between, 0)
    inside = np.minimum(tally.freedom[..., own.arms], tally.freedom[..., other.arms])
    surplus = ratio(observed + steadying, expected + steadying, 1.0) - 1
    beyond_chance = surplus**2 * between > 9 * (tally.kurtosis - 1)
    trust = np.where(beyond_chance, 1.0, ratio(between, between + np.minimum(inside, tally.faith)))
    correction = 1 + trust * surplus
    corrected = whole + of_small * (correction - 1)

    freedom = Means(arm, base, np.ones(whole.shape), binary=tally.binary).freedom
    if freedom is not None:
        from_blocks = ratio(of_small * correction * trust, corrected)
        freedom = np.maximum(ratio(1, ratio(from_blocks**2, between) + (1 - from_blocks) ** 2 / freedom, 1.0), 1)
    return SmallBlocks(ratio(corrected, whole, 1.0), freedom, np.where(small, correction[..., None, None, :], 1.0))


def _modelled(cells: ArmCells, weight: Floats, side: Side) -> Floats:
    """The side's variance at its observed mean, shared among its blocks."""
    parts = weight[..., None, :] ** 2 * cells.spreads(weight)
    variance = side.raw * (1 - side.raw) if cells.tally.binary else side.steadied_variance(binary=False)
    return parts * ratio(side.spread * variance, parts.sum(BLOCKS))[..., None, None, :]
