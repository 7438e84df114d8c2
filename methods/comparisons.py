"""What comparisons inside waves say about the arms. Each wave has a level of its own, so drift misleads nothing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import Cells

STEADYING = 4  # units that draw an arm's variance toward that of all arms
LEAST_WAVE = 10  # smaller waves are merged until they have so many outcomes, or they could compare nothing


@dataclass(frozen=True)
class Comparisons:
    """The normal equations of a regression on arms and blocks, and the sums that give its noise. They add over blocks.

    A block is a set of units that shared their chances: a wave, or one stratum of it.
    """

    information: Floats  # (..., arm, arm), in units
    score: Floats  # (..., arm)
    noise: Floats  # the information's diagonal, with each block's part multiplied by that block's variance
    squares: Floats  # the arm's own sum of squared deviations, within its cells
    freedom: Floats

    @classmethod
    def of(cls, blocks: Cells) -> Self:
        """From cells of shape (..., block, arm)."""
        n = blocks.n
        whole = blocks.pooled(-1)[..., None]
        share = ratio(n, whole.n)
        information = -(n.swapaxes(-1, -2) @ share)
        np.einsum("...kk->...k", information)[...] += n.sum(-2)
        freedom = np.maximum(n - 1, 0)
        across_arms = ratio(whole.m2, whole.n - 1)  # all that there is to go by where each cell has one unit
        variance = (blocks.m2.sum(-1, keepdims=True) + STEADYING * across_arms) / (
            freedom.sum(-1, keepdims=True) + STEADYING
        )
        return cls(
            information=information,
            score=(n * (blocks.mean - whole.mean)).sum(-2),
            noise=(n * (1 - share) * variance).sum(-2),
            squares=blocks.m2.sum(-2),
            freedom=freedom.sum(-2),
        )

    def _parts(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.score, self.noise, self.squares, self.freedom

    def __add__(self, other: "Comparisons") -> "Comparisons":
        sums = (own + more for own, more in zip(self._parts(), other._parts(), strict=True))
        return Comparisons(self.information + other.information, *sums)

    def weighted(self, weight: Any) -> "Comparisons":
        """`weight` is a number, or has shape (..., 1)."""
        return Comparisons(self.information * np.asarray(weight)[..., None], *(part * weight for part in self._parts()))

    def together(self) -> "Comparisons":
        """The sum over the last leading axis, which is kept."""
        return Comparisons(
            self.information.sum(-3, keepdims=True), *(part.sum(-2, keepdims=True) for part in self._parts())
        )

    def effects(self, prior_units: float = 1) -> tuple[Floats, Floats]:
        """Each arm's effect and its variance, (..., arm). Every arm starts from `prior_units` at the arms' average.

        Only differences mean anything. The variances are quasi-variances (Firth and de Menezes 2004): two of them add
        up to the variance of the two arms' difference. That is exact for two arms, or where the shares never moved.
        """
        compared = np.einsum("...kk->...k", self.information)
        arms = compared.shape[-1]
        anchor = compared.mean(-1)[..., None, None] / arms  # pins the effects' sum, and changes no difference
        covariance = np.linalg.inv(self.information + anchor + prior_units * np.eye(arms))
        effect = (covariance @ self.score[..., None])[..., 0]

        weight = (compared + prior_units) / (compared + prior_units).sum(-1, keepdims=True)
        with_average = (covariance @ weight[..., None])[..., 0]
        of_average = (weight * with_average).sum(-1, keepdims=True)
        from_average = np.einsum("...kk->...k", covariance) - 2 * with_average + of_average
        common = ratio((weight**2 * from_average).sum(-1, keepdims=True), 1 - (weight**2).sum(-1, keepdims=True), 1.0)
        return effect, (from_average + common) * self._outcome_variance(compared)

    def _outcome_variance(self, compared: Floats) -> Floats:
        """That of the blocks in which an arm was compared, or its own if that is larger.

        Never smaller, or an arm that was starved after a run of zeros would look certain.
        """
        overall = ratio(self.noise.sum(-1, keepdims=True), compared.sum(-1, keepdims=True))
        of_blocks = (self.noise + STEADYING * overall) / (compared + STEADYING)
        own = (self.squares + STEADYING * of_blocks) / (self.freedom + STEADYING)
        return np.where(overall > 0, np.maximum(of_blocks, own), 1.0)  # where nothing has varied, any scale is a tie


def merged_waves(outcomes: Floats, least: float = LEAST_WAVE) -> Ints:
    """Number each wave by its group, given the waves' numbers of outcomes. A group ends once it has `least`."""
    so_far = outcomes.cumsum()
    next_start = (np.searchsorted(so_far, so_far - outcomes + least) + 1).tolist()
    starts = np.zeros(len(outcomes), np.int64)
    wave = 0
    while wave < len(outcomes):
        starts[wave] = 1
        wave = next_start[wave]
    return np.asarray(starts.cumsum() - 1)


def with_small_waves_merged(cells: Cells) -> tuple[Ints, Cells]:
    """From one study's cells (wave, stratum, arm): the last wave of each group, and the groups' cells."""
    waves, strata, arms = cells.n.shape
    group = merged_waves(cells.n.sum((1, 2)))
    last = np.flatnonzero(np.diff(group, append=waves + 1))
    if len(last) == waves:
        return last, cells
    index = group[:, None] * strata * arms + np.arange(strata * arms)
    return last, Cells.tabulate(index.ravel(), (len(last), strata, arms), cells.reshaped(-1))
