"""Seeded coverage. Bounds allow three Monte Carlo errors; benchmarks/coverage.py runs more."""

import numpy as np
import pytest

from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.methods.inference import batched, gains
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.simulation.studies import simulate
from tests.support.logs import log
from tests.support.simulations import coverage
from tests.support.simulations.bounds import nominal, slack
from tests.support.simulations.studies import design

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", coverage.SCENARIOS)
def test_default_contrasts_cover(name):
    found = coverage.contrast_coverage(name, 2000, ("bols", "aw_aipw"))
    for intervals in found.values():
        assert 0.94 - slack(2000) < intervals.coverage < 0.97 + slack(2000)


@pytest.mark.parametrize("name", ["4 arms at .02, 10 × 400", ".3/.35 drifting ±.1, 15 × 500"])
def test_the_control_fails_ols_does_not_cover(name):
    assert coverage.contrast_coverage(name, 1000, ("ols",))["ols"].coverage < 0.9


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["Calls, exploration, 17 × 600", "Normal at 50 ± 10, 10 × 100"])
def test_arm_values_cover(name, weighted):
    tally, means = simulate(*coverage.SCENARIOS[name], 1000, np.random.default_rng(0))
    assert 0.94 < coverage.covered(batched.values(tally, weighted=weighted).infer(Question()), means).mean() < 0.97


def test_score_estimators_and_the_published_bols_cover():
    methods, held = ["ipw", "aipw", "aw_aipw_constant", "aw_aipw_two_point", "bols_pooled"], 0
    for seed in range(600):
        estimators = Estimators(LogFile(log(seed, 100), Columns("arm", "wave", "y", "p")).log(), 0, decay=0.5)
        found = estimators.contrasts()
        held += np.array([coverage.covered(found[m].infer(Question()), 0.1)[1] for m in methods]) / 600
    assert held == nominal(600)


def test_the_winner_and_the_gains_cover_where_the_plain_interval_does_not():
    """The allowance for picking an arm is meant to err wide, so there is no upper bound."""
    plain, *allowing = coverage.winner_coverage(*coverage.WINNERS["32 equal arms, default rule"], 1000)
    assert plain < 0.8
    assert min(allowing) > 0.95 - slack(1000)


def test_equal_arms_show_no_gain_though_the_published_formula_does():
    tally, _ = simulate(design(6, 17, 600), coverage.rates(*[0.17] * 6), 2000, np.random.default_rng(0))
    earned = gains.gain(tally, np.ones(6)).estimate
    assert abs(earned.mean()) < 3 * earned.std() / np.sqrt(2000)
    assert (tally.totals.pooled(-1).mean > tally.totals.mean.mean(-1)).mean() > 0.98


@pytest.mark.parametrize("name", coverage.FACTORIALS)
def test_factorial_effects_cover(name):
    for covered in coverage.factorial_coverage(*coverage.FACTORIALS[name], 2000):
        assert 0.94 - slack(2000) < covered < 0.97 + slack(2000)


def test_confidence_sequences_hold_at_every_look_and_fixed_intervals_do_not():
    fixed, *sequences = coverage.sequence_coverage(*coverage.SCENARIOS[".5/.5, 25 × 100"], 1000)
    assert fixed < 0.8
    assert min(sequences) > 0.95


def test_covariates_that_explain_half_shorten_intervals_by_a_quarter():
    plain, *adjusted = coverage.covariate_coverage(1000)
    assert plain.coverage == nominal(1000)
    for intervals in adjusted:
        assert intervals.coverage == nominal(1000)
        assert intervals.width <= 0.76 * plain.width


def coverage_in_waves_of_one_unit(runs, *, chance, rate, missing):
    held = []
    for seed in range(runs):
        frame = log(seed, 1, np.tile([1 - chance, chance], (1000, 1)), (rate, rate), arms="ab")
        frame["y"] = frame["y"].mask(np.random.default_rng(seed + 1000).random(1000) < missing)
        estimators = Estimators(LogFile(frame, Columns("arm", "wave", "y", "p_*")).log(), 0)
        held.append(coverage.covered(estimators.statistic.infer(Question()), 0)[1])
    return np.mean(held)


def test_waves_of_one_unit_cover_with_missing_outcomes():
    assert coverage_in_waves_of_one_unit(800, chance=0.5, rate=0.5, missing=0.5) == nominal(800)


def test_waves_of_one_unit_cover_with_rare_outcomes():
    """The small arm expects one or two events, and intervals are widened for so few, so there is no upper bound."""
    assert coverage_in_waves_of_one_unit(500, chance=0.05, rate=0.03, missing=0) > 0.95 - slack(500)
