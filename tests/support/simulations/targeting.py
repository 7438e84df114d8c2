"""Contextual rules on simulated people: what they learn, what they cost, and whether policy intervals hold."""

from itertools import product
from typing import NamedTuple

import numpy as np

from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import Covariate, features
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.cohorts import cohort_of
from fieldwave.methods.policies.learn import learn_policy
from fieldwave.methods.policies.valuation import policy_value, scored
from fieldwave.methods.simulation.contextual import Job, Population, run_study
from fieldwave.methods.simulation.performance import Average, mean_and_error, merged
from tests.support.simulations.studies import design

CODES = np.array(list(product(range(5), repeat=4)), np.int8)
CODEBOOK = [Covariate.ordinal(name, list("12345")) for name in "abcd"]
NOISE = np.random.default_rng(0).standard_normal(10_000)
LEARNING_WAVES = 6  # of ten; the policy is valued on the rest


class Learned(NamedTuple):
    gain: Average  # of the policy learned, over the best single arm
    regret: Average  # of the participants


class PolicyIntervals(NamedTuple):
    """Of one study or of many: whether intervals cover the policy's value, and its difference from the best single arm.

    Each has two columns, for wave weights and for contextual weights. A policy that is that arm has no difference: NaN.
    """

    value: np.ndarray
    difference: np.ndarray
    helps: np.ndarray  # whether targeting is said to help


def population(kind):
    """Eight arms, noise of standard deviation 1, and a covariate that predicts the outcome under every arm."""
    a, b, c, d = CODES.T[..., None] - 2.0
    arm = np.arange(8)
    effects = {
        "two groups": 0.4 * (arm == np.where(a > 0, 1, 2)),
        "four groups": 0.5 * (arm == 2 * (a > 0) + (b >= 0)),
        "linear": 0.15 * (a * np.cos(arm * np.pi / 4) + b * np.sin(arm * np.pi / 4)),
        "interaction only": 0.5 * (arm == np.where((a > 0) ^ (b > 0), 3, 4)),
        "small subgroup": 0.25 * (arm == 5) + 0.9 * (arm == 6) * (a == 2) * (c >= 0),
        "none": 0.05 * arm + 0 * a,
    }
    return Population(CODEBOOK, CODES, effects[kind] + 0.3 * d, (NOISE - NOISE.mean()) / NOISE.std())


def contextual(rule, **settings):
    return design(8, 10, 300, rule, outcome="continuous", top={"roster": {"covariates": list("abcd")}}, **settings)


def learned(kind, rule, runs):
    sums = merged(Job(contextual(rule), population(kind), (1, run)).run() for run in range(runs))
    return Learned(mean_and_error(sums["gain_over_best_arm"]), mean_and_error(sums["regret"]))


def as_log(plan, course):
    history = course.history
    rows = len(history.arm)
    return Log(
        arms=plan.arms,
        waves=list(range(plan.waves.count)),
        wave=history.wave,
        arm=history.arm,
        outcome=Cells.of(history.outcome),
        assigned=np.ones(rows),
        propensity=history.propensity,
        vectors=course.vectors,
        profile=np.arange(rows),
        covariates=features(CODEBOOK, history.codes),
    )


def replay(plan, history, rows):
    """The propensities that each wave after the learning waves would have given `rows`."""
    engine = Engine(plan)
    cohort = cohort_of(history.codes[rows], len(plan.arms))
    for wave in range(LEARNING_WAVES, plan.waves.count):
        profile, weights, _ = engine.contextual_weights(history.where(history.wave < wave), cohort, wave + 1)
        yield weights[profile] / TOTAL


def study_intervals(plan, world, random):
    """As the report does it: learn a policy on the early waves, and value it on the others."""
    course = run_study(plan, world, random)
    test = course.history.wave >= LEARNING_WAVES
    rows = scored(as_log(plan, course))
    early, data = rows.where(~test), rows.where(test)
    arms = np.arange(len(plan.arms))
    policy = learn_policy(CODEBOOK, course.history.codes[~test], early.learning_scores(), early.wave, arms)
    replayed = dict(enumerate(replay(plan, course.history, test), LEARNING_WAVES))

    def infer(contrast):
        by_row = contrast[course.kind[test]]
        return [policy_value(data, by_row, each).measured.statistic.infer(Question()) for each in (None, replayed.get)]

    def cover(results, contrast):
        if not contrast.any():
            return [np.nan, np.nan]
        truth = (contrast * world.means).sum(1).mean()
        return [found.ci_low.item() <= truth <= found.ci_high.item() for found in results]

    always = np.eye(len(plan.arms))
    chosen = always[policy.assign(CODEBOOK, CODES)]
    lead = chosen - always[policy.best_arm]
    by_wave, by_context = infer(lead)
    return PolicyIntervals(
        cover(infer(chosen), chosen), cover([by_wave, by_context], lead), by_context.ci_low.item() > 0
    )


def intervals(kind, rule, runs, seed=0, **settings):
    """The PolicyIntervals of `runs` studies, with a row for each."""
    plan = contextual(rule, **settings)
    world = population(kind)
    studies = [study_intervals(plan, world, np.random.default_rng([2, seed, run])) for run in range(runs)]
    return PolicyIntervals(*(np.array(column, float) for column in zip(*studies, strict=True)))


class Survey(NamedTuple):
    """A log of three arms, where the second helps people with x above 0 and the chances lean toward it for them."""

    sizes: tuple  # of the waves
    level: tuple | float = 0.3  # the mean outcome, in each wave
    spread: tuple | float | None = None  # of the noise, in each wave; None for a binary outcome
    surveyed: tuple | float = 1.0  # the share with an outcome, in each wave
    responding: tuple = (1, 1, 1)  # a further share, in each arm
    effect: float = 0.1
    rarest: float = 0.1  # the second arm's propensity for the people with the highest x


SURVEYS = {
    "Early waves blank": Survey((600,) * 4, surveyed=(0, 0, 0, 1)),
    "Early waves 1% surveyed": Survey((600,) * 4, surveyed=(0.01, 0.01, 0.01, 1)),
    "Every wave 1% surveyed": Survey((5000,) * 4, surveyed=0.01),
    "Pilots at 20%, then large waves at 4%": Survey((150,) * 4 + (2500,) * 2, (0.2,) * 4 + (0.04,) * 2, effect=0.02),
    "Pilots of another level and spread": Survey((60,) * 4 + (1500,) * 2, (9,) * 4 + (0,) * 2, (4,) * 4 + (1,) * 2),
    "Arms respond at 90%, 30% and 60%": Survey((600,) * 4, responding=(0.9, 0.3, 0.6)),
    "A rate of 0.5%, and propensities of .0006": Survey((2500,) * 2, 0.005, effect=0, rarest=0.0006),
    "Continuous, and propensities of .0006": Survey((2500,) * 2, 0, 1, effect=0.5, rarest=0.0006),
}


def survey_intervals(survey, random):
    """The table rows of the policy "second arm if x is above 0" and of its lead over the first arm, with the truths."""
    wave = np.repeat(np.arange(len(survey.sizes)), survey.sizes)
    rows = np.arange(len(wave))

    def by_row(by_wave):
        return np.broadcast_to(by_wave, len(survey.sizes))[wave]

    x = random.uniform(-1, 1, len(wave))
    second = np.select([x > 0.8, x > 0], [survey.rarest, 0.6], 0.2)
    vectors = np.column_stack([(1 - second) / 2, second, (1 - second) / 2])
    arm = (random.random((len(wave), 1)) > vectors.cumsum(1)[:, :2]).sum(1)
    mean = by_row(survey.level) + survey.effect * (x + (arm == 1) * np.sign(x)) / 2
    if survey.spread is None:
        outcome = (random.random(len(wave)) < mean) * 1.0
    else:
        outcome = mean + by_row(survey.spread) * random.standard_normal(len(wave))
    heard = random.random(len(wave)) < by_row(survey.surveyed) * np.array(survey.responding)[arm]
    log = Log(
        arms=list("abc"),
        waves=list(range(len(survey.sizes))),
        wave=wave,
        arm=arm,
        outcome=Cells.of(np.where(heard, outcome, np.nan)),
        assigned=np.ones(len(wave)),
        propensity=vectors[rows, arm],
        vectors=vectors,
        profile=rows,
        covariates=x[:, None],
    )
    data = scored(log)
    policy = np.eye(3)[(x[heard] > 0) * 1]
    lead = survey.effect / 4
    value = by_row(survey.level)[heard].mean() + lead
    contrasts = ((policy, value), (policy - np.eye(3)[0], lead))
    return [(policy_value(data, contrast).measured.row(Question()), truth) for contrast, truth in contrasts]


def survey_coverage(survey, runs, seed=0):
    """How often the intervals hold the policy's value, and its lead."""
    studies = (survey_intervals(survey, np.random.default_rng([3, seed, run])) for run in range(runs))
    return np.mean([[row["ci_low"] <= truth <= row["ci_high"] for row, truth in study] for study in studies], 0)
