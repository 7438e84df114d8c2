import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fieldwave
from fieldwave.methods.panel.adaptive import planned_fractions, precise_enough
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.panel.twoway import Panel, additive_fit
from fieldwave.methods.simulation.rollouts import OPTIMAL, STOPPING
from tests.support.logs import long_panel
from tests.support.simulations import rollouts
from tests.support.simulations.bounds import nominal, slack

COLUMNS = {"unit": "id", "period": "wave", "outcome": "outcome", "treated": "on"}


def test_reference_fractions():
    periods = np.arange(1, 10)
    assert fieldwave.rollout_fractions(9, 0) == pytest.approx((2 * periods - 1) / 18)
    assert fieldwave.rollout_fractions(9, 1) == pytest.approx((periods - 1) / 8)
    assert list(fieldwave.rollout_fractions(7, 2).round(3)) == [0, 0.111, 0.3, 0.5, 0.7, 0.889, 1]
    with pytest.raises(fieldwave.InputError, match="lags"):
        fieldwave.rollout_fractions(3, 2)


def test_proposition_99(shared):
    result = fieldwave.analyze_panel(
        shared / "california_prop99.csv", unit="State", period="Year", outcome="PacksPerCapita", treated="treated"
    )
    found = result.estimates.set_index("method")["estimate"]
    assert found[["did", "sc", "sdid"]].round(3).to_list() == [-27.349, -19.620, -15.604]
    assert found["mc"] == pytest.approx(-20.2, abs=0.3)
    assert result.to_html().count("<svg") == 2


def test_lagged_effects_match_statsmodels_on_a_panel_with_gaps():
    frame = long_panel().drop(index=[3, 58, 59, 200])
    fit = smf.ols("outcome ~ on + lag + C(id) + C(wave)", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame["id"], "use_correction": False}
    )
    result = fieldwave.analyze_panel(frame, **COLUMNS, lags=1)
    assert list(result.lags["estimate"]) == pytest.approx(
        [fit.params["on"], fit.params["lag"], fit.params[["on", "lag"]].sum()]
    )
    assert all(
        1 < ours / fit.bse[name] < 1.06 for ours, name in zip(result.lags["se"], ["on", "lag"], strict=False)
    )  # the small-sample correction
    assert list(result.estimates["method"]) == ["did", "mc"]
    assert "4 of 400 cells" in result.warnings[0]


def test_matrix_completion_solves_its_convex_problem():
    outcome, seen = rollouts.past_panel(12, 20), np.random.default_rng(0).random((12, 20)) < 0.8
    low_rank = np.zeros((12, 20))
    for _ in range(3000):  # the paper's own iteration, with a full SVD
        effects = additive_fit(outcome - low_rank, seen)
        u, s, v = np.linalg.svd(np.where(seen, outcome - effects, low_rank), full_matrices=False)
        low_rank = u * np.maximum(s - 2, 0) @ v
    assert complete(outcome, seen, 2.0)[0] == pytest.approx(effects + low_rank, abs=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: pd.concat([rows, rows[7:8]]), "rows 8, 401: one 'id' has several rows"),
        (lambda rows: rows.assign(on=rows["on"].mask(rows.index == 18, 0)), "row 19: 'on' switches off"),
        (lambda rows: rows.assign(on=rows["on"] * 2), "must be 0 or 1"),
        (lambda rows: rows.assign(on=0), "no effect can be told"),
        (lambda rows: rows.assign(on=(rows["wave"] > 4) * 1), "no effect can be told"),
    ],
)
def test_panels_that_cannot_be_analysed_are_refused_with_the_cause(change, message):
    with pytest.raises(fieldwave.InputError, match=message):
        fieldwave.analyze_panel(change(long_panel()), **COLUMNS)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "lags"), [(OPTIMAL, 0), (OPTIMAL, 2), (STOPPING, 0)])
def test_intervals_cover_with_a_fixed_length_and_with_stopping(name, lags):
    found = rollouts.design_means(rollouts.past_panel(), name, lags, 600)
    assert found["coverage"] == nominal(600)
    assert (found["waves"] < 10) == (name == STOPPING)


@pytest.mark.slow
def test_counterfactual_methods_cover():
    """The jackknife errs wide for the two synthetic methods, so they have no upper bound."""
    covered = rollouts.counterfactual_coverage(16, 500)
    assert covered["did"] == nominal(500)
    assert covered["mc"] == nominal(500)
    assert min(covered["sc"], covered["sdid"]) > 0.95 - slack(500)


def test_stopping_reads_neither_the_effect_nor_the_other_half():
    treated = np.random.default_rng(0).random((100, 1)) < fieldwave.rollout_fractions(12)[:5]
    outcome = rollouts.past_panel(100, 5)
    other = outcome + 50 * treated + (np.arange(100) % 2)[:, None] * 9 * rollouts.past_panel(100, 5, 1)
    one, two = (planned_fractions(Panel(each, treated), 12, 0, 0.26) for each in (outcome, other))
    assert 5 < len(one) < 12
    assert one == pytest.approx(two)
    assert [precise_enough(Panel(other, treated), 0, target) for target in (0.05, 1)] == [False, True]
