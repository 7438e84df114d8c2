"""An experiment's outcomes by wave, stratum and arm, and what they say about the outcome's variance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.people import People
from fieldwave.methods.inference.spread import STEADYING, Shape, block_scales

THIN = 5  # units in a cell, or events in an arm
ROUNDING = 1e-22  # a variance below this share of the outcome's square is noise of the arithmetic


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
    least_variance: Floats | None = None  # (..., arm): what the adjustment brings, however rare the events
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
