"""Who is in a wave and who gets which arm. Only integers and keyed hashes decide; docs/draw.md is the specification."""

import numpy as np

from fieldwave.methods.capacity import Capacity
from fieldwave.methods.cells import Floats, Ints
from fieldwave.methods.keys import stream

TOTAL = 10**9  # a propensity of 1, as an integer weight


def to_weights(probabilities: Floats) -> Ints:
    """Integers that sum to 10^9 along the last axis. The largest takes the rounding, so floors and zeros survive."""
    weights = np.rint(probabilities * TOTAL).astype(np.int64)
    largest = np.arange(weights.shape[-1]) == weights.argmax(-1)[..., None]
    return np.asarray(weights + largest * (TOTAL - weights.sum(-1, keepdims=True)))


def fixed_counts(weights: Ints, size: Ints | int, offset: Ints) -> Ints:
    """Systematic rounding: each count is within 1 of size × p, and equals it on average over offsets below 10^9."""
    reached = -((offset[..., None] - np.asarray(size)[..., None] * weights.cumsum(-1)) // TOTAL)
    return np.asarray(np.diff(reached, prepend=0))


def draw_members(key: bytes, pool: Ints, size: int) -> Ints:
    """A simple random sample of the unit numbers in `pool` (ascending), in ascending order."""
    if size >= len(pool):
        return pool
    rank = stream(key, "members", int(pool[-1]) + 1)[pool]
    near = np.flatnonzero(rank <= np.partition(rank, size - 1)[size - 1])
    return pool[np.sort(near[np.argsort(rank[near], kind="stable")[:size]])]


def draw_arms(
    key: bytes, members: Ints, profile: Ints, weights: Ints, *, fixed: bool = True, capacity: Capacity | None = None
) -> Ints:
    """Each member's arm. `members` ascend; those of one `profile` share a row of `weights` (profile, arm)."""
    rank = stream(key, "arms", int(members[-1]) + 1)[members]
    profiles, arms = weights.shape
    sizes = np.bincount(profile, minlength=profiles)
    if not fixed:
        edges = (weights.cumsum(1) + TOTAL * np.arange(profiles)[:, None]).ravel()
        return np.asarray(
            np.searchsorted(edges, (rank % TOTAL).astype(np.int64) + TOTAL * profile, side="right") % arms
        )
    if capacity:
        from fieldwave.methods.rounding import counts_within  # numba is slow to import

        counts = counts_within(key, sizes[:, None] * weights, capacity)
    else:
        counts = fixed_counts(weights, sizes, (stream(key, "offsets", profiles) % TOTAL).astype(np.int64))
    arm = np.empty(len(members), np.int64)
    arm[np.lexsort((rank, profile))] = np.repeat(np.tile(np.arange(arms), profiles), counts.ravel())
    return arm
