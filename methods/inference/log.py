"""An experiment's rows, and their tally by wave, stratum and arm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import Cells


@dataclass(frozen=True)
class Tally:
    """What the wave-by-wave estimators read. Leading axes count simulated replicates."""

    cells: Cells  # (..., wave, stratum, arm)
    assigned: Floats  # (..., wave, stratum, arm)
    propensity: Floats | None  # (..., wave, stratum, arm); NaN where unknown
    binary: bool
    skewness: Floats | float = 0.0  # (..., 1), of the residuals of all arms
    kurtosis: Floats | float = 3.0
    adjusted: Floats | None = None  # cell means net of covariates
    unexplained: Floats | None = None  # (..., wave, arm): the share of variance that covariates leave

    @property
    def mean(self) -> Floats:
        return self.cells.mean if self.adjusted is None else self.adjusted

    @cached_property
    def size(self) -> Floats:
        """(..., wave, stratum, 1)"""
        return np.asarray(self.assigned.sum(-1, keepdims=True))

    @cached_property
    def totals(self) -> Cells:
        """(..., arm), ignoring waves."""
        return self.cells.pooled((-3, -2))

    @cached_property
    def freedom(self) -> Floats:
        return np.asarray(np.maximum(self.cells.n - 1, 0).sum((-3, -2)))

    @cached_property
    def squares(self) -> Floats:
        return np.asarray(self.cells.m2.sum((-3, -2)))

    @cached_property
    def pooled_variance(self) -> Floats:
        return ratio(self.squares.sum(-1, keepdims=True), self.freedom.sum(-1, keepdims=True), np.nan)

    @cached_property
    def variance(self) -> Floats:
        """Each arm's residual variance over all waves, (..., arm). Estimates from inside one wave ruin coverage."""
        return ratio(self.squares, self.freedom, self.pooled_variance)

    def take(self, arms: Ints) -> "Tally":
        """Some arms (..., arm), which may differ between replicates. What all arms share is kept."""

        def part(values: Any) -> Any:
            return None if values is None else np.take_along_axis(values, arms[..., None, None, :], -1)

        assert self.adjusted is None
        cells = Cells(part(self.cells.n), part(self.cells.mean), part(self.cells.m2))
        fewer = replace(self, cells=cells, assigned=part(self.assigned), propensity=part(self.propensity))
        fewer.__dict__.update(size=self.size, pooled_variance=self.pooled_variance)
        return fewer

    def with_shape(self, residual: Floats, weight: Floats) -> "Tally":
        """Add the skewness and kurtosis of residuals (..., residual), each counted `weight` times.

        Skewness that chance could give counts as 0, so symmetric outcomes get the textbook formulas.
        """
        n = weight.sum(-1, keepdims=True)
        z = ratio(residual, np.sqrt(ratio((weight * residual**2).sum(-1, keepdims=True), n)))
        cubes = weight * z * z * z
        skewness, kurtosis = (ratio(each.sum(-1, keepdims=True), n) for each in (cubes, cubes * z))
        return replace(self, skewness=np.where(skewness**2 * n > 9 * 6, skewness, 0.0), kurtosis=kurtosis)


@dataclass(frozen=True)
class Log:
    """One row a unit, or a row for each group of units that share a wave and an arm."""

    arms: list[str]
    waves: list[str]
    wave: Ints
    arm: Ints
    outcome: Cells
    assigned: Floats  # units in the row, with or without an outcome
    stratum: Ints | None = None  # strata that have propensities of their own
    propensity: Floats | None = None  # of the assigned arm
    table: Floats | None = None  # (wave, stratum, arm), where a stratum's units share their propensities
    vectors: Floats | None = None  # (profile, arm), where they do not
    profile: Ints | None = None  # each row's index into `vectors`
    covariates: Floats | None = None  # (row, feature)
    every_arm: bool = False  # whether a foreign log has a propensity column for each arm

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return len(self.waves), 1 if self.stratum is None else int(self.stratum.max()) + 1, len(self.arms)

    @cached_property
    def cell(self) -> Ints:
        _, strata, arms = self.shape
        return (self.wave if self.stratum is None else self.wave * strata + self.stratum) * arms + self.arm

    @cached_property
    def binary(self) -> bool:
        rows = self.outcome
        if rows.n.max(initial=0) <= 1:
            return bool(((rows.mean == 0) | (rows.mean == 1)).all())
        return bool(np.allclose(rows.m2, rows.n * rows.mean * (1 - rows.mean)))

    @property
    def contextual(self) -> bool:
        """Whether propensities differ between the units of a stratum, so that its arms are not comparable."""
        return self.propensity is not None and self.table is None

    def subset(self, rows: Bools | Ints) -> "Log":
        per_row = ("wave", "arm", "outcome", "assigned", "stratum", "propensity", "profile", "covariates")
        part = replace(self, **{name: getattr(self, name)[rows] for name in per_row if getattr(self, name) is not None})
        part.__dict__["shape"] = self.shape
        return part

    def by_cluster(self, cluster: Ints, first: Ints) -> "Log":
        """One row a cluster, given each row's cluster and each cluster's first row."""
        covariates = self.covariates
        if covariates is not None and covariates.size:
            covariates = np.column_stack([np.bincount(cluster, each) / np.bincount(cluster) for each in covariates.T])
        return replace(
            self.subset(first), outcome=self.outcome.cluster_means(cluster, len(first)), covariates=covariates
        )

    def total(self, values: Floats) -> Floats:
        """Sum a value of each row into (wave, stratum, arm)."""
        return np.bincount(self.cell, values, int(np.prod(self.shape))).astype(float).reshape(self.shape)

    @cached_property
    def tally(self) -> Tally:
        cells = Cells.tabulate(self.cell, self.shape, self.outcome)
        tally = Tally(cells, self.total(self.assigned), self.table, self.binary)
        if self.binary or self.outcome.n.max(initial=0) > 1:
            return tally
        offset = cells.mean - tally.totals.mean
        drift = ratio((cells.n * offset).sum(-1, keepdims=True), cells.n.sum(-1, keepdims=True) + 1)
        return tally.with_shape(self.outcome.mean - (tally.totals.mean + drift).ravel()[self.cell], self.outcome.n)


THIN = 5  # units in a cell, or events in an arm
