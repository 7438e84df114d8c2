"""A running study's memory of its outcomes, and the posterior that steers and stops it."""

from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import LEAST_WAVE, Comparisons
from fieldwave.methods.posterior import Grid, Posterior, posterior, with_wave_effects


class Past(NamedTuple):
    """Discounted statistics of the waves so far. Pooled beliefs keep only the first field."""

    pooled: Cells  # (..., stratum, arm)
    comparisons: Comparisons | None = None  # (..., stratum or 1, arm)
    recent: Cells | None = None  # waves that are not in the comparisons, as they have too few outcomes so far


class Beliefs:
    def __init__(self, design: Design, grid: Grid) -> None:
        self.design = design
        self.rule = design.rule
        self.grid = grid
        self.lower = design.outcome.better == "lower"

    def nothing(self, *shape: int) -> Past:
        """Before any outcome. `shape` is (..., stratum)."""
        empty = Cells(*np.zeros((3, *shape, len(self.design.arms))))
        if self.rule.beliefs == "pooled":
            return Past(empty)
        blocks = self._blocks(empty)
        return Past(empty, Comparisons.of(blocks), blocks)

    def _blocks(self, wave: Cells) -> Cells:
        """(..., stratum or 1, block, arm). Strata that share their chances are one block."""
        if self.rule.by_stratum:
            return wave[..., None, :]
        if self.design.roster.unavailable or wave.n.shape[-2] == 1:
            return wave[..., None, :, :]
        return wave.pooled(-2)[..., None, None, :]

    def remember(self, past: Past, wave: Cells) -> Past:
        """Add one wave's cells (..., stratum, arm), discounting what came before."""
        discount = self.rule.discount
        pooled = past.pooled.weighted(discount) + wave
        if past.comparisons is None or past.recent is None:
            return Past(pooled)
        recent = past.recent.weighted(discount) + self._blocks(wave)
        enough = recent.n.sum((-3, -2, -1), keepdims=True) >= LEAST_WAVE
        earlier = past.comparisons if discount == 1 else past.comparisons.weighted(discount)
        return Past(pooled, earlier + Comparisons.of(recent.weighted(enough)), recent.weighted(~enough))

    def posterior(self, past: Past, *, by_stratum: bool = False) -> Posterior:
        """One for each stratum, or one (..., 1, arm) for all."""
        everyone = past.pooled.pooled(-2)[..., None, :] if past.pooled.n.shape[-2] > 1 else past.pooled
        if past.comparisons is None or past.recent is None:
            if self.rule.prior:
                everyone = everyone + self._pilot(everyone)
            arms = self._partly_pooled(past.pooled, everyone) if by_stratum else everyone
            return posterior(arms, binary=self.design.binary, lower=self.lower, grid=self.grid)

        own = past.comparisons + Comparisons.of(past.recent) if past.recent.n.any() else past.comparisons
        comparisons = own.together() if self.rule.by_stratum else own
        if self.rule.prior:
            comparisons = comparisons + Comparisons.of(self._pilot_wave(everyone)[..., None, :])
        if by_stratum:
            borrowed = self._borrowed_share(past.pooled, everyone)
            comparisons = own.weighted(1 - borrowed) + comparisons.weighted(borrowed)
        return with_wave_effects(comparisons, lower=self.lower, grid=self.grid)

    def _pilot(self, everyone: Cells) -> Cells:
        """The design's priors, as earlier units with the study's own spread."""
        priors = self.rule.prior
        pairs = [(priors[arm].n, priors[arm].mean) if arm in priors else (0, 0) for arm in self.design.arms]
        n, mean = np.array(pairs, float).T
        spread = ratio(everyone.m2.sum(-1, keepdims=True), everyone.n.sum(-1, keepdims=True), mean.var())
        return Cells(*np.broadcast_arrays(n, mean, n * spread))

    def _pilot_wave(self, everyone: Cells) -> Cells:
        """The pilot is a wave of its own. A pilot of one arm is held against the study's other arms."""
        pilot = self._pilot(everyone)
        if len(self.rule.prior) > 1:
            return pilot
        others = everyone.weighted(pilot.n == 0)
        as_many = ratio(pilot.n.sum(-1, keepdims=True), others.n.sum(-1, keepdims=True))
        return pilot + others.weighted(np.minimum(as_many, 1))

    def _borrowed_share(self, own: Cells, everyone: Cells) -> Floats:
        """(..., stratum, 1): the share of the other strata's comparisons that makes `pooling` units an arm."""
        piloted = sum(prior.n for prior in self.rule.prior.values())
        others = (everyone.n - own.n).sum(-1, keepdims=True) + piloted
        return np.minimum(ratio(self.rule.pooling * len(self.design.arms), others), 1)

    def _partly_pooled(self, own: Cells, everyone: Cells) -> Cells:
        """Each stratum borrows up to `pooling` units an arm from the others, moved to its own base level."""
        others = everyone.n - own.n
        mean = ratio(everyone.n * everyone.mean - own.n * own.mean, others - 1e-9, own.mean)
        shift = ratio((own.n * (own.mean - mean)).sum(-1, keepdims=True), own.n.sum(-1, keepdims=True))
        n = np.clip(others, 0, self.rule.pooling)
        mean = np.clip(mean + shift, 0, 1) if self.design.binary else mean + shift
        return own + Cells(n, mean, n * ratio(everyone.m2, everyone.n))
