"""IPW, AIPW and adaptively weighted AIPW as in Hadad, Hirshberg, Zhan, Wager and Athey (2021).

A unit's score for arm k is Γ = m + 1{W = k}(Y − m)/e. Its sums over a wave are all that the estimators need, so no
row-by-arm matrix is formed and nothing depends on the order of rows. Arrays have shape (wave, arm).
"""

import numpy as np
from scipy import sparse

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import response_weights
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Normal
from fieldwave.methods.inference.tally import THIN


def earlier_means(log: Log) -> Floats:
    """Each arm's mean in earlier waves, and 0 before it has one."""
    cells = log.tally.cells.pooled(-2)
    n, total = (values.cumsum(0) - values for values in (cells.n, cells.n * cells.mean))
    return ratio(total, n)


def effective_propensity(log: Log) -> Floats | None:
    """Each wave's harmonic mean propensity, or None where the log does not give it for every arm."""
    size = log.tally.size
    with np.errstate(divide="ignore"):
        if log.vectors is not None and log.profile is not None:
            shape = (len(log.waves), len(log.vectors))
            inverse = sparse.csr_array((log.assigned, (log.wave, log.profile)), shape) @ (1 / log.vectors)
        elif log.table is not None:
            inverse = (size / np.where(size > 0, log.table, 1)).sum(1)
        else:
            return None
    return None if np.isnan(inverse).any() else ratio(size.sum(1), inverse)


def two_point_weights(propensity: Floats, size: Floats, horizon: int, decay: float) -> Floats:
    """The paper's stick-breaking weights, with a wave as one step whose share is divided among its units."""
    heard = size > 0  # a wave without outcomes is no step
    horizon = max(horizon - int((~heard).sum()), 1)
    t = np.clip(heard.cumsum(0), 1, horizon) * 1.0
    falling = t**-decay / (t**-decay + (horizon ** (1 - decay) - t ** (1 - decay)) / (1 - decay))
    rate = heard * (ratio(propensity, horizon - t + 1) + (1 - propensity) * falling)
    remaining = np.cumprod(np.vstack([np.ones_like(rate[:1]), 1 - rate[:-1]]), axis=0)
    return np.sqrt(ratio(np.maximum(remaining * rate, 0) * propensity, size))


class Scores:
    def __init__(self, log: Log, model: Floats) -> None:
        assert log.propensity is not None
        rows, tally = log.outcome, log.tally
        # Observed units stand in for their arm's unobserved ones, or unequal missingness would bias the scores.
        inverse = ratio(response_weights(tally.assigned, tally.cells.n).ravel()[log.cell], log.propensity)
        residual = rows.mean - model[log.wave, log.arm]
        self.model, self.size = model, tally.heard.sum(1)
        self.tally = tally
        self.observed = tally.cells.n.sum(1)
        self.silent = (self.observed == 0) & (tally.assigned.sum(1) >= THIN)
        self.sum = log.total(inverse * rows.n * residual).sum(1)
        self.squares = log.total(inverse**2 * (rows.n * residual**2 + rows.m2)).sum(1)

    def _moments(self, weight: Floats, arms: list[int] | slice) -> tuple[Floats, Floats, Floats, Floats]:
        """Normalised weights, the estimate, the model's gap to it, and the estimate's variance."""
        share = ratio(weight, (weight * self.size).sum(0))
        estimate = (share * (self.size * self.model[:, arms] + self.sum[:, arms])).sum(0)
        gap = self.model[:, arms] - estimate
        spread = self.size * gap**2 + 2 * gap * self.sum[:, arms] + self.squares[:, arms]
        return share, estimate, gap, (share**2 * spread).sum(0)

    def _waves(self, weight: Floats, arms: list[int] | slice) -> Floats:
        return np.asarray((weight * self.size > 0).sum(0) * ((weight * self.observed[:, arms]).sum(0) > 0), float)

    def values(self, weight: Floats) -> Normal:
        weight = weight * ~self.silent
        _, estimate, _, variance = self._moments(weight, slice(None))
        return self._statistic(estimate, variance, self._waves(weight, slice(None)), least=0)

    def _statistic(self, estimate: Floats, variance: Floats, waves: Floats, least: float) -> Normal:
        se = np.sqrt(self.tally.beyond_rounding(variance))
        return Normal(estimate, se, waves, bounds=(least, 1) if self.tally.binary else (-np.inf, np.inf))

    def contrasts(self, weight: Floats, reference: int, base_weight: Floats) -> Normal:
        """Each arm's value less the reference's, allowing for the covariance of the two scores of one unit."""
        heard = ~self.silent & ~self.silent[:, [reference]]
        weight, base_weight = weight * heard, base_weight * heard
        share, estimate, gap, variance = self._moments(weight, slice(None))
        base_share, base, base_gap, base_variance = self._moments(base_weight, [reference])
        cross = self.size * gap * base_gap + gap * self.sum[:, [reference]] + base_gap * self.sum
        variance = variance + base_variance - 2 * (share * base_share * cross).sum(0)
        waves = self._waves(weight, slice(None)) * (self._waves(base_weight, [reference]) > 0)
        return self._statistic(estimate - base, variance, waves, least=-1)
