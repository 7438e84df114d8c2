from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, day, people

pytestmark = pytest.mark.slow

SLOTS = {"factors": {"day": ["Mon", "Sat"], "hour": ["am", "pm"]}, "arms": None, "control": None}
CAPACITY = {"Mon-am": 110, "Sat-am": 110, "evenings": {"arms": ["Mon-pm", "Sat-pm"], "limit": 200}}


def farmers():
    return people(400, sex=["f", "m"] * 200, never=["", "", "", "", "Mon-am; sat-am"] * 80)


def evening_people(rows):
    return np.where(rows["arm"].str.endswith("pm") == (rows["id"].astype(int) % 5 >= 2), 0.8, 0.15)


@pytest.mark.parametrize("rule", [{"kind": "targeted", "group_weights": {"sex": {"f": 3}}}, {"kind": "thompson"}])
def test_a_panel_is_called_within_capacity_and_the_audit_replays_it(field, rule):
    roster = {"covariates": ["sex"], "unavailable": "never", "repeat": {}}
    study = field(
        units=farmers(), **SLOTS, capacity=CAPACITY, roster=roster, waves={"count": 6, "size": 400}, rule=rule
    )
    report = study.complete(evening_people)
    for wave in range(1, 7):
        rows = study.listed(wave)
        counts = rows["arm"].value_counts()
        assert rows["id"].is_unique
        assert max(counts["Mon-am"], counts["Sat-am"]) <= 110
        assert counts["Mon-pm"] + counts["Sat-pm"] <= 200
        assert rows.query("never != ''")["arm"].str.endswith("pm").all()
    assert report["audit"]["findings"] == []
    assert any("could have had either" in warning for warning in report["warnings"])
    if rule["kind"] == "targeted":
        assert report["deployment"][-1]["ci_low"] > 0
        assert report["summary"][0].startswith("Targeting helps")
        assert report["capacity_curve"][-1]["predicted"] > report["capacity_curve"][0]["predicted"]
        equity = pd.DataFrame(report["equity"])
        assert equity["group_gain"].iloc[-1] > equity["group_gain"].iloc[0]
        assert equity["others_gain"].iloc[-1] < equity["others_gain"].iloc[0]


def test_every_place_can_be_needed_under_a_contextual_rule(field):
    capacity = {"control": 100, "short": 100, "personal": 100}
    for kind in ("targeted", "linear_thompson"):
        study = field(
            units=people(600, x=range(600)),
            capacity=capacity,
            roster={"covariates": ["x"]},
            waves={"count": 2, "size": 300},
            rule={"kind": kind},
        )
        assert study.complete()["audit"]["ok"]
        assert study.listed(2)["arm"].value_counts().to_dict() == capacity


def test_rest_caps_and_opt_outs_are_respected_and_rows_need_their_wave(field):
    study = field(units=100, roster={"repeat": {"rest": 1, "max_contacts": 2}}, waves={"count": 5, "size": 40})
    study.run(day(0))
    study.drop("wave-1.csv", study.outcomes(1).drop(columns="wave"))
    assert "needs a column 'wave'" in cli("run", study.root).stderr
    study.respond(1)
    study.listed(1)[["id"]][:5].to_csv(study.root / "opt-outs.csv", index=False)
    study.complete()
    lists = [set(study.listed(wave.number)["id"]) for wave in study.study.waves]
    assert not any(one & following for one, following in pairwise(lists))
    assert study.study.times_listed.max() == 2
    assert not set(study.listed(1)["id"][:5]) & set().union(*lists[1:])
    assert "earlier outcomes" in pd.read_csv(study.root / "reports" / "data.csv")


def test_capacity_that_cannot_hold_the_units_refuses_before_anything_is_drawn(field):
    study = field(units=people(200, never="short; personal"), roster={"unavailable": "never"}, capacity={"control": 40})
    with pytest.raises(fieldwave.InputError, match="about 20 more places than the limit on control"):
        study.run()
    assert not (study.root / "experiment.duckdb").exists()


def test_a_wave_without_outcomes_measures_no_gain_and_a_misspelt_group_is_refused_at_once(field):
    design = {"roster": {"covariates": ["sex"], "repeat": {}}, "waves": {"count": 3, "size": 400}}
    study = field(units=farmers(), **SLOTS, **design, rule={"kind": "targeted", "group_weights": {"sex": {"F": 2}}})
    assert "'F' is not a level" in cli("run", study.root).stderr
    study.edit(rule={"kind": "targeted"})
    for wave in (1, 2):
        study.run()
        study.respond(wave, evening_people)
    study.run()
    fieldwave.close(study.root, 3, "the logs were lost")
    second, third, overall = study.complete()["deployment"]
    assert (third["estimate"], overall["estimate"], overall["predicted"]) == (
        None,
        second["estimate"],
        pytest.approx(second["predicted"]),
    )


def three_waves(field, **design):
    roster = {"covariates": ["sex"], "repeat": {}}
    return field(units=farmers(), roster=roster, waves={"count": 3, "size": 400}, rule={"kind": "targeted"}, **design)


@pytest.mark.parametrize("capacity", [None, {"control": 200}])
def test_one_slot_that_is_best_for_all_is_no_gain_from_targeting(field, capacity):
    report = three_waves(field, capacity=capacity).complete((0.8, 0.4, 0.1))
    over_schedule, over_control, over_random = report["summary"][:3]
    assert "no gain from targeting" in over_schedule
    assert ("within the capacity" in over_schedule) == ("capacity would not allow" in over_control) == bool(capacity)
    assert ("did worse than the control" if capacity else "no gain over the control") in over_control
    assert over_random.startswith("Against slots drawn at random the change was +")
    assert report["deployment"][-1]["ci_low"] > 0
    assert report["slots"][0]["untargeted_share"] == pytest.approx(13 / 24 if capacity else 1, abs=1e-4)


def test_slots_that_spare_different_people_a_bad_outcome_are_a_gain_from_targeting(field):
    def by_sex(rows):
        return np.where(rows["arm"] == np.where(rows["id"].astype(int) % 2, "short", "personal"), 0.15, 0.85)

    report = three_waves(field, outcome={"column": "outcome", "type": "binary", "better": "lower"}).complete(by_sex)
    assert report["summary"][0].startswith("Targeting helps")
    assert report["summary"][1].startswith("The policy did better than the control")
    rows = [row for row in report["slot_gains"] if row["wave"] == "all"]
    for row, truth in zip(rows, [-0.35, -0.7, -0.7 * 2 / 3], strict=True):
        assert row["n"] == 800
        assert row["estimate"] == pytest.approx(truth, abs=3 * row["se"])
