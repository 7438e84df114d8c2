"""Exact policy trees of depth 1 to 3: the splits and arms that maximise the sum of the rows' scores."""

import heapq
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, Ints

BUDGET = 2e10  # inner-loop steps: about ten seconds
HISTOGRAM_CELLS = 2e7


@dataclass(frozen=True)
class Node:
    """A leaf has an arm. Otherwise rows whose feature is at most the threshold, or missing, go left."""

    arm: int = -1
    feature: int = -1
    threshold: float = 0.0
    left: "Node | None" = None
    right: "Node | None" = None

    def predict(self, x: NDArray[Any]) -> Ints:
        if self.left is None or self.right is None:
            return np.full(len(x), self.arm)
        return np.where(x[:, self.feature] > self.threshold, self.right.predict(x), self.left.predict(x))


class TooLarge(Exception):
    pass


def fit_tree(x: NDArray[Any], scores: Floats, depth: int, min_leaf: int = 1) -> tuple[Node, int | None]:
    """The best tree for covariates (row, feature) and scores (row, arm), and the number of bins if it had to bin."""
    scores, rows, (features, arms) = np.array(scores, float, order="C"), len(x), (x.shape[1], scores.shape[1])
    if rows * features**depth * arms / 2 > 10 * BUDGET:
        raise InputError(
            f"A tree of depth {depth} over {rows:,} rows and {features} covariates is too large to search.",
            "Use fewer covariates or less depth.",
        )
    try:
        return _grow(*_ranked(x, rows), scores, depth, min_leaf), None
    except TooLarge:
        room = (BUDGET / (5 * arms)) ** (1 / 3) if depth == 3 else np.sqrt(HISTOGRAM_CELLS / arms)
        if (bins := int(room // features)) < 2:
            raise InputError(
                f"{features} covariates and {arms} arms are too many for a tree of depth {depth}."
            ) from None
        return _grow(*_ranked(x, bins), scores, depth, min_leaf), bins


def _ranked(x: NDArray[Any], bins: int) -> tuple[Ints, list[Floats]]:
    """Each value's level (row, feature), and each level's highest value. Missing values are the lowest level."""
    codes, tops = np.empty(x.shape[::-1], np.int64), []
    for feature, column in enumerate(np.ascontiguousarray(x.T)):
        column = np.where(np.isnan(column), -np.inf, column) if column.dtype.kind == "f" else column
        if (
            abs(float(column.min())) + abs(float(column.max())) < 1000
            and ((whole := column.astype(np.int64)) == column).all()
        ):
            present = np.bincount(whole - whole.min()) > 0  # small whole numbers need no sorting
            top = np.flatnonzero(present) + whole.min()
            codes[feature] = (present.cumsum() - 1)[whole - whole.min()]
        else:
            top, codes[feature] = np.unique(column, return_inverse=True)
        if len(top) > bins:
            top = np.unique(np.quantile(column, np.arange(1, bins + 1) / bins, method="inverted_cdf"))
            codes[feature] = np.searchsorted(top, column)
        tops.append(top.astype(float))
    return np.ascontiguousarray(codes.T), tops


def _grow(codes: Ints, tops: list[Floats], scores: Floats, depth: int, min_leaf: int) -> Node:
    leaf = Node(int(scores.sum(0).argmax()))
    if depth == 0 or len(codes) < 2 * min_leaf or not codes.size:
        return leaf
    feature, level = _root(codes, np.array([len(top) for top in tops]), scores, depth, min_leaf)
    low = codes[:, feature] <= level
    if low.all() or not low.any():  # the best tree has no use for this level of depth
        return _grow(codes, tops, scores, depth - 1, min_leaf)
    left, right = (
        _grow(codes.compress(side, 0), tops, scores.compress(side, 0), depth - 1, min_leaf) for side in (low, ~low)
    )
    return left if left == right else Node(-1, feature, float(tops[feature][level]), left, right)


def _root(codes: Ints, counts: Ints, scores: Floats, depth: int, min_leaf: int) -> tuple[int, int]:
    """The feature and level of the first split of a best tree; level −1 for none."""
    rows = len(codes)
    arms = scores.shape[1]
    levels = int(counts.sum())
    if depth == 1:
        return _stump(codes, counts, scores, min_leaf)
    if depth == 3 and levels**3 * 5 * arms > BUDGET:
        raise TooLarge
    if depth == 3 or (levels**2 * arms <= HISTOGRAM_CELLS and levels**2 < 20 * rows * len(counts) ** 2):
        return _by_histograms(codes, counts, scores, depth, min_leaf)
    return _by_bisection(codes, counts, scores, min_leaf)


def _sorted(codes: Ints, counts: Ints) -> tuple[Ints, Ints, Ints]:
    """For each feature: the rows in its order, their levels, and 1 where a level ends."""
    columns = np.ascontiguousarray(codes.T, np.uint16 if counts.max() < 2**16 else np.int64)
    order = np.argsort(columns, kind="stable")
    levels = np.take_along_axis(columns, order, 1).astype(np.int64)
    return order, levels, (np.diff(levels, append=-1) != 0).astype(np.int64)


def _stump(codes: Ints, counts: Ints, scores: Floats, min_leaf: int) -> tuple[int, int]:
    from fieldwave.methods.policies import kernels

    order, levels, ends = _sorted(codes, counts)
    feature, place = kernels.stumps(order, ends, scores, np.zeros(len(codes), np.int64), min_leaf)[2][0]
    return (int(feature), int(levels[feature, place])) if feature >= 0 else (0, -1)


def _by_histograms(codes: Ints, counts: Ints, scores: Floats, depth: int, min_leaf: int) -> tuple[int, int]:
    """Sums of scores by pairs of levels hold all that a tree of depth 2 needs. Depth 3 sweeps them over each root."""
    from fieldwave.methods.policies import kernels

    starts = np.append(0, counts.cumsum())
    levels = codes + starts[:-1]
    scores = np.column_stack([scores, np.ones(len(scores))]) if min_leaf > 1 else scores
    whole = np.zeros((starts[-1], starts[-1], scores.shape[1]))
    kernels.add_rows(whole, levels, scores, np.arange(len(codes)))
    best, root = kernels.two_levels(whole, starts, min_leaf)
    feature = int(np.searchsorted(starts, root, "right")) - 1
    if depth == 2:
        return feature, int(root - starts[feature])
    split = 0, -1
    for feature, count in enumerate(counts):
        left = np.zeros_like(whole)
        for level in range(count - 1):
            if len(rows := np.flatnonzero(codes[:, feature] == level)):
                kernels.add_rows(left, levels, scores, rows)
                value = (
                    kernels.two_levels(left, starts, min_leaf)[0]
                    + kernels.two_levels(whole - left, starts, min_leaf)[0]
                )
                best, split = (value, (feature, level)) if value > best else (best, split)
    return split


def _by_bisection(codes: Ints, counts: Ints, scores: Floats, min_leaf: int) -> tuple[int, int]:
    """Best-first search of the root's threshold. No root between two thresholds can beat the best left subtree at the
    lower, plus the best right subtree at the upper, plus the best score of every row between them.
    """
    from fieldwave.methods.policies import kernels

    order, levels, ends = _sorted(codes, counts)
    rows = len(codes)
    cuts = [np.append(0, np.flatnonzero(each) + 1) for each in ends]  # rows to the left of each threshold
    ceiling = np.column_stack([np.zeros(len(order)), scores.max(1)[order].cumsum(1)])
    (best, _), (free, _), _ = kernels.stumps(order, ends, scores, np.zeros(rows, np.int64), min_leaf)
    queue = [(-ceiling[j, -1], j, 0, len(cuts[j]) - 1, 0.0, 0.0) for j in range(len(order))]
    split, steps = (0, -1), 0
    while queue and -queue[0][0] > best:
        _, feature, low, high, left, right = heapq.heappop(queue)
        if high - low < 2:
            continue
        if (steps := steps + 3 * order.size * scores.shape[1]) > BUDGET:
            raise TooLarge
        middle, side = (low + high) // 2, np.ones(rows, np.int64)
        side[order[feature, : cuts[feature][middle]]] = 0
        value, free, _ = kernels.stumps(order, ends, scores, side, min_leaf)
        if value.sum() > best:
            best = value.sum()
            split = (feature, int(levels[feature, cuts[feature][middle] - 1]))
        for a, b, below, above in ((low, middle, left, free[1]), (middle, high, free[0], right)):
            bound = below + above + ceiling[feature, cuts[feature][b]] - ceiling[feature, cuts[feature][a]]
            heapq.heappush(queue, (-bound, feature, a, b, below, above))
    return split
