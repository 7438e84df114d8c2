"""An experiment's rows, and their tally by wave, stratum and arm."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.people import People
from fieldwave.methods.inference.spread import STEADYING, Shape, block_scales

THIN = 5  # units in a cell, or events in an arm
ROUNDING = 1e-22  # a variance below this share of the outcome's square is noise of the arithmetic
RECENT = 30  # outcomes that tell the level before a wave
LEVEL_PRIOR = 5  # that level counts as so many of the wave's own outcomes


@dataclass(frozen=True)
class Tally:
    """What the wave-by-wave estimators read. Leading axes count simulated replicates."""

    cells: Cells  # (..., wave, stratum, arm)
    assigned: Floats  # (..., wave, stratum, arm)
    propensity: Floats | None  # (..., wave, stratum, arm); NaN where unknown
    binary: bool
    shape: Shape | None = None  # of a continuous outcome, where its rows are known
    adjusted: Floats | None = None  # cell means net of covariates
    unexplained: Floats | None = None  # (..., wave, arm): the share of variance that covariates leave
    people: People | None = None  # where they appear in several rows

    @property
    def mean(self) -> Floats:
        return self.cells.mean if self.adjusted is None else self.adjusted

    @cached_property
    def size(self) -> Floats:
        """(..., wave, stratum, 1)"""
        return np.asarray(self.assigned.sum(-1, keepdims=True))

    @cached_property
    def heard(self) -> Floats:
        """The number of outcomes, (..., wave, stratum, 1)."""
        return np.asarray(self.cells.n.sum(-1, keepdims=True))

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
    def everyone(self) -> Cells:
        """(..., 1)"""
        return self.totals.pooled(-1)[..., None]

    @property
    def varies(self) -> bool:
        return bool(self.beyond_rounding(ratio(self.everyone.m2, self.everyone.n)).any())

    def beyond_rounding(self, variance: Floats) -> Floats:
        """0 for a variance (..., estimate) that is only the arithmetic's noise."""
        magnitude = self.everyone.mean**2 + ratio(self.everyone.m2, self.everyone.n)
        return np.where(variance <= ROUNDING * magnitude, 0.0, variance)

    @cached_property
    def pooled_variance(self) -> Floats:
        """Within cells or, if no cell has two outcomes, within arms."""
        within_arms = ratio(self.totals.m2.sum(-1), np.maximum(self.totals.n - 1, 0).sum(-1))
        return self.beyond_rounding(ratio(self.squares.sum(-1), self.freedom.sum(-1), within_arms)[..., None])

    @cached_property
    def variance(self) -> Floats:
        """Each arm's residual variance, averaged over its waves, (..., arm).

        Where the outcome is skewed, a small one is raised, as the arm may just not have shown its far tail yet.
        """
        own = self.beyond_rounding(ratio(self.squares, self.freedom, self.pooled_variance))
        if self.shape is None:
            return own
        borrowed = self.shape.borrowed
        return np.maximum(own, ratio(self.squares + borrowed * self.pooled_variance, self.freedom + borrowed))

    @cached_property
    def known_from(self) -> Floats:
        """The degrees of freedom behind each arm's variance. One that is borrowed from other arms counts for little."""
        return np.maximum(self.freedom, 1)

    @cached_property
    def scale(self) -> Floats:
        """Each block's variance relative to the usual one, (..., wave, stratum, 1)."""
        return block_scales(self.cells.m2, np.maximum(self.cells.n - 1, 0))

    @cached_property
    def usual_scale(self) -> Floats:
        """The scale of the waves that each arm's variance comes from, (..., arm)."""
        return ratio((np.maximum(self.cells.n - 1, 0) * self.scale).sum((-3, -2)), self.freedom, 1.0)

    @cached_property
    def slope(self) -> Floats:
        return np.zeros(self.freedom.shape) if self.shape is None else self.shape.slope

    @cached_property
    def kurtosis(self) -> Floats:
        """(..., 1), and no less than a normal outcome's."""
        kurtosis = 3.0 if self.shape is None else self.shape.kurtosis
        if self.binary:
            kurtosis = ratio(1, self.pooled_variance, 3) - 3
        return np.broadcast_to(np.maximum(kurtosis, 3), self.pooled_variance.shape)

    @cached_property
    def faith(self) -> Floats:
        """The degrees of freedom that a modelled variance is worth beside cells' own, which heavy tails make noisy."""
        return STEADYING * (self.kurtosis - 1) / 2

    @cached_property
    def steadied_variance(self) -> Floats:
        """Each cell's variance, drawn toward the model's.

        In that, an arm's variance is raised toward the pooled one by up to two of its standard errors. An arm that was
        starved after a run of rare zeros would otherwise look more certain than it is.
        """
        error = self.pooled_variance * np.sqrt((self.kurtosis - 1) / self.known_from)
        own = self.variance / self.usual_scale
        modelled = (own + np.clip(self.pooled_variance - own, 0, 2 * error))[..., None, None, :] * self.scale
        faith = self.faith[..., None, None, :]
        return np.asarray((self.cells.m2 + faith * modelled) / (np.maximum(self.cells.n - 1, 0) + faith))

    @cached_property
    def repetition(self) -> Floats | float:
        """How much people's repeated rows add to the variance of each arm's mean."""
        if self.people is None:
            return 1.0
        return np.maximum(self.people.of_arms(np.arange(len(self.freedom)), np.ones(self.cells.n.shape)).factor, 1)

    def take(self, arms: Ints) -> "Tally":
        """Some arms (..., arm), which may differ between replicates. What all arms share is kept."""

        def part(values: Any) -> Any:
            return None if values is None else np.take_along_axis(values, arms[..., None, None, :], -1)

        assert self.adjusted is None and self.people is None
        cells = Cells(part(self.cells.n), part(self.cells.mean), part(self.cells.m2))
        shape = self.shape and self.shape._replace(slope=np.take_along_axis(self.shape.slope, arms, -1))
        fewer = replace(self, cells=cells, assigned=part(self.assigned), propensity=part(self.propensity), shape=shape)
        shared = ("size", "heard", "everyone", "pooled_variance", "scale")
        fewer.__dict__.update({name: getattr(self, name) for name in shared})
        return fewer


def is_binary(rows: Cells) -> bool:
    if rows.n.max(initial=0) <= 1:
        return bool(((rows.mean == 0) | (rows.mean == 1)).all())
    return bool(np.allclose(rows.m2, rows.n * rows.mean * (1 - rows.mean)))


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
    person: Ints | None = None  # where people appear in several rows
    members: Floats | None = None  # where a row is a cluster: how many units it has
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
        return is_binary(self.outcome)

    @property
    def contextual(self) -> bool:
        """Whether propensities differ between the units of a stratum, so that its arms are not comparable."""
        return self.propensity is not None and self.table is None

    def subset(self, rows: Bools | Ints | slice) -> "Log":
        if isinstance(rows, slice) and rows == slice(None):
            return self
        per_row: tuple[str, ...] = (
            "wave",
            "arm",
            "outcome",
            "assigned",
            "stratum",
            "propensity",
            "profile",
            "covariates",
        )
        per_row += ("person", "members")
        part = replace(self, **{name: getattr(self, name)[rows] for name in per_row if getattr(self, name) is not None})
        part.__dict__["shape"] = self.shape
        return part

    def first_appearances(self) -> Ints:
        """Each person's earliest row. Later ones may repeat its arm, and so be no draws of their own."""
        if self.person is None:
            return np.arange(len(self.wave))
        in_order = np.argsort(self.wave, kind="stable")
        return np.asarray(in_order[np.unique(self.person[in_order], return_index=True)[1]])

    def by_cluster(self, cluster: Ints, first: Ints) -> "Log":
        """One row a cluster, given each row's cluster and each cluster's first row."""
        covariates = self.covariates
        if covariates is not None and covariates.size:
            covariates = np.column_stack([np.bincount(cluster, each) / np.bincount(cluster) for each in covariates.T])
        outcome = self.outcome.cluster_means(cluster, len(first))
        return replace(self.subset(first), outcome=outcome, covariates=covariates, members=np.bincount(cluster) * 1.0)

    def total(self, values: Floats) -> Floats:
        """Sum a value of each row into (wave, stratum, arm)."""
        return np.bincount(self.cell, values, int(np.prod(self.shape))).astype(float).reshape(self.shape)

    def level(self, values: Floats) -> Floats:
        """For each row, the mean of `values` at its time: over its wave's other rows, helped by the latest before.

        The arms' means are taken out first, so that it does not depend on which arms those rows got.
        """
        n = self.outcome.n
        if not n.any():
            return np.zeros(len(n))
        overall = n @ values / n.sum()
        values = values - ratio(np.bincount(self.arm, n * values), np.bincount(self.arm, n))[self.arm]
        count, total = (np.bincount(self.wave, each, len(self.waves)) for each in (n, n * values))
        count_before, total_before = count.cumsum() - count, total.cumsum() - total
        start = np.maximum(np.searchsorted(count_before, count_before - RECENT, side="right") - 1, 0)
        earlier = ratio(total_before - total_before[start], count_before - count_before[start])
        own = np.minimum(n, 1)
        others = (total + LEVEL_PRIOR * earlier)[self.wave] - own * values
        return np.asarray(overall + others / (count[self.wave] - own + LEVEL_PRIOR))

    def residuals(self, values: Floats) -> Floats:
        """`values` less an effect of each row's arm, and one of its wave and stratum."""
        n = self.outcome.n
        block = self.cell // len(self.arms)
        residual = values
        for group, steadying in ((self.arm, 0), (block, 1), (self.arm, 0), (block, 1), (self.arm, 0)):
            residual = residual - ratio(np.bincount(group, n * residual), np.bincount(group, n) + steadying)[group]
        return np.where(residual**2 > ROUNDING * np.max(values**2, initial=0), residual, 0.0)

    def people(self, values: Floats, weight: Floats | float = 1.0) -> People | None:
        """How alike one person's `values` are, for estimates that give each row this `weight` within its cell."""
        if self.person is None:
            return None
        return People(self.person, self.cell, self.shape, weight * self.outcome.n, self.residuals(values))

    @cached_property
    def tally(self) -> Tally:
        rows = self.outcome
        cells = Cells.tabulate(self.cell, self.shape, rows)
        cells = replace(cells, m2=np.where(cells.m2 > ROUNDING * cells.n * cells.mean**2, cells.m2, 0.0))
        shape = None
        varies = cells.m2.any() or cells.n.max(initial=0) < 2
        if varies and not self.binary and rows.n.max(initial=0) == 1:
            residual = self.residuals(rows.mean) * rows.n
            squares = residual * residual
            powers = (rows.n, squares, squares * residual, squares * squares)
            shape = Shape.of(*(np.bincount(self.arm, each, len(self.arms)) * 1.0 for each in powers))
        return Tally(cells, self.total(self.assigned), self.table, self.binary, shape, people=self.people(rows.mean))
