"""How well a design does over simulated studies. A job's result depends on the job alone, not on who runs it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.winner import arm_effects
from fieldwave.methods.simulation.studies import Studies, Truth, simulate

METHODS = ("bols", "aw_aipw", "ols")
Z_EDGES = np.linspace(-4, 4, 33)
CHUNK_CELLS = 200_000  # small enough for the processor's cache to help, and for memory not to grow with replicates

Sums = dict[str, Floats]  # for each measure: count, sum and sum of squares; for each statistic: its histogram


class Job(NamedTuple):
    design: Design
    truth: Truth
    replicates: int
    seed: tuple[int, ...]

    def run(self) -> Sums:
        studies = simulate(self.design, self.truth, self.replicates, np.random.default_rng(self.seed))
        return {name: summed(name, values) for name, values in measure(self.design, studies).items()}


def split(design: Design, truth: Truth, replicates: int, *seed: int) -> list[Job]:
    width = design.waves.count + (truth.noise[0].shape[-1] if truth.noise else 0) + 16
    chunk = int(np.clip(2 * CHUNK_CELLS // (width * truth.means.size), 1, 2000))
    return [Job(design, truth, min(chunk, replicates - start), (*seed, start)) for start in range(0, replicates, chunk)]


def measure(design: Design, studies: Studies) -> dict[str, Floats]:
    """One value for each replicate. Contrasts are of the truly best other arm with the reference."""
    tally = studies.tally
    sign = design.outcome.sign
    base = design.reference_index
    active = np.isin(design.arms, design.active)
    merit = np.where(active, sign * studies.means, -np.inf)
    rows = np.arange(len(studies.means))
    picked = np.where(active & (tally.totals.n > 0), sign * arm_effects(tally), -np.inf).argmax(-1)
    assigned = tally.assigned.sum((1, 2))
    regret = np.where(active, merit.max(-1, keepdims=True) - merit, 0)
    found = {
        "best_arm_rate": (regret[rows, picked] == 0) * 1.0,
        "mean_outcome": (assigned * studies.means).sum(-1) / assigned.sum(-1),
        "simple_regret": regret[rows, picked],
        "cumulative_regret": (assigned * regret).sum(-1),
        "units": assigned.sum(-1),
    }
    rival = np.where(np.arange(len(design.arms)) == base, -np.inf, merit).argmax(-1)
    effect = (studies.means[rows, rival] - studies.means[:, base])[:, None]
    pairs = Pairs(tally.take(np.column_stack([np.full(len(rows), base), rival])), 0, [1])
    margin, level = design.analysis.margin, design.analysis.level
    for method in METHODS:
        statistic = getattr(pairs, method)()
        result = statistic.infer(Question(level, margin, design.stop is not None and method != "ols"))
        centre, se = statistic.at(effect)
        beyond = np.where(effect >= margin, result.ci_low > margin, result.ci_high < margin)
        measures = {
            "power": beyond * 1.0,
            "ci_width": result.ci_high - result.ci_low,
            "bias": result.estimate - effect,
            "coverage": np.where(
                np.isnan(result.ci_low), np.nan, (result.ci_low <= effect) & (effect <= result.ci_high)
            ),
            "z": ratio(centre - effect, se, np.nan),
        }
        found |= {f"{method} {name}": values[:, 0] for name, values in measures.items()}
    return found


def summed(name: str, values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    if name.endswith(" z"):
        return np.append(np.histogram(known, Z_EDGES)[0], len(known)).astype(float)
    return np.array([len(known), known.sum(), known @ known])


def merged(parts: Iterable[Sums]) -> Sums:
    total: Sums = {}
    for part in parts:
        total = {name: total.get(name, 0) + values for name, values in part.items()}
    return total


def mean_and_error(sums: Floats) -> tuple[float, float]:
    """A measure's mean over replicates, and its Monte Carlo standard error."""
    count, total, squares = sums
    mean = ratio(total, count, np.nan)
    return float(mean), float(np.sqrt(np.maximum(ratio(ratio(squares, count) - mean**2, count - 1, np.nan), 0)))


def with_errors(sums: Sums, measures: dict[str, str]) -> dict[str, float]:
    pairs = {column: mean_and_error(sums[name]) for column, name in measures.items()}
    return {
        column + suffix: pair[index] for column, pair in pairs.items() for index, suffix in enumerate(("", "_error"))
    }
