"""Posteriors of the arms' means, and each arm's probability of being best by quadrature."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons


class Grid(NamedTuple):
    """Gauss-Legendre panels that reach `reach` deviations into the tails."""

    panels: int
    nodes: int
    reach: float


FINE = Grid(48, 16, 7.5)  # live waves: error below 1e-6
COARSE = Grid(1, 32, 4.2)  # simulation: error about 1e-5, and a few thousandths beside a flat prior


@dataclass(frozen=True)
class Posterior:
    """Independent Beta or normal posteriors, shape (..., arm), turned so that higher is better."""

    mean: Floats
    variance: Floats
    beta: bool = False
    grid: Grid = FINE

    def take(self, arms: list[int]) -> "Posterior":
        return Posterior(self.mean[..., arms], self.variance[..., arms], self.beta, self.grid)

    def net_of(self, costs: Floats) -> "Posterior":
        """A shifted Beta has no common scale with the others, so costs use the normal approximation."""
        return Posterior(self.mean - costs, self.variance, False, self.grid)

    @property
    def shapes(self) -> tuple[Floats, Floats]:
        total = self.mean * (1 - self.mean) / self.variance - 1
        return self.mean * total, (1 - self.mean) * total

    def prob_best(self) -> Floats:
        if self.beta:
            return beta_prob_best(*self.shapes, self.grid)
        return normal_prob_best(self.mean, np.sqrt(self.variance), self.grid)


def with_wave_effects(comparisons: Comparisons, *, lower: bool = False, grid: Grid = FINE) -> Posterior:
    """Normal posteriors of the arms' effects, which are measured from the arms' average."""
    effect, variance = comparisons.effects()
    return Posterior(-effect if lower else effect, variance, False, grid)


def posterior(arms: Cells, *, binary: bool, lower: bool = False, grid: Grid = FINE) -> Posterior:
    """From statistics of shape (..., arm) that pool all waves, as the published rules have it.

    Binary outcomes start from Beta(1, 1). Continuous ones start from one unit at the mean of all arms, and
    each arm's variance from four units at the pooled variance, so the outcome's scale and origin do not matter.
    """
    if binary:
        mean = (1 + arms.n * arms.mean) / (2 + arms.n)
        return Posterior(1 - mean if lower else mean, mean * (1 - mean) / (3 + arms.n), True, grid)
    overall = arms.pooled(-1)[..., None]
    freedom = np.maximum(arms.n - 1, 0)
    spread = ratio(overall.m2, overall.n)
    pooled = ratio(arms.m2.sum(-1, keepdims=True) + spread, freedom.sum(-1, keepdims=True) + 1)
    pooled = np.where(pooled > 1e-24 * overall.mean**2, pooled, 1.0)  # nothing has varied: any scale gives a tie
    mean = (arms.n * arms.mean + overall.mean) / (arms.n + 1)
    variance = (arms.m2 + 4 * pooled) / (freedom + 4) / (arms.n + 1)
    return Posterior(-mean if lower else mean, variance, False, grid)


def beta_prob_best(a: Floats, b: Floats, grid: Grid = FINE) -> Floats:
    """Integrates on the logit scale, where every Beta density is smooth and bounded."""
    from scipy.special import betaln

    if min(a.min(), b.min()) < 0.9:  # very long tails
        grid = grid._replace(panels=6 * grid.panels)
    mode = np.log(a / b)
    sd = np.sqrt(1 / a + 1 / b)
    z = grid.reach
    x, step = _nodes(mode - z * sd - z * z / (3 * a), mode + z * sd + z * z / (3 * b), np.minimum(sd, 1), grid)
    terms = np.stack([x, np.logaddexp(0, x), np.ones_like(x), np.log(step)], axis=-2)
    return _integrate(np.stack([a, -(a + b), -betaln(a, b), np.ones_like(a)], axis=-1) @ terms, grid)


def normal_prob_best(mean: Floats, sd: Floats, grid: Grid = FINE) -> Floats:
    mean = mean - mean.max(-1, keepdims=True)
    x, step = _nodes(mean - grid.reach * sd, mean + grid.reach * sd, sd, grid)
    z = (x[..., None, :] - mean[..., None]) / sd[..., None]
    return _integrate(np.log(step)[..., None, :] - np.log(np.sqrt(2 * np.pi) * sd)[..., None] - z * z / 2, grid)


def _nodes(low: Floats, high: Floats, scale: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """Nodes and dx/du. The maximum lies above the highest lower limit, and an arm that reaches past that limit does
    so by a few of its own deviations. Spacing that grows geometrically from there suits narrow and wide arms alike.
    """
    start = low.max(-1, keepdims=True)
    unit = 4 * np.where(high > start, scale, np.inf).min(-1, keepdims=True)
    span = np.log1p((high.max(-1, keepdims=True) - start) / unit)
    growth = np.exp(span * _rule(grid)[0])
    return start + unit * (growth - 1), unit * span * growth


def _integrate(log_density: Floats, grid: Grid) -> Floats:
    """P(k is best) = ∫ f_k Π_{j≠k} F_j, from log densities of shape (..., arm, node)."""
    _, weights, to_end = _rule(grid)
    density = np.exp(np.maximum(log_density, -60, out=log_density), out=log_density)
    panels = density.reshape(-1, grid.nodes)
    above = panels @ to_end
    if grid.panels > 1:
        mass = (panels @ weights[: grid.nodes]).reshape(-1, grid.panels)
        above += (mass[:, ::-1].cumsum(1)[:, ::-1] - mass).reshape(-1, 1)
    cdf = np.maximum(np.subtract(1, above, out=above), 1e-14, out=above).reshape(density.shape)
    joint = cdf.prod(-2) * weights
    best: Floats = (np.divide(density, cdf, out=density) @ joint[..., None])[..., 0]
    return np.asarray(best / best.sum(-1, keepdims=True))


@cache
def _rule(grid: Grid) -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on [0, 1], and the matrix that integrates from each node to the end of its panel."""
    x, w = legendre.leggauss(grid.nodes)
    basis = np.linalg.inv(legendre.legvander(x, grid.nodes - 1))
    to_end = -legendre.legval(x, legendre.legint(basis, lbnd=1))
    nodes = (np.arange(grid.panels)[:, None] + (x + 1) / 2).ravel() / grid.panels
    return nodes, np.tile(w, grid.panels) / (2 * grid.panels), np.asarray(to_end) / (2 * grid.panels)
