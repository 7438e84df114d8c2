"""Panels with few units on one side, or without noise."""

import re

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.analysis.panel import estimate_panel
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel import counterfactuals, resampling
from fieldwave.methods.panel.timing import assigned_timing
from fieldwave.methods.panel.twoway import Panel, fit_lags, lagged, small_sample
from fieldwave.reports.about import About
from tests.support.simulations.bounds import slack
from tests.support.simulations.rollouts import past_panel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def two_sides(treated, controls, seed=0, noise=(1, 1)):
    """The treated start in the fourth of six periods, and the effect is 2. `noise` scales each side's outcomes."""
    side = np.repeat([0, 1], [treated, controls])[:, None]
    on = (side == 0) & (np.arange(6) >= 3)
    past = past_panel(treated + controls + 1, 6, seed)
    own = np.random.default_rng([seed, 1]).normal(size=on.shape) * (np.array(noise)[side] - 1)
    return Panel(past[1:] + own + 2 * on, on)


def analysed(panel, lags=0):
    unit, when = np.indices(panel.outcome.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": unit, "when": when, "y": panel.outcome.ravel(), "on": panel.treated.ravel()})
    return fieldwave.analyze_panel(frame, unit="id", period="when", outcome="y", treated="on", lags=lags)


def changes(panel):
    """Each treated unit's and each control's mean after the start, less its mean before."""
    change = panel.outcome[:, 3:].mean(1) - panel.outcome[:, :3].mean(1)
    ever = panel.treated.any(1)
    return change[ever], change[~ever]


def assert_sound(result):
    assert not re.search(r"\bnan\b|\binf\b|–", " ".join(result.summary + result.warnings), re.IGNORECASE)
    for table in (result.estimates, result.lags):
        assert table["estimate"].notna().all()
        given = table.dropna()
        assert ((given["ci_low"] < given["estimate"]) & (given["estimate"] < given["ci_high"])).all()


@pytest.mark.parametrize(("treated", "controls"), [(18, 3), (8, 8), (2, 2), (3, 4), (5, 12)])
def test_few_units_get_the_errors_of_a_two_sample_comparison(treated, controls):
    panel = two_sides(treated, controls)
    result = analysed(panel)
    ours, theirs = changes(panel)
    welch = np.sqrt(ours.var(ddof=1) / treated + theirs.var(ddof=1) / controls)
    assert result.estimates.loc[0, ["estimate", "se"]].tolist() == pytest.approx([ours.mean() - theirs.mean(), welch])
    assert result.estimates["errors"].tolist() == ["jackknife"] * 4
    assert result.lags["se"].notna().all()
    assert_sound(result)


def test_the_shared_panel_with_three_controls(shared):
    path = shared / "faults" / "panel_three_controls.csv"
    result = fieldwave.analyze_panel(path, unit="u", period="year", outcome="y", treated="d")
    assert result.estimates.loc[0, ["estimate", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [2.04, 1.96, 2.11], abs=0.005
    )


@pytest.mark.parametrize(("treated", "controls"), [(1, 2), (1, 20), (20, 1), (1, 1)])
def test_a_lone_unit_gives_an_estimate_and_no_clustered_error(treated, controls):
    panel = two_sides(treated, controls)
    result = analysed(panel)
    ours, theirs = changes(panel)
    assert result.lags["estimate"].iloc[-1] == pytest.approx(ours.mean() - theirs.mean())
    assert result.lags["se"].isna().all()
    assert result.estimates["errors"].tolist() == (["placebo"] * 4 if controls > 1 else [])
    assert any("no interval" in line for line in result.warnings)
    assert_sound(result)


def test_only_the_lag_that_one_unit_reaches_has_no_error():
    on = np.arange(6) >= np.array([3, *[5] * 11, *[9] * 12])[:, None]
    result = analysed(Panel(past_panel(24, 6) + on, on), lags=1)
    assert result.lags["se"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize("effect", [0, 2])
def test_outcomes_without_noise_give_no_interval(effect):
    on = two_sides(12, 12).treated
    result = analysed(Panel(0.1 * np.arange(6) + np.full((24, 1), 0.7) + effect * on, on), lags=1)
    assert result.estimates["estimate"].tolist() == pytest.approx([effect] * 4, abs=1e-9)
    assert result.estimates["errors"].tolist() == ["none"] * 4
    assert result.lags["ci_low"].isna().all()
    assert "interval" not in result.summary[0]
    assert "Errors come from" not in result.to_html()
    assert_sound(result)


def covers(statistic):
    found = statistic.infer(Question())
    return found.ci_low[-1] <= 2 <= found.ci_high[-1]


@pytest.mark.slow
@pytest.mark.parametrize(("treated", "controls", "noise"), [(45, 4, (1, 4)), (8, 8, (1, 1)), (5, 30, (4, 1))])
def test_intervals_cover_when_the_smaller_side_is_as_noisy_or_noisier(treated, controls, noise):
    held = []
    for seed in range(500):
        panel = two_sides(treated, controls, seed, noise)
        fit = counterfactuals.did(panel)
        by_method = resampling.estimate(panel, fit, counterfactuals.did, resampling.resamples(panel))
        by_lag = small_sample(fit_lags(panel.outcome, lagged(panel.treated, 1)), panel)
        held.append([covers(by_method), covers(by_lag)])
    coverage = np.mean(held, 0)
    assert coverage.min() > 0.95 - slack(500)
    assert coverage.max() < 0.99


@pytest.mark.slow
def test_every_method_covers_with_three_controls():
    held = []
    for seed in range(500):
        panel = two_sides(6, 3, seed)
        resampled = resampling.resamples(panel)
        fitted = counterfactuals.imputers(panel).values()
        held.append([covers(resampling.estimate(panel, fit, impute, resampled)) for fit, impute in fitted])
    assert np.mean(held, 0).min() > 0.95 - slack(500)


@pytest.mark.parametrize("waves_with_outcomes", [0, 1])
def test_a_rollout_that_has_only_begun_says_so(waves_with_outcomes):
    on = np.arange(3) >= np.arange(8)[:, None] // 2
    outcome = np.where(np.arange(3) < waves_with_outcomes, past_panel(8, 3), np.nan)
    about = About("schools", "y", binary=False, lower=False, ledger="0" * 64)
    result = estimate_panel(Panel(outcome, on), assigned_timing(on, np.arange(3)), list("123"), 1, Question(), about)
    assert result.summary == ["Too few waves have outcomes to estimate an effect."]


def test_a_binary_outcome_has_one_scale_in_its_sentences():
    on = two_sides(6, 6).treated
    about = About("schools", "y", binary=True, lower=False)
    result = estimate_panel(
        Panel(1.0 * on, on), assigned_timing(on, np.arange(6)), list("123456"), 0, Question(), about
    )
    assert result.summary[0].endswith("The 4 methods give 100 percentage points.")


@pytest.mark.slow
@pytest.mark.parametrize("treated", [1, 3])
def test_placebos_cover_when_the_few_treated_units_are_noisier(treated):
    held = []
    for seed in range(500):
        panel = two_sides(treated, 12, seed, (4, 1))
        fit = counterfactuals.did(panel)
        held.append(covers(resampling.estimate(panel, fit, counterfactuals.did, resampling.resamples(panel))))
    assert np.mean(held) > 0.95 - slack(500)
