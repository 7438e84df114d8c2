"""How well a design does over simulated studies. A job's result depends on the job alone, not on who runs it.

A measure is a number that each simulated study yields, such as whether it picked the best arm. Jobs return sums of
measures and not the measures themselves, so that their results can be added and memory does not grow with replicates.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.inference.winner import standing
from fieldwave.methods.simulation.studies import Studies, Truth, simulate

METHODS = ("bols", "aw_aipw", "ols")
Z_EDGES = np.linspace(-4, 4, 33)
CHUNK_CELLS = 200_000  # small enough for the processor's cache to help, and for memory not to grow with replicates

Sums = dict[str, Floats]  # by a measure's name, what `summed` or `binned` gives


class Average(NamedTuple):
    """A measure's mean over replicates, and the Monte Carlo standard error of that mean."""

    mean: float
    error: float


class Job(NamedTuple):
    """Some replicates of one design. Each estimator's measures are named after it, as in "bols power"."""

    design: Design
    truth: Truth
    replicates: int
    seed: tuple[int, ...]

    def run(self) -> Sums:
        studies = simulate(self.design, self.truth, self.replicates, np.random.default_rng(self.seed))
        return _assignment_sums(self.design, studies) | _estimator_sums(self.design, studies)


def split(design: Design, truth: Truth, replicates: int, *seed: int) -> list[Job]:
    """The replicates as jobs of a size that depends on the design and the truth alone, each with a seed of its own."""
    noise_points = truth.noise.points if truth.noise else 0
    cells_in_study = (design.waves.count + noise_points + 16) * truth.means.size
    chunk = int(np.clip(2 * CHUNK_CELLS // cells_in_study, 1, 2000))
    starts = range(0, replicates, chunk)
    return [Job(design, truth, min(chunk, replicates - start), (*seed, start)) for start in starts]


def _active(design: Design) -> Bools:
    return np.isin(design.arms, design.active)


def _merit(design: Design, studies: Studies) -> Floats:
    """The true means (replicate, arm), turned so that higher is better. A retired arm is worst of all."""
    return np.where(_active(design), design.outcome.sign * studies.means, -np.inf)


def _assignment_sums(design: Design, studies: Studies) -> Sums:
    """Which arm each study picks, and how its participants fare. An arm's regret is its shortfall from the best."""
    tally = studies.tally
    active = _active(design)
    merit = _merit(design, studies)
    regret = np.where(active, merit.max(-1, keepdims=True) - merit, 0)
    eligible = active & (tally.totals.n > 0)
    apparent_merit = np.where(eligible, design.outcome.sign * standing(tally).effect, -np.inf)
    picked = apparent_merit.argmax(-1)
    simple_regret = regret[np.arange(len(picked)), picked]
    assigned = tally.assigned.sum((1, 2))
    units = assigned.sum(-1)
    return {
        "best_arm_rate": summed((simple_regret == 0).astype(float)),
        "mean_outcome": summed((assigned * studies.means).sum(-1) / units),
        "simple_regret": summed(simple_regret),
        "cumulative_regret": summed((assigned * regret).sum(-1)),
        "units": summed(units),
    }


def _estimator_sums(design: Design, studies: Studies) -> Sums:
    """How each estimator does on one contrast: of the rival, which is the truly best other arm, with the reference."""
    reference = design.reference_index
    is_reference = np.arange(len(design.arms)) == reference
    rival = np.where(is_reference, -np.inf, _merit(design, studies)).argmax(-1)
    replicates = len(rival)
    effect = studies.means[np.arange(replicates), rival] - studies.means[:, reference]
    two_arms = np.column_stack([np.full(replicates, reference), rival])
    pairs = Pairs(studies.tally.take(two_arms), 0, [1])
    sums: Sums = {}
    for method in METHODS:
        anytime = design.stop is not None and method != "ols"
        question = Question(design.analysis.level, design.analysis.margin, anytime)
        found = _contrast_sums(getattr(pairs, method)(), effect[:, None], question)
        sums |= {f"{method} {name}": values for name, values in found.items()}
    return sums


def _contrast_sums(statistic: Normal, effect: Floats, question: Question) -> Sums:
    """`effect` is the true contrast, (replicate, 1). Power is how often the interval clears the margin on its side."""
    result = statistic.infer(question)
    margin = question.margin
    detected = np.where(effect >= margin, result.ci_low > margin, result.ci_high < margin)
    covered = (result.ci_low <= effect) & (effect <= result.ci_high)
    centre, se = statistic.at(effect)
    return {
        "power": summed(detected.astype(float)),
        "ci_width": summed(result.ci_high - result.ci_low),
        "bias": summed(result.estimate - effect),
        "coverage": summed(np.where(np.isnan(result.ci_low), np.nan, covered)),
        "z": binned(ratio(centre - effect, se, np.nan)),
    }


def summed(values: Floats) -> Floats:
    """The count, sum and sum of squares of the values that are not NaN. `mean_and_error` reads them."""
    known = values[~np.isnan(values)]
    return np.array([len(known), known.sum(), known @ known])


def binned(z: Floats) -> Floats:
    """How many z statistics fall between each two Z_EDGES, and then how many are not NaN. `density` reads them."""
    known = z[~np.isnan(z)]
    counts, _ = np.histogram(known, Z_EDGES)
    return np.append(counts, len(known)).astype(float)


def merged(parts: Iterable[Sums]) -> Sums:
    """The sums of several jobs, as if they were one."""
    total: Sums = {}
    for part in parts:
        total = {name: total.get(name, 0) + values for name, values in part.items()}
    return total


def mean_and_error(sums: Floats) -> Average:
    count, total, squares = sums
    mean = ratio(total, count, np.nan)
    variance = ratio(squares, count) - mean**2
    variance_of_mean = ratio(variance, count - 1, np.nan)
    return Average(float(mean), float(np.sqrt(np.maximum(variance_of_mean, 0))))


def density(bins: Floats) -> Floats:
    """The density of a z statistic between each two Z_EDGES."""
    *counts, total = bins
    return np.asarray(np.array(counts) / max(total, 1) / np.diff(Z_EDGES))


def with_errors(sums: Sums, measures: dict[str, str]) -> dict[str, float]:
    """A table's row: for each column of `measures`, the mean of the measure that it names, and then its error."""
    row = {}
    for column, name in measures.items():
        average = mean_and_error(sums[name])
        row[column] = average.mean
        row[f"{column}_error"] = average.error
    return row
