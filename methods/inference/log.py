"""An experiment's rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.people import People
from fieldwave.methods.inference.spread import Shape
from fieldwave.methods.inference.tally import ROUNDING, Tally

RECENT = 30  # outcomes that tell the level before a wave
LEVEL_PRIOR = 5  # that level counts as so many of the wave's own outcomes
NEARLY_BINARY = 0.05  # by this share, a 0/1 outcome's variance may exceed that of clusters' means taken for one
PER_ROW = ("wave", "arm", "outcome", "assigned", "stratum", "propensity", "profile", "covariates", "person", "members")


def is_binary(rows: Cells) -> bool:
    if rows.n.max(initial=0) <= 1:
        return bool(((rows.mean == 0) | (rows.mean == 1)).all())
    return bool(np.allclose(rows.m2, rows.n * rows.mean * (1 - rows.mean)))


def _nearly_binary(rows: Cells) -> bool:
    """Whether clusters' means lie from 0 to 1, and vary almost as much as 0s and 1s would. They cannot vary more."""
    means = rows.mean[rows.n > 0]
    if not len(means):
        return True
    shortfall = means * (1 - means)
    return bool(shortfall.min() >= 0 and shortfall.mean() <= NEARLY_BINARY * means.mean() * (1 - means.mean()))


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
        return len(self.waves), 1 if self.stratum is None else int(self.stratum.max(initial=0)) + 1, len(self.arms)

    @cached_property
    def cell(self) -> Ints:
        _, strata, arms = self.shape
        return (self.wave if self.stratum is None else self.wave * strata + self.stratum) * arms + self.arm

    @cached_property
    def binary(self) -> bool:
        """Whether it is analysed as 0s and 1s. So are households' rates where few lie between, for more power."""
        return is_binary(self.outcome) or (self.members is not None and _nearly_binary(self.outcome))

    @property
    def contextual(self) -> bool:
        """Whether propensities differ between the units of a stratum, so that its arms are not comparable."""
        return self.propensity is not None and self.table is None

    def subset(self, rows: Bools | Ints | slice) -> "Log":
        if isinstance(rows, slice) and rows == slice(None):
            return self
        part = replace(self, **{name: getattr(self, name)[rows] for name in PER_ROW if getattr(self, name) is not None})
        part.__dict__["shape"] = self.shape
        return part

    def part(self, rows: Bools | slice) -> "Log":
        """A subset that is binary only if the whole is, so that estimates from several parts are of one kind."""
        part = self.subset(rows)
        part.__dict__["binary"] = self.binary
        return part

    def with_outcome(self, outcome: Cells) -> "Log":
        other = replace(self, outcome=outcome)
        other.__dict__["shape"] = self.shape  # a part of a log keeps the strata that it has no rows of
        return other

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
