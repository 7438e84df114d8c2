"""One arm's cells in a weighted mean over waves, and that mean's variance."""

from collections.abc import Callable

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, from_first_to_last, ratio
from fieldwave.methods.inference.means import Side
from fieldwave.methods.inference.tally import Tally

Arms = list[int] | slice
BLOCKS = (-3, -2)  # the axes of waves and strata
FEW_WAVES = 2  # so many may be lost to empty cells before intervals are widened


class ArmCells:
    """One arm's cells in some estimates. Strata are merged in proportion to their sizes."""

    def __init__(self, tally: Tally, arms: Arms, needed: Callable[[Bools], Bools]) -> None:
        """`needed` turns "this holds for the arm" into "this holds for every arm of the estimate"."""
        self.tally = tally
        self.arms = arms
        size = tally.heard * needed(tally.cells.n > 0)
        self.size = size.sum(-2)  # outcomes, of any arm, in the strata that are used: (..., wave, estimate)
        self.used = self.size > 0
        self.share = ratio(size, self.size[..., None, :])
        self.each = self.share / np.maximum(tally.cells.n[..., arms], 1)  # one outcome's weight in its wave's mean
        self.inverse_n = (self.share * self.each).sum(-2)
        self._needed = needed

    def merged(self, by_cell: Floats) -> Floats:
        """From (..., wave, stratum, arm) to (..., wave, estimate)."""
        return np.asarray((self.share * by_cell[..., self.arms]).sum(-2))

    def inverse_propensity(self) -> Floats:
        assert self.tally.propensity is not None
        return np.asarray(ratio(self.share, self.tally.propensity[..., self.arms]).sum(-2))

    def caution(self) -> Floats:
        """A starved arm misses waves because of its results, so the number of waves in use is itself a result."""
        tally, used = self.tally, self.used
        if tally.propensity is None:
            possible = from_first_to_last(used) & (tally.heard.sum(-2) > 0)
        else:
            possible = (self._needed(tally.propensity != 0) & (tally.heard > 0)).any(-2)
        lost = np.maximum((possible & ~used).sum(-2) - FEW_WAVES, 0)
        return np.sqrt(1 + ratio(lost, used.sum(-2)))

    def _usual_scale(self, weight: Floats) -> Floats:
        """That of the mix of waves and strata in the arm's mean. A side's variance is for this mix, as a rate's is."""
        return np.asarray((weight[..., None, :] * self.share * self.tally.scale).sum(BLOCKS))

    def _scale(self, weight: Floats) -> Floats:
        """Each cell's variance over its side's, by the model of scales: (..., wave, stratum, estimate)."""
        return ratio(self.tally.scale, self._usual_scale(weight)[..., None, None, :])

    def spreads(self, weight: Floats) -> Floats:
        """The variance of each cell's part in its wave's mean, over the outcome's: (..., wave, stratum, estimate)."""
        spread = self.share * self.each * self._scale(weight)
        return spread if self.tally.unexplained is None else spread * self.tally.unexplained[..., None, self.arms]

    def _against_the_model(self, weight: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Each cell's own variance over the model's, and its degrees of freedom."""
        cells = self.tally.cells[..., self.arms]
        freedom = np.maximum(cells.n - 1, 0)
        return ratio(cells.m2, freedom * self._scale(weight) * variance[..., None, None, :], 1.0), freedom

    def own_variances(self, weight: Floats, side: Side) -> Floats:
        """The variance of each cell's part in its wave's mean: the cell's own, drawn toward the model's."""
        variance = side.steadied_variance(binary=self.tally.binary)
        excess, freedom = self._against_the_model(weight, variance)
        trust = freedom / (freedom + self.tally.faith[..., None, None, :])
        return self.spreads(weight) * variance[..., None, None, :] * (1 + trust * (excess - 1))

    def side(self, weight: Floats) -> Side:
        """`weight` is (..., wave, estimate), and sums to 1 over the waves.

        The model's variance gives way to that of the cells themselves, as far as those that matter can show theirs.
        """
        tally = self.tally
        parts = weight[..., None, :] ** 2 * self.spreads(weight)
        raw = (weight * self.merged(tally.cells.mean)).sum(-2)
        n = ratio(1, (weight**2 * self.inverse_n).sum(-2))
        variance = (tally.variance / tally.usual_scale)[..., self.arms] * self._usual_scale(weight)
        slope, known_from = (np.broadcast_to(each[..., self.arms], n.shape) for each in (tally.slope, tally.known_from))
        observed_variance = np.round(raw * (1 - raw), 14) if tally.binary else variance
        excess, freedom = self._against_the_model(weight, observed_variance)
        telling = parts * (freedom > 0)
        own_freedom = ratio(telling.sum(BLOCKS) ** 2, ratio(telling**2, freedom).sum(BLOCKS))
        trust = own_freedom / (own_freedom + tally.faith)
        surplus = ratio((telling * excess).sum(BLOCKS), telling.sum(BLOCKS), 1.0) - 1
        beyond_chance = surplus**2 * own_freedom > 9 * (
            ratio(1, observed_variance, np.inf) if tally.binary else tally.kurtosis - 1
        )
        # A binary cell's variance follows its mean, and would otherwise make a chance run of zeros look certain.
        trust = np.where(beyond_chance, 1.0, trust * (not tally.binary))
        correction = 1 + trust * surplus
        return Side(
            mean=raw if tally.adjusted is None else (weight * self.merged(tally.adjusted)).sum(-2),
            raw=raw,
            n=n,
            spread=parts.sum(BLOCKS) * correction,
            cubic=(parts * self.row_weights(weight)).sum(BLOCKS) * correction,
            variance=variance,
            slope=slope,
            offset=(1 - trust) * self._offset(weight) if slope.any() else np.zeros(n.shape),
            freedom=np.minimum(known_from, ratio(own_freedom, trust**2, np.inf)),
            carriers=ratio(n * variance, slope**2, np.inf),
        )

    def _offset(self, weight: Floats) -> Floats:
        """The arm's weighted mean less its plain one, each measured from the level of its blocks."""
        cells = self.tally.cells
        lead = cells.mean - cells.pooled(-1).mean[..., None]
        plain = ratio((cells.n * lead).sum(BLOCKS), self.tally.totals.n)
        return np.asarray((weight * self.merged(lead)).sum(-2) - plain[..., self.arms])

    def least_variance(self, side: Side) -> Floats | float:
        """Without any event a rate implies no variance, but an adjusted mean still has that of the adjustment."""
        least = self.tally.least_variance
        return 0.0 if least is None or not self.tally.binary else ratio(least[..., self.arms], side.n)

    def row_weights(self, weight: Floats) -> Floats:
        return weight[..., None, :] * self.each
