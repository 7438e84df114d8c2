"""The compiled inner loops of the policy tree search. A leaf is allowed if it is empty or holds `min_leaf` rows."""

import numpy as np
from numba import njit

from fieldwave.methods.arrays import Floats, Ints

compiled = njit(cache=True, nogil=True)


@compiled
def stumps(order: Ints, ends: Ints, scores: Floats, right: Ints, min_leaf: int) -> tuple[Floats, Floats, Ints]:
    """The best single split of each of two sides of the rows: its value, its value if leaves could be any size, and
    its feature and position. `order` sorts the rows by each feature; `ends` marks the last row of each level.
    """
    rows, arms = scores.shape
    total, size = np.zeros((2, arms)), np.zeros(2, np.int64)
    for row in range(rows):
        size[right[row]] += 1
        for k in range(arms):
            total[right[row], k] += scores[row, k]
    free = np.array([total[0].max(), total[1].max()])
    best = np.where((size == 0) | (size >= min_leaf), free, -np.inf)
    where = np.full((2, 2), -1)
    below = np.empty((2, arms))
    count = np.empty(2, np.int64)
    seen = np.empty(2, np.int64)
    for feature in range(len(order)):
        below[:], count[:], seen[:] = 0, 0, 0
        for place in range(rows):
            row = order[feature, place]
            side = right[row]
            count[side] += 1
            for k in range(arms):
                below[side, k] += scores[row, k]
            for side in range(2 * ends[feature, place]):
                if count[side] != seen[side]:
                    seen[side], low, high = count[side], -np.inf, -np.inf
                    for k in range(arms):
                        low = max(low, below[side, k])
                        high = max(high, total[side, k] - below[side, k])
                    free[side] = max(free[side], low + high)
                    if low + high > best[side] and min(count[side], size[side] - count[side]) >= min_leaf:
                        best[side] = low + high
                        where[side, 0] = feature
                        where[side, 1] = place
    return best, free, where


@compiled
def add_rows(histogram: Floats, levels: Ints, scores: Floats, rows: Ints) -> None:
    """Add rows' scores to the cell of every pair of their levels. Levels are numbered across all features."""
    flat = histogram.reshape(-1)
    count = np.uint64(len(histogram))
    width = np.uint64(scores.shape[1])
    for row in rows:
        own, score = levels[row], scores[row]
        for first in range(len(own)):
            line = np.uint64(own[first]) * count
            for second in range(first, len(own)):
                cell = (line + np.uint64(own[second])) * width
                for k in range(width):
                    flat[cell + np.uint64(k)] += score[k]


@compiled
def two_levels(histogram: Floats, starts: Ints, min_leaf: int) -> tuple[float, int]:
    """The best tree of depth 2: its value and its root's level. With `min_leaf` above 1 the last score counts rows."""
    width = histogram.shape[2]
    most = (starts[1:] - starts[:-1]).max()
    arms = width - (min_leaf > 1)
    sides = np.full((len(histogram), 2), -np.inf)
    sums = np.zeros((most + 1, most + 1, width))
    for first in range(len(starts) - 1):
        for second in range(first, len(starts) - 1):
            top, left = starts[first], starts[second]
            rows = starts[first + 1] - top
            columns = starts[second + 1] - left
            for a in range(rows):
                for b in range(columns):
                    for k in range(width):
                        sums[a + 1, b + 1, k] = (
                            histogram[top + a, left + b, k] + sums[a, b + 1, k] + sums[a + 1, b, k] - sums[a, b, k]
                        )
            for a in range(rows):
                for b in range(columns):
                    both = only_a = only_b = neither = -np.inf
                    for k in range(arms):
                        inner = sums[a + 1, b + 1, k]
                        across = sums[a + 1, columns, k]
                        down = sums[rows, b + 1, k]
                        both = max(both, inner)
                        only_a = max(only_a, across - inner)
                        only_b = max(only_b, down - inner)
                        neither = max(neither, sums[rows, columns, k] - across - down + inner)
                    if min_leaf > 1:
                        inner = sums[a + 1, b + 1, arms]
                        across = sums[a + 1, columns, arms]
                        down = sums[rows, b + 1, arms]
                        both = -np.inf if 0 < inner < min_leaf else both
                        only_a = -np.inf if 0 < across - inner < min_leaf else only_a
                        only_b = -np.inf if 0 < down - inner < min_leaf else only_b
                        neither = (
                            -np.inf if 0 < sums[rows, columns, arms] - across - down + inner < min_leaf else neither
                        )
                    sides[top + a, 0] = max(sides[top + a, 0], both + only_a)
                    sides[top + a, 1] = max(sides[top + a, 1], only_b + neither)
                    sides[left + b, 0] = max(sides[left + b, 0], both + only_b)
                    sides[left + b, 1] = max(sides[left + b, 1], only_a + neither)
    root = int(np.argmax(sides[:, 0] + sides[:, 1]))
    return sides[root, 0] + sides[root, 1], root
