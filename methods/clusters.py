"""Rows of units, gathered into the clusters that were randomized. Without clusters, each row is one of its own."""

from typing import Self

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate

EVERY = slice(None)


class Clusters:
    """`values[first]` has a value for each cluster, and `values[index]` gives each row its cluster's again.

    Both are slices where every row stands alone, so that nothing is copied.
    """

    def __init__(self, first: Ints | slice = EVERY, index: Ints | slice = EVERY) -> None:
        self.first = first  # each cluster's first row
        self.index = index  # each row's cluster

    @classmethod
    def of(cls, labels: Ints) -> Self:
        """The rows that have one label are one cluster. Clusters are in the order of their labels."""
        _, first, index = np.unique(labels, return_index=True, return_inverse=True)
        return cls(first, index)

    def means(self, values: Floats) -> Floats:
        """Each cluster's mean over its rows that are not NaN; NaN if it has none."""
        if isinstance(self.index, slice):
            return values
        known = ~np.isnan(values)
        totals = np.bincount(self.index, np.where(known, values, 0))
        return ratio(totals, np.bincount(self.index, known), np.nan)

    def codes(self, codebook: list[Covariate], codes: Codes) -> Codes:
        """(cluster, covariate): the members' median or, of a category, the level that more have than any other."""
        if isinstance(self.index, slice):
            return codes
        typical = codes[self.first]
        for place, covariate in enumerate(codebook):
            known = codes[:, place] != UNKNOWN
            summary = _commonest if covariate.kind == "categorical" else _median
            cluster, code = summary(self.index[known], codes[known, place].astype(np.int64))
            typical[:, place] = UNKNOWN
            typical[cluster, place] = code
        return typical


def _median(cluster: Ints, code: Ints) -> tuple[Ints, Ints]:
    """The clusters, and the code halfway between their middle members', rounded down."""
    order = np.lexsort((code, cluster))
    clusters, start, size = np.unique(cluster[order], return_index=True, return_counts=True)
    lower = code[order[start + (size - 1) // 2]]
    upper = code[order[start + size // 2]]
    return clusters, (lower + upper) // 2


def _commonest(cluster: Ints, code: Ints) -> tuple[Ints, Ints]:
    """The clusters in which one code is commoner than any other, and that code."""
    levels = int(code.max(initial=0)) + 1
    pairs, count = np.unique(cluster * levels + code, return_counts=True)
    cluster, code = np.divmod(pairs, levels)
    most = np.zeros(int(cluster.max(initial=0)) + 1, np.int64)
    np.maximum.at(most, cluster, count)
    leading = count == most[cluster]
    alone = leading & (np.bincount(cluster, leading)[cluster] == 1)
    return cluster[alone], code[alone]
