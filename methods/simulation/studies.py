"""Whole experiments on sufficient statistics, many replicates at once, through the live pipeline's own engine.

A replicate is one simulated study. Outcomes are never drawn one by one: only each cell's mean and sum of squared
deviations are, a cell being one arm in one stratum and wave.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.arms import fixed_counts
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.spread import Shape
from fieldwave.methods.inference.tally import Tally
from fieldwave.methods.posterior import COARSE
from fieldwave.methods.stopping import beats_control, leader_is_clear

NEARLY_ONE = 1 - 1e-12  # numpy's multinomial refuses probabilities whose sum is rounded above 1


class Noise(NamedTuple):
    """The distribution of outcomes around each arm's mean, on a fixed number of points."""

    values: Floats  # (arm, point), centred on 0
    chances: Floats  # (arm, point)

    @property
    def points(self) -> int:
        return int(self.values.shape[-1])


@dataclass(frozen=True)
class Truth:
    """What the field would do. A continuous outcome is normal around its mean, unless `noise` gives its shape."""

    means: Floats  # (arm,) or (stratum, arm); strata are equally large
    spread: float = 0.0  # each replicate draws its means with this standard deviation: a prior over them
    sd: Floats | float = 1.0
    noise: Noise | None = None
    drift: Floats | float = 0.0  # every mean moves steadily from −drift to +drift, or by this much in each wave
    widening: Floats | float = 1.0  # of a normal outcome's deviation, in each wave
    delay: int = 0  # further waves that go out before a wave's outcomes are known
    missing: Floats | float = 0.0  # the chance that an outcome is missing, by arm


class Studies(NamedTuple):
    tally: Tally  # (replicate, wave, stratum, arm)
    means: Floats  # (replicate, arm): the true means over strata and waves


class _Outcomes(NamedTuple):
    """One wave's outcomes, by (replicate, stratum, arm)."""

    mean: Floats
    m2: Floats  # the sum of squared deviations
    noise_counts: Floats | float = 0.0  # (replicate, arm, point): how often each value of the noise was drawn


def simulate(design: Design, truth: Truth, replicates: int, random: np.random.Generator) -> Studies:
    """Run the design `replicates` times. A study that has met its stopping rule assigns nobody in its later waves."""
    engine = Engine(design, COARSE)
    waves = design.waves.count
    means = _true_means(design, truth, replicates, random)
    strata = means.shape[1]
    drifts = truth.drift * (np.ones(waves) if np.ndim(truth.drift) else np.linspace(-1, 1, waves) * (waves > 1))
    widening = np.broadcast_to(truth.widening, waves)
    # Each is (replicate, wave, stratum, arm), and is laid out so that one wave's values lie together in memory.
    n, mean, m2, assigned, propensity = np.zeros((5, waves, *means.shape)).swapaxes(1, 2)
    cells = Cells(n, mean, m2)
    past = engine.beliefs.nothing(replicates, strata)
    running = np.ones(replicates, bool)
    noise_counts: Floats | float = 0.0
    for wave, size in enumerate(design.waves.sizes):
        known_waves = wave - truth.delay
        if known_waves > 0:
            past = engine.beliefs.remember(past, cells[:, known_waves - 1])
        if design.stop and known_waves >= design.stop.after:
            so_far = Tally(cells[:, :known_waves], assigned[:, :known_waves], None, design.binary)
            running &= ~leader_is_clear(engine, past)
            running &= ~beats_control(design, Pairs(so_far, design.reference_index).bols())
        sizes = _stratum_sizes(size, strata, replicates, random)
        weights = engine.weights(past, wave + 1, sizes)
        counts = _arm_counts(design, weights, sizes, running, random)
        observed = counts
        if np.any(truth.missing):
            observed = random.binomial(counts, 1 - np.asarray(truth.missing))
        now = replace(truth, sd=truth.sd * widening[wave])
        outcomes = _outcomes(now, design.binary, observed, means + drifts[wave], random)
        assigned[:, wave] = counts
        propensity[:, wave] = weights / TOTAL
        n[:, wave] = observed
        mean[:, wave] = outcomes.mean
        m2[:, wave] = outcomes.m2
        noise_counts = noise_counts + outcomes.noise_counts
    if strata > 1 and not design.rule.by_stratum:  # as in the live analysis, strata that share propensities are pooled
        cells = cells.pooled(-2)[..., None, :]
        assigned = assigned.sum(-2, keepdims=True)
        propensity = propensity[..., :1, :]
    tally = Tally(cells, assigned, propensity, design.binary)
    if truth.noise:
        tally = _with_shape(tally, truth.noise, np.asarray(noise_counts))
    return Studies(tally, means.mean(1))


def _true_means(design: Design, truth: Truth, replicates: int, random: np.random.Generator) -> Floats:
    """(replicate, stratum, arm), before drift. Rates are kept far enough from 0 and 1 to leave room for it."""
    deviations = truth.spread * random.standard_normal((replicates, 1, len(design.arms)))
    means = np.atleast_2d(truth.means) + deviations
    if design.binary:
        shifts = truth.drift if np.ndim(truth.drift) else np.array([-1, 1]) * truth.drift
        return np.clip(means, -np.min(shifts), 1 - np.max(shifts))
    return means


def _stratum_sizes(size: int, strata: int, replicates: int, random: np.random.Generator) -> Ints:
    """How a wave's units fall into the strata, (replicate, stratum)."""
    if strata == 1:
        return np.full((replicates, 1), size)
    return random.multinomial(size, np.full(strata, 1 / strata), replicates)


def _arm_counts(design: Design, weights: Ints, sizes: Ints, running: Bools, random: np.random.Generator) -> Ints:
    """How many units each arm gets, (replicate, stratum, arm)."""
    units = sizes * running[:, None]
    if design.draw == "fixed":
        offsets = random.integers(TOTAL, size=sizes.shape)
        return fixed_counts(weights, units, offsets)
    return random.multinomial(units, weights / TOTAL * NEARLY_ONE)


def _outcomes(truth: Truth, binary: bool, n: Ints, means: Floats, random: np.random.Generator) -> _Outcomes:
    """The statistics of `n` outcomes in each cell. An empty cell has mean 0."""
    if binary:
        successes = random.binomial(n, means)
        rate = successes / np.maximum(n, 1)
        return _Outcomes(rate, successes * (1 - rate))
    if truth.noise is None:
        error = truth.sd * random.standard_normal(n.shape) / np.sqrt(np.maximum(n, 1))
        freedom = np.maximum(n - 1, 0)
        m2 = 2 * np.square(truth.sd) * random.standard_gamma(freedom / 2)  # the variance times a chi-square
        return _Outcomes((means + error) * (n > 0), m2)
    counts = random.multinomial(n, truth.noise.chances).astype(float)
    drawn = Cells(counts, truth.noise.values, np.zeros(1)).pooled(-1)
    return _Outcomes((means + drawn.mean) * (n > 0), drawn.m2, counts.sum(1))


def _with_shape(tally: Tally, noise: Noise, counts: Floats) -> Tally:
    """Add the skewness and kurtosis that each study would have found. `counts` is (replicate, arm, point)."""
    totals = (counts * noise.values).sum(-1, keepdims=True)
    residuals = noise.values - ratio(totals, counts.sum(-1, keepdims=True))
    return replace(tally, shape=Shape.of(*((counts * residuals**power).sum(-1) for power in (0, 2, 3, 4))))


def resampled(outcomes: list[Floats], points: int = 100) -> Truth:
    """The truth in which each arm draws from its `outcomes` in a pilot, which are kept as at most `points` values."""
    values = np.zeros((len(outcomes), points))
    chances = np.zeros((len(outcomes), points))
    for arm, sample in enumerate(map(np.sort, outcomes)):
        point = _points_of(sample, points)
        counts = np.bincount(point, minlength=points)
        totals = np.bincount(point, sample - sample.mean(), points)
        values[arm] = ratio(totals, counts)
        chances[arm] = counts / len(sample)
    means = np.array([sample.mean() for sample in outcomes])
    return Truth(means, noise=Noise(values, chances * NEARLY_ONE))


def _points_of(sample: Floats, points: int) -> Ints:
    """A point for each distinct value of a sorted sample. Too many values are merged, most finely in the tails."""
    distinct, point = np.unique(sample, return_inverse=True)
    if len(distinct) <= points:
        return point
    twice_quantile = 2 * (np.arange(len(sample)) + 0.5) / len(sample)
    position = np.arccos(1 - twice_quantile) / np.pi
    return np.asarray((position * points).astype(int))


def clustered(truth: Truth, binary: bool, size: int, icc: float) -> Truth:
    """The truth for the means of clusters of `size` units whose outcomes have intraclass correlation `icc`."""
    if binary:
        return replace(truth, noise=_cluster_rates(truth.means, size, icc))
    factor = np.sqrt(icc + (1 - icc) / size)
    noise = truth.noise
    if noise:
        noise = Noise(noise.values * factor, noise.chances)
    return replace(truth, sd=truth.sd * factor, noise=noise)


def _cluster_rates(means: Floats, size: int, icc: float) -> Noise:
    """The share of successes in a cluster, whose count is beta-binomial around each arm's rate."""
    from scipy.stats import betabinom

    rates = np.atleast_2d(means).mean(0)
    rates = np.clip(rates, 1e-6, 1 - 1e-6)[:, None]
    concentration = 1 / max(icc, 1e-6) - 1
    successes = np.arange(size + 1)
    chances = betabinom.pmf(successes, size, rates * concentration, (1 - rates) * concentration)
    chances = chances / chances.sum(1, keepdims=True)
    return Noise(successes / size - rates, chances * NEARLY_ONE)
