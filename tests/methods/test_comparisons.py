"""Beliefs with wave effects, against a regression and against draws from the exact posterior."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons, merged_waves
from fieldwave.methods.engine import Engine
from fieldwave.methods.posterior import with_wave_effects
from fieldwave.methods.simulation.studies import Truth, simulate
from tests.support.logs import analyze, case, log
from tests.support.simulations.bounds import slack
from tests.support.simulations.studies import CALLS, design


def comparisons_of(tally):
    return Comparisons.of(tally.cells[..., 0, :])


def test_effects_and_their_variances_match_a_regression_on_waves():
    """Each arm's variance is estimated by itself, so the errors match only where that can be done precisely."""
    frame = log(size=5000, sd=1).assign(y=lambda rows: rows["y"] + rows["wave"])
    effect, variance = comparisons_of(case(frame).log.tally).effects(prior_units=1e-6)
    fit = smf.ols("y ~ arm + C(wave)", frame).fit()
    names = ["arm[T.b]", "arm[T.c]"]
    assert effect[1:] - effect[0] == pytest.approx(fit.params[names].to_numpy(), abs=1e-6)
    assert np.sqrt(variance[1:] + variance[0]) == pytest.approx(fit.bse[names].to_numpy(), rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_the_probability_of_being_best_is_close_to_that_of_the_correlated_posterior(seed):
    random = np.random.default_rng(seed)
    tally, _ = simulate(design(6, 17, 600), Truth(CALLS, drift=0.05), 1, random)
    cells = tally.cells[0, :, 0]
    gram = sum(np.diag(n) - np.outer(n, n) / n.sum() for n in cells.n)
    inverse = np.linalg.inv(gram + np.eye(6))
    mean = inverse @ (cells.n * (cells.mean - cells.pooled(-1).mean[:, None])).sum(0)
    draws = random.multivariate_normal(mean, inverse * cells.m2.sum() / (cells.n - 1).clip(0).sum(), 100_000)
    exact = np.bincount(draws.argmax(1), minlength=6) / 100_000
    assert with_wave_effects(Comparisons.of(cells)).prob_best() == pytest.approx(exact, abs=0.03)


def test_small_waves_are_merged_until_they_can_compare_arms():
    assert merged_waves(np.array([4.0, 4, 4, 0, 30, 10, 1])).tolist() == [0, 0, 0, 1, 1, 2, 3]


@pytest.mark.parametrize("size", [1, 300])
def test_the_engine_believes_what_the_report_says(size):
    frame = log(size=size, chances=np.full((600 // size, 3), 1 / 3), means=(0.3, 0.33, 0.35))
    cells = case(frame).log.tally.cells
    engine = Engine(design(3, 10, 100))
    past = engine.beliefs.nothing(1)
    for wave in range(len(cells.n)):
        past = engine.beliefs.remember(past, cells[wave])
    assert engine.prob_best(past) == pytest.approx(analyze(frame).arms["prob_best"].to_numpy(), abs=1e-9)


def test_an_arm_with_one_success_of_ten_is_not_certain_to_beat_a_rare_rate():
    n, rate = np.array([[1000.0, 10]]), np.array([[0.005, 0.1]])
    assert with_wave_effects(Comparisons.of(Cells(n, rate, n * rate * (1 - rate)))).prob_best()[1] < 0.95


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.3, 0.01])
def test_drift_makes_no_arm_look_certain(rate):
    def certain(drift):
        truth = Truth(np.array([rate, rate]), drift=drift)
        tally, _ = simulate(design(2, 17, 600), truth, 2000, np.random.default_rng(0))
        return (with_wave_effects(comparisons_of(tally)).prob_best().max(-1) > 0.995).mean()

    assert certain(0) < 0.03
    assert certain(rate / 2) < 0.03


@pytest.mark.slow
def test_drift_stops_no_more_studies_on_a_worse_arm_unless_beliefs_are_pooled():
    def stops_wrongly(drift, **rule):
        plan = design(6, 17, 600, top={"stop": {"prob_best": 0.95}}, **rule)
        tally, _ = simulate(plan, Truth(CALLS, drift=drift), 1000, np.random.default_rng(0))
        stopped = tally.size[:, -1].sum((1, 2)) == 0
        pooled = rule.get("beliefs") == "pooled"
        leader = (tally.totals.mean if pooled else comparisons_of(tally).effects()[0]).argmax(-1)
        return (stopped & (leader != CALLS.argmax())).mean()

    assert stops_wrongly(0.05) < stops_wrongly(0) + slack(1000)
    assert stops_wrongly(0.05, beliefs="pooled") > 0.1
