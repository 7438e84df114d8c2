"""Whole experiments on sufficient statistics, many replicates at once, through the live pipeline's own engine."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.arms import fixed_counts
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.log import Tally
from fieldwave.methods.posterior import COARSE
from fieldwave.methods.stopping import beats_control, leader_is_clear


@dataclass(frozen=True)
class Truth:
    """What the field would do. A continuous outcome is normal around its mean, unless `noise` gives its shape."""

    means: Floats  # (arm,) or (stratum, arm); strata are equally large
    spread: float = 0.0  # each replicate draws its means with this standard deviation: a prior over them
    sd: Floats | float = 1.0
    noise: tuple[Floats, Floats] | None = None  # centred values and their probabilities, each (arm, point)
    drift: float = 0.0  # every mean moves steadily from −drift to +drift
    delay: int = 0  # further waves that go out before a wave's outcomes are known
    missing: Floats | float = 0.0  # the chance that an outcome is missing, by arm


class Studies(NamedTuple):
    tally: Tally  # (replicate, wave, stratum, arm)
    means: Floats  # (replicate, arm): the true means over strata and waves


def simulate(design: Design, truth: Truth, replicates: int, random: np.random.Generator) -> Studies:
    engine, waves = Engine(design, COARSE), design.waves.count
    means = np.atleast_2d(truth.means) + truth.spread * random.standard_normal((replicates, 1, len(design.arms)))
    means = np.clip(means, abs(truth.drift), 1 - abs(truth.drift)) if design.binary else means
    strata = means.shape[1]
    n, mean, m2, assigned, propensity = np.zeros((5, waves, *means.shape)).swapaxes(1, 2)
    cells = Cells(n, mean, m2)
    past = Cells(*np.zeros((3, *means.shape)))
    running = np.ones(replicates, bool)
    points: Floats | float = 0.0  # how often each value of the noise was drawn
    for wave, (size, shift) in enumerate(zip(design.waves.sizes, np.linspace(-1, 1, waves) * (waves > 1), strict=True)):
        if (known := wave - truth.delay) > 0:
            past = engine.remember(past, cells[:, known - 1])
        if design.stop and known >= design.stop.after:
            so_far = Tally(cells[:, :known], assigned[:, :known], None, design.binary)
            running &= ~leader_is_clear(engine, past)
            running &= ~beats_control(design, Pairs(so_far, design.reference_index).bols())
        sizes = (
            random.multinomial(size, np.full(strata, 1 / strata), replicates)
            if strata > 1
            else np.full((replicates, 1), size)
        )
        weights = engine.weights(past, wave + 1, sizes)
        if design.draw == "fixed":
            counts = fixed_counts(weights, sizes * running[:, None], random.integers(TOTAL, size=sizes.shape))
        else:
            counts = random.multinomial(sizes * running[:, None], weights / TOTAL * (1 - 1e-12))
        seen = random.binomial(counts, 1 - np.asarray(truth.missing)) if np.any(truth.missing) else counts
        assigned[:, wave] = counts
        propensity[:, wave] = weights / TOTAL
        n[:, wave] = seen
        mean[:, wave], m2[:, wave], drawn = _outcomes(truth, design.binary, seen, means + shift * truth.drift, random)
        points = points + drawn
    if strata > 1 and not design.rule.by_stratum:  # as in the live analysis, strata that share propensities are pooled
        cells = cells.pooled(-2)[..., None, :]
        assigned = assigned.sum(-2, keepdims=True)
        propensity = propensity[..., :1, :]
    tally = Tally(cells, assigned, propensity, design.binary)
    if truth.noise:
        values, counted = truth.noise[0], np.asarray(points)
        centred = values - ratio((counted * values).sum(-1, keepdims=True), counted.sum(-1, keepdims=True))
        tally = tally.with_shape(centred.reshape(replicates, -1), counted.reshape(replicates, -1))
    return Studies(tally, means.mean(1))


def _outcomes(
    truth: Truth, binary: bool, n: Ints, means: Floats, random: np.random.Generator
) -> tuple[Floats, Floats, Floats | float]:
    """The mean and sum of squared deviations of `n` outcomes, drawn without drawing the outcomes."""
    if binary:
        successes = random.binomial(n, means)
        rate = successes / np.maximum(n, 1)
        return rate, successes * (1 - rate), 0.0
    if truth.noise is None:
        mean = means + truth.sd * random.standard_normal(n.shape) / np.sqrt(np.maximum(n, 1))
        return mean * (n > 0), 2 * np.square(truth.sd) * random.standard_gamma(np.maximum(n - 1, 0) / 2), 0.0
    values, chances = truth.noise
    counts = random.multinomial(n, chances).astype(float)
    drawn = Cells(counts, values, np.zeros(1)).pooled(-1)
    return (means + drawn.mean) * (n > 0), drawn.m2, counts.sum(1)


def resampled(outcomes: list[Floats], points: int = 100) -> Truth:
    """Each arm's outcomes drawn from a pilot's. More than `points` values are merged, most finely in the tails."""
    values, chances = np.zeros((2, len(outcomes), points))
    for arm, sample in enumerate(map(np.sort, outcomes)):
        distinct, group = np.unique(sample, return_inverse=True)
        if len(distinct) > points:
            group = (np.arccos(1 - 2 * (np.arange(len(sample)) + 0.5) / len(sample)) / np.pi * points).astype(int)
        counts = np.bincount(group, minlength=points)
        values[arm] = ratio(np.bincount(group, sample - sample.mean(), points), counts)
        chances[arm] = counts / len(sample)
    return Truth(np.array([sample.mean() for sample in outcomes]), noise=(values, chances * (1 - 1e-12)))


def clustered(truth: Truth, binary: bool, size: int, icc: float) -> Truth:
    """The truth for the means of clusters of `size` units whose outcomes have intraclass correlation `icc`."""
    if not binary:
        factor = np.sqrt(icc + (1 - icc) / size)
        return replace(truth, sd=truth.sd * factor, noise=truth.noise and (truth.noise[0] * factor, truth.noise[1]))
    from scipy.stats import betabinom

    rates = np.clip(np.atleast_2d(truth.means).mean(0), 1e-6, 1 - 1e-6)[:, None]
    total = 1 / max(icc, 1e-6) - 1
    chances = betabinom.pmf(np.arange(size + 1), size, rates * total, (1 - rates) * total)
    return replace(
        truth, noise=(np.arange(size + 1) / size - rates, chances / chances.sum(1, keepdims=True) * (1 - 1e-12))
    )
