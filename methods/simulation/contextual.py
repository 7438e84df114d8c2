"""Simulated studies in which the best arm depends on the person. They run unit by unit, through the live engine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import Codes, Covariate
from fieldwave.methods.draw.arms import draw_arms
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.policies.cohorts import History, Notes, cohort_of
from fieldwave.methods.policies.phases import final_policy
from fieldwave.methods.posterior import COARSE
from fieldwave.methods.simulation.performance import Sums, summed


@dataclass(frozen=True)
class Population:
    """Kinds of people, equally common, and their mean outcomes (kind, arm); higher is better."""

    codebook: list[Covariate]
    codes: Codes
    means: Floats
    residuals: Floats | None  # resampled; None for a binary outcome


class Course(NamedTuple):
    history: History
    kind: Ints  # of each row
    vectors: Floats  # (row, arm) propensities


def run_study(design: Design, population: Population, random: np.random.Generator) -> Course:
    engine = Engine(design, COARSE)
    arms = len(design.arms)
    history = History.empty(population.codebook)
    past = Cells(*np.zeros((3, 1, arms)))
    kinds = []
    vectors = []
    for wave, size in enumerate(design.waves.sizes):
        kind = random.integers(len(population.codes), size=size)
        unit = len(history.unit) + np.arange(size)
        cohort = cohort_of(population.codes[kind], arms, unit)
        notes = Notes()
        if engine.contextual:
            profile, weights, notes = engine.contextual_weights(history, cohort, wave + 1)
        else:
            profile = 0 * kind
            weights = engine.weights(past, wave + 1, np.array([size]))
        arm = draw_arms(
            random.bytes(32), unit, profile, weights, fixed=design.draw == "fixed", capacity=engine.capacity
        )
        mean = population.means[kind, arm]
        outcome = (
            (random.random(size) < mean) * 1.0
            if population.residuals is None
            else mean + random.choice(population.residuals, size)
        )
        past = engine.remember(past, Cells.tabulate(arm, (1, arms), Cells.of(outcome)))
        history = history.then(cohort, arm, outcome, weights[profile, arm] / TOTAL, notes)
        kinds.append(kind)
        vectors.append(weights[profile] / TOTAL)
    return Course(history, np.concatenate(kinds), np.vstack(vectors))


class Job(NamedTuple):
    design: Design
    population: Population
    seed: tuple[int, ...]

    def run(self) -> Sums:
        history, kind, _ = run_study(self.design, self.population, np.random.default_rng(self.seed))
        means = self.population.means
        evaluated = np.array([bool(notes.evaluation) for notes in history.notes])
        policy = final_policy(history.where(~evaluated[history.wave]), self.design)
        value = np.take_along_axis(means, policy.assign(history.codebook, self.population.codes)[:, None], 1).mean()
        measures = {
            "mean_outcome": means[kind, history.arm].mean(),
            "regret": (means.max(1)[kind] - means[kind, history.arm]).mean(),
            "policy_value": value,
            "gain_over_best_arm": value - means.mean(0).max(),
            "best_arm_rate": policy.best_arm == means.mean(0).argmax(),
        }
        return {name: summed(name, np.array([each], float)) for name, each in measures.items()}
