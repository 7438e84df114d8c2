"""A simulated panel with personal habits and drift, called in slots of limited capacity."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.studies import markdown
from fieldwave.design.model import Design
from fieldwave.methods.covariates import Covariate
from fieldwave.methods.draw.arms import draw_arms
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.cohorts import History, cohort_of
from fieldwave.methods.policies.value import gain_scores, weighted_value
from fieldwave.methods.rules import targeted

CODEBOOK = [Covariate.ordinal("occupation", list("abc")), Covariate.categorical("gender", {"female": 9, "male": 9})]


def panel_design(people, days, hours, waves=10, **rule):
    factors = {"day": [f"d{day}" for day in range(days)], "hour": [f"h{hour:02d}" for hour in range(hours)]}
    room = int(1.3 * people / (days * hours)) + 1
    settings = {
        "name": "simulated",
        "factors": factors,
        "capacity": {f"{day}-{hour}": room for day in factors["day"] for hour in factors["hour"]},
        "waves": {"count": waves, "size": people},
        "roster": {"covariates": ["occupation", "gender"], "repeat": {}},
        "outcome": {"type": "binary"},
        "rule": {"kind": "targeted", **rule},
    }
    return Design.model_validate(settings)


def course(people, days, hours, habit, binary, seed, waves=10):
    """For each targeted wave: the policy's true gain over uniform, an all-knowing scheduler's, and whether the interval
    held. Each person likes one time of day, which their covariates predict up to a personal `habit` (in days' lengths)
    that wanders. The level of engagement drifts too.
    """
    random, plan = np.random.default_rng(seed), panel_design(people, days, hours, waves)
    engine, slots, unit = Engine(plan), days * hours, np.arange(people)
    codes = np.column_stack([random.integers(3, size=people), random.integers(2, size=people)]).astype(np.int8)
    liked = 0.15 + 0.25 * codes[:, 0] + 0.2 * codes[:, 1] + habit * random.standard_normal(people)
    keen, time, cohort = (
        random.uniform(0, 0.15, (people, 1)),
        np.tile(np.linspace(0, 1, hours), days),
        cohort_of(codes, slots),
    )
    history, found = History.empty(CODEBOOK), []
    for wave in range(waves):
        liked = np.clip(liked + 0.02 * random.standard_normal(people), 0, 1)
        means = 0.1 + 0.05 * np.sin(wave) + keen + 0.5 * np.exp(-(((time - liked[:, None]) / 0.25) ** 2))
        profile, weights, notes = engine.contextual_weights(history, cohort, wave + 1)
        arm = draw_arms(random.bytes(32), unit, profile, weights, capacity=engine.capacity)
        outcome = (
            (random.random(people) < means[unit, arm]) * 1.0
            if binary
            else means[unit, arm] + 0.15 * random.standard_normal(people)
        )
        if notes.predicted_gain is not None:
            gain = ((weights[profile] / 1e9 - 1 / slots) * means).sum(1).mean() / 0.8
            oracle = (
                targeted.gains(
                    means, targeted.best_slots(means.copy(), cohort, engine.capacity, 0.2 / slots), cohort
                ).mean()
                if wave == waves - 1
                else np.nan
            )
            measured = weighted_value(
                gain_scores(weights / 1e9, profile, arm, outcome, 0.2 / slots), 0 * unit, np.ones(people)
            ).infer(Question())
            found.append((gain, oracle, notes.predicted_gain, measured.ci_low[0] <= gain <= measured.ci_high[0]))
        history = history.then(cohort, arm, outcome, weights[profile, arm] / 1e9, notes)
    return np.array(found)


def summary(people, days, hours, habit, binary, runs):
    courses = np.array([course(people, days, hours, habit, binary, seed) for seed in range(runs)])
    gain, oracle, predicted, _ = courses[:, -1].mean(0)
    return gain / oracle, gain, predicted, courses[..., 3].mean()


CASES = {
    "3,000 people, 12 slots, mild habits": (3000, 2, 6, 0.1, True, 60),
    "3,000 people, 12 slots, strong habits": (3000, 2, 6, 0.25, True, 60),
    "The same, with a continuous outcome": (3000, 2, 6, 0.25, False, 60),
    "3,000 people, 12 slots, habits only": (3000, 2, 6, 1.0, True, 60),
    "10,000 people, 91 slots, mild habits": (10_000, 7, 13, 0.1, True, 20),
    "10,000 people, 91 slots, strong habits": (10_000, 7, 13, 0.25, True, 20),
}


def main():
    with ProcessPoolExecutor(2) as pool:
        results = {name: pool.submit(summary, *case) for name, case in CASES.items()}
        rows = [
            [name, f"{each.result()[0]:.0%}", *(f"{value:.3f}" for value in each.result()[1:]), 9 * CASES[name][-1]]
            for name, each in results.items()
        ]
    yield (
        "scheduling",
        markdown(
            ["Panel", "Share of the all-knowing gain, wave 10", "True gain", "Predicted", "Coverage", "Intervals"], rows
        ),
    )
