import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fieldwave
from benchmarks import rollouts
from fieldwave.methods.panel.adaptive import planned_fractions, precise_enough
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.panel.twoway import Panel, additive_fit
from fieldwave.methods.simulation.rollouts import OPTIMAL, STOPPING
from tests.field import people

COLUMNS = {"unit": "id", "period": "wave", "outcome": "outcome", "treated": "on"}


def long_panel(units=40, periods=10, effect=1.0):
    unit, wave = np.indices((units, periods)).reshape(2, -1)
    since = wave - np.where(unit % 2, 4 + unit % 3, 99)
    outcome = rollouts.past_panel(units, periods).ravel() + effect * ((since >= 0) + 0.5 * (since >= 1))
    return pd.DataFrame({"id": unit, "wave": wave, "outcome": outcome, "on": (since >= 0) * 1, "lag": (since >= 1) * 1})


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


@pytest.mark.parametrize(("name", "lags"), [(OPTIMAL, 0), (OPTIMAL, 2), (STOPPING, 0)])
def test_intervals_cover_with_a_fixed_length_and_with_stopping(name, lags):
    _, covered, waves, _ = rollouts.design_row(name, lags, 600)
    assert covered == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / 600))
    assert (waves < 10) == (name == STOPPING)


def test_counterfactual_methods_cover():
    assert rollouts.counterfactual_coverage(16, 60).min() > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 60)


def test_stopping_reads_neither_the_effect_nor_the_other_half():
    treated = np.random.default_rng(0).random((100, 1)) < fieldwave.rollout_fractions(12)[:5]
    outcome = rollouts.past_panel(100, 5)
    other = outcome + 50 * treated + (np.arange(100) % 2)[:, None] * 9 * rollouts.past_panel(100, 5, 1)
    one, two = (planned_fractions(Panel(each, treated), 12, 0, 0.26) for each in (outcome, other))
    assert 5 < len(one) < 12
    assert one == pytest.approx(two)
    assert [precise_enough(Panel(other, treated), 0, target) for target in (0.05, 1)] == [False, True]


def play(study):
    while study.run().action == "issued":
        wave = len(study.study.waves)
        rows = pd.read_csv(study.list_path(wave).with_name("panel.csv"), dtype={"id": str})
        study.drop(
            f"{wave}.csv",
            rows[["id", "wave"]].assign(
                outcome=rows["past"] + wave + 2 * (rows["arm"] == "on") + study.random.normal(size=len(rows))
            ),
        )
    return fieldwave.report(study.root)


SCHOOLS = {
    "units": people(100, past=np.arange(100)),
    "arms": ["on", "off"],
    "control": "off",
    "outcome": {"type": "continuous"},
}


def test_a_live_rollout_follows_the_curve_within_blocks(field):
    study = field(
        **SCHOOLS,
        waves={"count": 5, "size": 80},
        roster={"covariates": ["past"]},
        rule={"kind": "rollout", "lags": 1, "blocks": 2},
    )
    result = play(study)
    starters = pd.concat(map(study.listed, range(1, 6)))
    assert (starters["id"].is_unique, set(starters["arm"])) == (True, {"on"})
    assert np.abs(result.adoption["treated"] - [0, 20, 40, 60, 80]).max() <= 1
    assert (
        (starters["past"].astype(int) < starters["past"].astype(int).median())
        .groupby(starters["wave"])
        .mean()
        .between(0.4, 0.6)
        .all()
    )
    assert study.study.waves[0].entry.body["notes"]["start_probabilities"] == [0, 0.25, 0.25, 0.25, 0.25]
    assert result.lags["ci_low"].iloc[-1] < 2 < result.lags["ci_high"].iloc[-1]
    assert (result.units, result.audit["findings"]) == (80, [])


def test_a_live_rollout_stops_on_precision(field):
    result = play(field(**SCHOOLS, waves={"count": 12, "size": 100}, rule={"kind": "rollout", "target_se": 0.4}))
    assert (result.periods < 8, result.about.sequential, result.audit["ok"]) == (True, "", True)
    assert "target precision" in result.changes["reason"][0]


def test_plan_compares_rollouts_on_a_past_panel(field):
    study = field(**SCHOOLS, waves={"count": 7, "size": 50}, rule={"kind": "rollout", "lags": 1})
    found = fieldwave.plan(study.root, pilot=long_panel(200, 30, 0), effect=0.5, replicates=200)
    error = found.designs.set_index("design")["mse"]
    assert error["optimal rollout"] < min(error["50/50 split"], error["before-after"])
    assert "linear rollout" in found.to_html()
