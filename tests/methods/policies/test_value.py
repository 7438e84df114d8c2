"""Learning a policy and valuing it."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies import value
from fieldwave.methods.policies.cohorts import cohort_of
from fieldwave.methods.policies.evidence import Evidence
from fieldwave.methods.policies.model import prior_system
from fieldwave.methods.policies.predictions import LEVEL_PRECISION, left_out_predictions
from fieldwave.methods.policies.prioritising import curves
from fieldwave.methods.simulation.contextual import run_study
from tests.support.simulations import targeting
from tests.support.simulations.bounds import nominal


def test_linear_thompson_matches_draws_from_its_posterior():
    plan, random = targeting.contextual("linear_thompson"), np.random.default_rng(0)
    history = run_study(plan, targeting.population("linear"), random).history
    history = history.where(history.wave < 1)
    engine = Engine(plan.model_copy(update={"rule": plan.rule.model_copy(update={"floor": 1e-9})}))
    _, weights, _ = engine.contextual_weights(history, cohort_of(targeting.CODES[[77]], 8), 2)
    x, new = (
        np.column_stack([np.ones(len(codes)), (codes - 2) / np.sqrt(2)])
        for codes in (history.codes, targeting.CODES[[77]])
    )
    y, fits, squares = history.outcome - history.outcome.mean(), [], history.outcome.var()
    for arm in range(8):
        own = history.arm == arm
        inverse = np.linalg.inv(x[own].T @ x[own] + np.diag([0.25, 8, 8, 8, 8]))
        fits.append((inverse @ x[own].T @ y[own], inverse))
        squares += np.square(y[own] - x[own] @ fits[-1][0]).sum()
    draws = [random.multivariate_normal(mean, squares / len(y) * inverse, 200_000) @ new[0] for mean, inverse in fits]
    assert weights[0] / 1e9 == pytest.approx(np.bincount(np.argmax(draws, 0), minlength=8) / 200_000, abs=0.005)


def test_contextual_weights_match_the_papers_formula_on_a_square_matrix():
    random = np.random.default_rng(0)
    wave, hardness = np.repeat(np.arange(4), [5, 9, 3, 7]), random.uniform(1, 20, (4, 24))
    h = hardness[wave] ** -0.5  # h[t, s]: the weight of step t at the covariates of step s
    assert value.contextual_weights(wave, hardness) == pytest.approx(np.diag(h) / h.sum(0))


def test_left_out_predictions_match_a_regression_fitted_again_without_each_row():
    random = np.random.default_rng(0)
    wave, arm = np.repeat([0, 2, 3], [8, 1, 11]), random.integers(3, size=20)
    features, y = random.normal(size=(20, 2)), random.normal(size=20) + wave
    x = np.column_stack([np.ones(20), features])
    centre = y[:8].mean()

    def design(arms):
        return np.hstack([(np.eye(3)[arms][:, :, None] * x[:, None]).reshape(20, 9), np.eye(4)[wave]])

    prior = block_diag(prior_system(3, 3), LEVEL_PRECISION * np.eye(4))
    expected = []
    for row in range(20):
        others = (wave <= wave[row]) & (np.arange(20) != row)
        z = design(arm)[others]
        fit = np.linalg.solve(z.T @ z + prior, z.T @ (y[others] - centre))
        expected.append([design(np.full(20, each))[row] @ fit + centre for each in range(3)])
    assert left_out_predictions(features, wave, arm, y, 3) == pytest.approx(np.array(expected))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, survey in targeting.SURVEYS.items() if survey.rarest > 0.01])
def test_intervals_cover_however_the_waves_were_surveyed(name):
    survey = targeting.SURVEYS[name]
    runs = 2000 if survey.effect < 0.1 else 500  # rare events make intervals a little cautious, so measure more finely
    assert targeting.survey_coverage(survey, runs) == nominal(runs)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, survey in targeting.SURVEYS.items() if survey.rarest < 0.01])
def test_intervals_cover_when_hardly_anyone_stands_in_for_a_tenth_of_the_people(name):
    assert targeting.survey_coverage(targeting.SURVEYS[name], 200).min() >= 0.95


@pytest.fixture(scope="module")
def policy_intervals():
    return {
        kind: targeting.intervals(kind, "linear_thompson", 300, beliefs="pooled") for kind in ("four groups", "none")
    }


@pytest.mark.parametrize("estimand", ["value", "difference"])
@pytest.mark.slow
def test_policy_intervals_cover(policy_intervals, estimand):
    """Both populations are pooled, under each kind of weights. Neither may hide behind the other."""
    by_population = [getattr(found, estimand) for found in policy_intervals.values()]
    pooled = np.vstack(by_population)
    pooled = pooled[~np.isnan(pooled).any(1)]
    assert pooled.mean(0) == nominal(len(pooled))
    assert all(np.nanmean(held, 0).min() > 0.91 for held in by_population)


@pytest.mark.slow
def test_targeting_is_said_to_help_where_it_does_and_rarely_elsewhere(policy_intervals):
    assert policy_intervals["four groups"].helps.mean() > 0.1
    assert policy_intervals["none"].helps.mean() <= 0.05


@pytest.mark.slow
def test_tree_bagging_learns_as_well_as_a_plain_trial_with_less_regret():
    plain = targeting.learned("four groups", "uniform", 12)
    bagging = targeting.learned("four groups", "tree_bagging", 12)
    assert bagging.gain.mean > plain.gain.mean - 2 * np.hypot(bagging.gain.error, plain.gain.error)
    assert bagging.regret.mean < 0.85 * plain.regret.mean


def test_the_curves_and_rate_cover():
    held, random = [], np.random.default_rng(0)
    truth = [0.375, 0.25, 0.25, 1 / 12]  # Qini, TOC and the two RATEs, for an effect that is uniform on 0 to 1
    for _ in range(1000):
        effect = random.random(500)
        score, ones = effect + 2 * random.normal(size=500), np.ones(500)
        evidence = Evidence(score, ones, np.tile([1, 0], (500, 1)), ones, score, np.zeros(500, int))
        found = curves(evidence, effect, ones, np.array([0.5]), binary=False)
        rows = [each.row(Question()) for each in (*found.qini, *found.toc, *found.rate)]
        held.append([row["ci_low"] < true < row["ci_high"] for row, true in zip(rows, truth, strict=True)])
    assert np.mean(held, 0) == nominal(1000)


@pytest.mark.parametrize(("beliefs", "misled"), [("wave_effects", False), ("pooled", True)])
def test_linear_thompson_is_not_misled_by_a_level_that_rose_while_one_arm_was_favoured(beliefs, misled):
    plan = targeting.contextual("linear_thompson")
    history = run_study(plan, targeting.population("none"), np.random.default_rng(0)).history
    late = history.wave >= 5
    arm = np.where(late & (np.arange(len(late)) % 5 > 0), 3, np.arange(len(late)) % 8)
    noise = 0.1 * np.random.default_rng(1).standard_normal(len(late))
    history = history._replace(arm=arm, outcome=late + noise - 0.05 * (arm == 3))
    engine = Engine(plan.model_copy(update={"rule": plan.rule.model_copy(update={"beliefs": beliefs, "floor": 1e-9})}))
    _, weights, _ = engine.contextual_weights(history, cohort_of(targeting.CODES[[62]], 8), 6)
    assert np.ptp(weights) > 0
    assert (weights[0].argmax() == 3) == misled
