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

    def outcomes(self, kind: Ints, arm: Ints, random: np.random.Generator) -> Floats:
        """An outcome for each person, given their kind and their arm."""
        mean = self.means[kind, arm]
        if self.residuals is None:
            return np.asarray(random.random(len(mean)) < mean, float)
        return np.asarray(mean + random.choice(self.residuals, len(mean)))


class Course(NamedTuple):
    """What happened in one study, with a row for each participant."""

    history: History
    kind: Ints  # of each row
    vectors: Floats  # (row, arm) propensities


def run_study(design: Design, population: Population, random: np.random.Generator) -> Course:
    """One study, whose every wave is a fresh sample of the population."""
    engine = Engine(design, COARSE)
    arms = len(design.arms)
    history = History.empty(population.codebook)
    past = engine.beliefs.nothing(1)
    fixed = design.draw == "fixed"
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
            profile = np.zeros_like(kind)
            weights = engine.weights(past, wave + 1, np.array([size]))
        key = random.bytes(32)
        arm = draw_arms(key, unit, profile, weights, fixed=fixed, capacity=engine.capacity)
        outcome = population.outcomes(kind, arm, random)
        cells = Cells.tabulate(arm, (1, arms), Cells.of(outcome))
        past = engine.beliefs.remember(past, cells)
        history = history.then(cohort, arm, outcome, weights[profile, arm] / TOTAL, notes)
        kinds.append(kind)
        vectors.append(weights[profile] / TOTAL)
    return Course(history, np.concatenate(kinds), np.vstack(vectors))


class Job(NamedTuple):
    """One study: how its participants fare, and the true worth of the policy that is learned from it."""

    design: Design
    population: Population
    seed: tuple[int, ...]

    def run(self) -> Sums:
        course = run_study(self.design, self.population, np.random.default_rng(self.seed))
        history = course.history
        is_evaluation_wave = np.array([bool(notes.evaluation) for notes in history.notes])
        learning = history.where(~is_evaluation_wave[history.wave])
        policy = final_policy(learning, self.design)

        means = self.population.means
        received = means[course.kind, history.arm]
        best_possible = means.max(1)[course.kind]
        policy_arm = policy.assign(history.codebook, self.population.codes)
        policy_value = np.take_along_axis(means, policy_arm[:, None], 1).mean()
        arm_values = means.mean(0)
        measures = {
            "mean_outcome": received.mean(),
            "regret": (best_possible - received).mean(),
            "policy_value": policy_value,
            "gain_over_best_arm": policy_value - arm_values.max(),
            "best_arm_rate": policy.best_arm == arm_values.argmax(),
        }
        return {name: summed(np.array([value], float)) for name, value in measures.items()}
