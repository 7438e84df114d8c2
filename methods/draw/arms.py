"""Who is in a wave and who gets which arm. Only integers and keyed hashes decide; docs/draw.md is the specification.

A weight is a propensity in whole billionths. A profile is a set of units that share their weights, such as a stratum.
A unit's rank is its keyed hash, so sorting by rank shuffles the units.
"""

import numpy as np

from fieldwave.methods.arrays import Ints
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import Words, stream
from fieldwave.methods.draw.weights import TOTAL


def fixed_counts(weights: Ints, size: Ints | int, offset: Ints) -> Ints:
    """How many of `size` units each arm gets, by systematic rounding.

    Each count is within 1 of size × propensity, and equals it on average over all offsets from 0 to 10^9 − 1.
    """
    expected_so_far = np.asarray(size)[..., None] * weights.cumsum(-1)
    count_so_far = -((offset[..., None] - expected_so_far) // TOTAL)  # division that rounds up
    return np.asarray(np.diff(count_so_far, prepend=0))


def sample_members(key: bytes, pool: Ints, size: int) -> Ints:
    """A simple random sample of the unit numbers in `pool` (ascending), in ascending order."""
    if size >= len(pool):
        return pool
    rank = _ranks(key, "members", pool)
    cutoff = np.partition(rank, size - 1)[size - 1]
    candidates = np.flatnonzero(rank <= cutoff)  # more than `size` only if ranks are tied
    lowest_first = np.argsort(rank[candidates], kind="stable")
    chosen = candidates[lowest_first[:size]]
    return pool[np.sort(chosen)]


def draw_arms(
    key: bytes, members: Ints, profile: Ints, weights: Ints, *, fixed: bool = True, capacity: Capacity | None = None
) -> Ints:
    """Each member's arm.

    Args:
        key: The wave's key.
        members: Unit numbers, ascending.
        profile: For each member, their row of `weights`.
        weights: (profile, arm); each row sums to 10^9.
        fixed: Whether each profile's counts are held within 1 of their expectation. If not, members are drawn
            independently.
        capacity: Limits that the fixed counts must keep.
    """
    rank = _ranks(key, "arms", members)
    if not fixed:
        return _independent_arms(rank, profile, weights)
    profiles, arms = weights.shape
    sizes = np.bincount(profile, minlength=profiles)
    counts = _counts(key, sizes, weights, capacity)
    arm_of_cell = np.tile(np.arange(arms), profiles)
    by_profile_then_rank = np.lexsort((rank, profile))
    arm = np.empty(len(members), np.int64)
    arm[by_profile_then_rank] = np.repeat(arm_of_cell, counts.ravel())
    return arm


def _ranks(key: bytes, label: str, units: Ints) -> Words:
    """A unit's rank depends on its own number, and not on who else is among `units` (ascending)."""
    last_unit = int(units[-1])
    return stream(key, label, last_unit + 1)[units]


def _below_total(words: Words) -> Ints:
    return (words % TOTAL).astype(np.int64)


def _independent_arms(rank: Words, profile: Ints, weights: Ints) -> Ints:
    """All profiles' weights are laid end to end on one line, and each member lands on a point of their own stretch."""
    profiles, arms = weights.shape
    starts = TOTAL * np.arange(profiles)
    edges = weights.cumsum(1) + starts[:, None]
    point = _below_total(rank) + TOTAL * profile
    cell = np.searchsorted(edges.ravel(), point, side="right")
    return np.asarray(cell % arms)


def _counts(key: bytes, sizes: Ints, weights: Ints, capacity: Capacity | None) -> Ints:
    """How many members of each profile get each arm."""
    if capacity:
        from fieldwave.methods.draw.rounding import counts_within  # numba is slow to import

        return counts_within(key, sizes[:, None] * weights, capacity)
    offsets = _below_total(stream(key, "offsets", len(sizes)))
    return fixed_counts(weights, sizes, offsets)
