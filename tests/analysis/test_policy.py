"""Targeting and policy values on anyone's log."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.logs import analyze


def foreign(seed=0, rows=4000, effect=1.0):
    """Arm b helps those with x above 0 and harms the others; propensities depend on x and on the wave."""
    random = np.random.default_rng(seed)
    x, wave = random.normal(size=rows), np.arange(rows) * 5 // rows
    chance = 0.5 + 0.08 * wave * np.sign(x)
    treated = random.random(rows) < chance
    columns = {"arm": np.where(treated, "b", "a"), "y": x + effect * treated * np.sign(x) + random.normal(size=rows)}
    return pd.DataFrame(
        {"wave": wave, "x": x, "p_a": 1 - chance, "p_b": chance, "rule": np.where(x > 0, "b", "a")} | columns
    )


def test_any_policy_can_be_valued_from_a_foreign_log():
    frame, options = (
        foreign(),
        {"policy": "rule", "against": "a", "outcome": "y", "arm": "arm", "wave": "wave", "covariates": ["x"]},
    )

    def replay(wave):
        return 0.5 + 0.08 * int(wave) * np.sign(frame[["x"]].to_numpy()) * [-1, 1]

    one_column = frame.assign(p=frame["p_b"].where(frame["arm"] == "b", frame["p_a"]))
    results = [
        fieldwave.evaluate_policy(one_column, **options, **more).iloc[2]
        for more in ({"propensity": "p"}, {"propensity": "p_*"}, {"propensity": "p_*", "replay": replay})
    ]
    assert [row["weights"] for row in results] == ["equal", "by wave", "contextual"]
    assert all(row["ci_low"] < 0.5 < row["ci_high"] and row["se"] < 0.03 for row in results)


@pytest.mark.parametrize("learner", ["linear", "forest"])
def test_conditional_effects_rank_people_and_the_curves_show_it(learner):
    frame = foreign()
    result = analyze(frame, propensity="p_*", covariates=["x"], targeting=True, learner=learner)
    assert np.corrcoef(result.conditional_effects["effect_b"], np.sign(frame["x"]))[0, 1] > 0.75
    half = result.prioritising.query("budget == 0.5").set_index("measure")
    assert list(half["estimate"]) == pytest.approx([0.5, 1], abs=0.2)
    assert result.prioritising["p"].iloc[-1] < 1e-6


def test_waves_without_outcomes_prove_nothing():
    frame, options = foreign(effect=0), {"outcome": "y", "arm": "arm", "wave": "wave", "propensity": "p_*"}
    blank = frame.assign(y=frame["y"].mask(frame["wave"] >= 3))
    assert "not tested" in analyze(blank, propensity="p_*", covariates=["x"], targeting=True).summary[0]
    part, whole = (
        fieldwave.evaluate_policy(each, policy="rule", **options) for each in (frame[frame["wave"] < 3], blank)
    )
    pd.testing.assert_frame_equal(part, whole)
    with pytest.raises(fieldwave.InputError, match="cannot be valued"):
        fieldwave.evaluate_policy(frame.assign(y=frame["y"].mask(frame["arm"] == "b")), policy="b", **options)
    none = fieldwave.evaluate_policy(frame.assign(y=0), policy="b", **options)
    assert none["ci_high"][0] == pytest.approx(3 / 2000, rel=0.15)
