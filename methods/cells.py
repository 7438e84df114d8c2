"""Sufficient statistics: what every non-contextual rule and estimator works from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio

LARGEST = 1e50  # of an outcome: its fourth power must stay finite


def response_weights(assigned: Floats, observed: Floats) -> Floats:
    """By cell (..., arm): the weight that gives an arm's observed units their share of their wave's observed units.

    It is 1 where all arms of a wave respond alike, so a wave counts for the outcomes that it has, and a blank one for
    nothing. Small cells take their arm's weight over all waves. Waves of one unit are taken as one wave.
    """
    waves = tuple(range(assigned.ndim - 1))
    size, heard = assigned.sum(-1, keepdims=True), observed.sum(-1, keepdims=True)
    single = size == 1
    expected = assigned * np.where(single, ratio(heard[single].sum(), single.sum()), ratio(heard, size))
    return np.where(observed >= 10, ratio(expected, observed), ratio(expected.sum(waves), observed.sum(waves)))


@dataclass(frozen=True)
class Cells:
    """Count, mean and sum of squared deviations of the observed outcomes. An empty cell has mean 0.

    The usual shape is (..., wave, stratum, arm), where the leading axes count simulated replicates.
    """

    n: Floats
    mean: Floats
    m2: Floats

    @classmethod
    def tabulate(cls, cell: Ints, shape: tuple[int, ...], rows: "Cells") -> Self:
        """Merge `rows`, each a unit or a group of units, into the cells given by a flat index."""

        def total(values: Floats) -> Floats:
            return np.bincount(cell, values, minlength=int(np.prod(shape))).astype(float)

        n = total(rows.n)
        mean = ratio(total(rows.n * rows.mean), n)
        m2 = total(rows.m2 + rows.n * (rows.mean - mean[cell]) ** 2)
        return cls(n.reshape(shape), mean.reshape(shape), m2.reshape(shape))

    @classmethod
    def of(cls, outcome: Floats) -> Self:
        """One cell a unit; NaN is a unit without an observed outcome."""
        seen = ~np.isnan(outcome)
        return cls(seen.astype(float), np.where(seen, outcome, 0.0), np.broadcast_to(0.0, outcome.shape))

    def cluster_means(self, cluster: Ints, clusters: int) -> "Cells":
        """From one cell a unit to one a cluster, whose outcome is the mean of its observed members."""
        merged = Cells.tabulate(cluster, (clusters,), self)
        return Cells.of(np.where(merged.n > 0, merged.mean, np.nan))

    def pooled(self, axis: int | tuple[int, ...]) -> "Cells":
        """Merge along `axis`, which is dropped."""
        n = self.n.sum(axis, keepdims=True)
        mean = ratio((self.n * self.mean).sum(axis, keepdims=True), n)
        m2 = (self.m2 + self.n * (self.mean - mean) ** 2).sum(axis)
        return Cells(n.squeeze(axis), mean.squeeze(axis), m2)

    def reshaped(self, *shape: int) -> "Cells":
        return Cells(self.n.reshape(shape), self.mean.reshape(shape), self.m2.reshape(shape))

    def weighted(self, weight: Floats | Bools | float) -> "Cells":
        return Cells(self.n * weight, self.mean, self.m2 * weight)

    def __add__(self, other: "Cells") -> "Cells":
        n = self.n + other.n
        gap, share = other.mean - self.mean, ratio(other.n, n)
        return Cells(n, self.mean + share * gap, self.m2 + other.m2 + self.n * share * gap**2)

    def __getitem__(self, index: Any) -> "Cells":
        return Cells(self.n[index], self.mean[index], self.m2[index])
