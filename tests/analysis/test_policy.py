"""Targeting and policy values on anyone's log."""

import warnings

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
    frame, options = foreign(), {"outcome": "y", "arm": "arm", "wave": "wave", "propensity": "p_*"}
    blank = frame.assign(y=frame["y"].mask(frame["wave"] >= 3))
    one_arm = frame.assign(y=frame["y"].mask((frame["wave"] >= 2) & (frame["arm"] == "b")))
    assert (
        "not tested" in analyze(one_arm, propensity="p_*", covariates=["x"], targeting=True, all_waves=True).summary[0]
    )
    part, whole = (
        fieldwave.evaluate_policy(each, policy="rule", **options) for each in (frame[frame["wave"] < 3], blank)
    )
    pd.testing.assert_frame_equal(part, whole)
    with pytest.raises(fieldwave.InputError, match="cannot be valued"):
        fieldwave.evaluate_policy(frame.assign(y=frame["y"].mask(frame["arm"] == "b")), policy="b", **options)
    none = fieldwave.evaluate_policy(frame.assign(y=0), policy="b", **options)
    assert none["ci_high"][0] == pytest.approx(3 / 2000, rel=0.15)


COLUMNS = {"outcome": "y", "arm": "arm", "wave": "wave", "propensity": "p_*"}
TARGETING = {"propensity": "p_*", "covariates": ["x"], "targeting": True}


def valued(frame, **options):
    return fieldwave.evaluate_policy(frame, **COLUMNS | {"policy": "rule", "against": "a"} | options)


def coarse(seed=0, rows=4000):
    """With only six values of x."""
    frame = foreign(seed, rows)
    return frame.assign(x=np.floor(frame["x"].clip(-2.5, 2.5)))


@pytest.mark.parametrize("place", [-1, 2.5, 9])
def test_a_blank_wave_changes_nothing(place):
    frame = coarse()
    frame["x"] = np.where(frame["x"] >= 0, "high", "low")
    frame["wave"] *= 2
    blank = frame[:3000].assign(wave=int(2 * place), y=np.nan, p_a=0.5, p_b=0.5)
    blank["arm"] = np.random.default_rng(1).choice(["a", "b"], len(blank))
    blank.loc[:50, "x"] = None
    padded = pd.concat([blank, frame], ignore_index=True)
    pd.testing.assert_frame_equal(valued(padded, covariates=["x"]), valued(frame, covariates=["x"]))
    with_blank, without = analyze(padded, **TARGETING), analyze(frame, **TARGETING)
    assert without.summary[0].startswith("Targeting helps")
    assert (with_blank.policy, with_blank.summary[0]) == (without.policy, without.summary[0])
    pd.testing.assert_frame_equal(with_blank.targeting, without.targeting)
    pd.testing.assert_frame_equal(with_blank.prioritising, without.prioritising)
    effects = with_blank.conditional_effects[len(blank) :].reset_index(drop=True)
    pd.testing.assert_frame_equal(effects, without.conditional_effects)


def test_a_thinly_surveyed_wave_counts_for_its_outcomes():
    frame = coarse(rows=10_000)
    thin = frame.assign(y=frame["y"].where((frame["wave"] >= 3) | (frame.index % 100 == 0)))
    found, late_only = valued(thin).iloc[2], valued(frame[frame["wave"] >= 3]).iloc[2]
    assert (found["n"], late_only["n"]) == (4060, 4000)
    assert found["estimate"] == pytest.approx(late_only["estimate"], abs=late_only["se"] / 2)
    assert found["se"] == pytest.approx(late_only["se"], rel=0.05)
    result = analyze(thin, **TARGETING)
    assert (result.policy["tested_on"], list(result.targeting["n"])) == ("wave 4", [2000] * 4)


def test_an_arm_without_outcomes_does_not_distort_the_others():
    """Most people with a high x get the silent arm, so those who are left must stand for them."""
    random = np.random.default_rng(0)
    high = np.arange(6000) % 2
    silent = np.where(high, 0.8, 0.1)
    arm = np.where(random.random(6000) < silent, "c", random.choice(["a", "b"], 6000))
    frame = pd.DataFrame({"wave": np.arange(6000) // 2000, "arm": arm, "y": np.where(arm == "c", np.nan, high)})
    frame = frame.assign(p_a=(1 - silent) / 2, p_b=(1 - silent) / 2, p_c=silent)
    assert valued(frame, policy="b")["estimate"][0] == pytest.approx(0.5, abs=0.04)


def clicks(heavy, rate=0.005, rows=10_000):
    """Equal arms. The first `heavy` rows clicked, after getting arm b against all odds."""
    random = np.random.default_rng(0)
    chance = np.where(np.arange(rows) < rows / 4, 0.0006, 0.5)
    frame = pd.DataFrame({"wave": np.arange(rows) % 4, "p_a": 1 - chance, "p_b": chance, "x": chance < 0.5})
    frame["arm"] = np.where((chance == 0.5) & (random.random(rows) < 0.5), "b", "a")
    frame["y"] = (random.random(rows) < rate) * 1
    frame.loc[frame.index < heavy, ["arm", "y"]] = "b", 1
    return frame


@pytest.mark.parametrize("heavy", [0, 1, 4])
@pytest.mark.parametrize("flipped", [False, True])
def test_no_conclusion_rests_on_a_few_heavy_weights_and_rates_stay_rates(heavy, flipped):
    frame = clicks(heavy)
    table = valued(frame.assign(y=1 - frame["y"]) if flipped else frame, policy="b")
    assert (table["ci_low"] >= [0, 0, -1]).all()
    assert (table["ci_high"] <= 1).all()
    assert (table["ci_low"] < table["ci_high"]).all()
    assert table["estimate"].between(table["ci_low"], table["ci_high"]).all()
    assert table["ci_low"][2] < -0.05 < 0.05 < table["ci_high"][2]  # nothing is known of b for a quarter of them


@pytest.mark.parametrize("rows", [4, 12, 60])
def test_tiny_logs_give_rates_and_plain_sentences(rows):
    for seed in range(8):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({"wave": np.arange(rows) * 2 // rows, "arm": ["a", "b"] * (rows // 2)})
        frame = frame.assign(p_a=0.5, p_b=0.5, x=random.normal(size=rows), y=(random.random(rows) < 0.1) * 1)
        frame.loc[seed % rows, "y"] = 1
        with warnings.catch_warnings(action="error"):
            result = analyze(frame, **TARGETING)
            values = pd.concat([valued(frame, policy="b", covariates=["x"])[:2], result.targeting[:2]])
        assert values[["estimate", "ci_low", "ci_high"]].stack().between(0, 1).all()
        assert (values["ci_low"] < values["ci_high"]).all()
        assert "nan" not in result.summary[0]
        assert "–" not in result.summary[0]


def test_better_lower_mirrors_and_arm_names_steer_nothing():
    frame = coarse()
    frame["y"] = (frame["y"] > 0) * 1
    names = {"a": "pay less now", "b": "pay more later"}
    mirror = frame.assign(y=1 - frame["y"], arm=frame["arm"].map(names))
    mirror = mirror.rename(columns={f"p_{arm}": f"p_{name}" for arm, name in names.items()})
    higher, lower = analyze(frame, **TARGETING), analyze(mirror, **TARGETING, better="lower")
    assert lower.policy["tree"] == higher.policy["tree"]
    assert lower.summary[0].startswith("Targeting helps")
    assert list(lower.targeting["p"].notna()) == [False, False, True, True]
    assert list(lower.targeting["ci_low"]) == pytest.approx([1, 1, 0, 0] - higher.targeting["ci_high"])
    assert list(lower.prioritising["estimate"]) == pytest.approx(list(-higher.prioritising["estimate"]))


def test_the_outcomes_origin_does_not_matter_under_contextual_weights():
    frame = foreign()

    def replay(wave):
        return 0.5 + 0.08 * int(wave) * np.sign(frame[["x"]].to_numpy()) * [-1, 1]

    near, far = (valued(frame.assign(y=frame["y"] + shift), replay=replay) for shift in (0, 1000))
    assert list(far["estimate"] - near["estimate"]) == pytest.approx([1000, 1000, 0], abs=1e-6)
    assert list(far["se"]) == pytest.approx(list(near["se"]))


def test_every_argument_is_used_or_refused():
    frame = foreign().query("wave == 0")
    assert valued(frame, covariates=["x"])["se"][2] < 0.8 * valued(frame)["se"][2]
    assert list(valued(frame, against="rule")["policy"]) == ["rule", "rule", "rule less rule"]
    refused = {
        "replay must return": {"replay": lambda wave: np.full((len(frame), 2), np.nan)},
        "arms that were drawn": {"policy": "arm"},
    }
    for cause, options in refused.items():
        with pytest.raises(fieldwave.InputError, match=cause):
            valued(frame, **options)
    with pytest.raises(fieldwave.InputError, match="both an arm and a column"):
        valued(frame.assign(a=frame["rule"]))
    with pytest.raises(fieldwave.InputError, match="every outcome is blank"):
        valued(frame.assign(y=np.nan))


def test_a_report_says_when_one_heavy_row_carries_the_policys_lead():
    frame = coarse()
    assert not any("handful" in warning for warning in analyze(frame, **TARGETING).warnings)
    frame.loc[3999, ["x", "arm", "p_a", "p_b"]] = -1, "a", 0.0006, 0.9994
    frame.loc[3998, ["x", "arm", "p_a", "p_b"]] = 1, "b", 0.9994, 0.0006
    result = analyze(frame, **TARGETING)
    assert result.summary[0].startswith("The data do not show")
    assert any("handful" in warning for warning in result.warnings)
