"""Who is in a wave and who gets which arm. Only integers and keyed hashes decide; docs/draw.md is the specification."""

import numpy as np

from fieldwave.methods.arrays import Ints
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import stream
from fieldwave.methods.draw.weights import TOTAL


def fixed_counts(weights: Ints, size: Ints | int, offset: Ints) -> Ints:
    """Systematic rounding: each count is within 1 of size × p, and equals it on average over offsets below 10^9."""
    reached = -((offset[..., None] - np.asarray(size)[..., None] * weights.cumsum(-1)) // TOTAL)
    return np.asarray(np.diff(reached, prepend=0))


def sample_members(key: bytes, pool: Ints, size: int) -> Ints:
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
        from fieldwave.methods.draw.rounding import counts_within

        counts = counts_within(key, sizes[:, None] * weights, capacity)
    else:
        counts = fixed_counts(weights, sizes, (stream(key, "offsets", profiles) % TOTAL).astype(np.int64))
    arm = np.empty(len(members), np.int64)
    arm[np.lexsort((rank, profile))] = np.repeat(np.tile(np.arange(arms), profiles), counts.ravel())
    return arm
