import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, people

pytestmark = pytest.mark.slow

PERSONAL = {"roster": {"covariates": ["age", "town"]}, "waves": {"count": 4, "size": 300}}


def roster(count=1200, start=0, towns=("north", "south")):
    random = np.random.default_rng(start)
    return people(count, start, age=random.choice([*range(18, 70), None], count), town=random.choice(towns, count))


def by_town(rows):
    return np.where(rows["arm"] == np.where(rows["town"] == "north", "short", "personal"), 0.7, 0.2)


@pytest.mark.parametrize(
    "rule", [{"kind": "tree_bagging", "evaluation": 1}, {"kind": "linear_thompson", "balanced": True}]
)
def test_a_contextual_study_learns_proves_and_applies_its_policy(field, tmp_path, rule):
    study = field(units=roster(), rule=rule, **PERSONAL)
    report = study.complete(by_town)
    assert report["audit"]["findings"] == []
    assert "bols" not in {row["method"] for row in report["contrasts"]}
    assert report["summary"][0].startswith("Targeting helps")
    difference = report["targeting"][2]
    assert difference["ci_low"] < 0.25 < difference["ci_high"]
    assert (report["policy"]["tested_on"], difference["weights"]) == (
        ("wave 4", "by wave") if "evaluation" in rule else ("waves 3 to 4", "contextual")
    )
    data = pd.read_csv(study.root / "reports" / "data.csv")
    assert data[["p_control", "p_short", "p_personal"]].sum(axis=1).to_numpy() == pytest.approx(1)

    roster(50, 5000, ("north", "south", "east")).to_csv(tmp_path / "new.csv", index=False)
    assert "'town' is blank or unseen" in cli("apply", study.root, tmp_path / "new.csv", tmp_path / "out.csv").stdout
    assert by_town(pd.read_csv(tmp_path / "out.csv").query("town != 'east'")).mean() > 0.65
    with pytest.raises(fieldwave.InputError, match="no column 'town'"):
        fieldwave.apply_policy(study.root, roster(5).drop(columns="town"))

    fieldwave.erase(study.root, study.listed(2)["id"][0])
    assert study.faults() == set()


def test_new_categories_are_counted_and_an_absent_column_is_refused(field):
    study = field(
        units=roster(300),
        rule={"kind": "linear_thompson"},
        **PERSONAL | {"roster": {"covariates": ["age", "town"], "top_ups": True}},
    )
    study.run()
    study.respond(1, by_town)
    study.set_roster(roster(300, 300, ["east"]).drop(columns="age"))
    assert "no column 'age'" in cli("run", study.root).stderr
    study.set_roster(roster(300, 300, ["east"]))
    assert "'town' is blank, rare or new for 300 members." in study.run().notes
    assert study.faults() == set()


def test_plan_compares_contextual_designs_on_a_pilot(field):
    pilot = roster(900).assign(arm=["control", "short", "personal"] * 300)
    pilot["outcome"] = (np.random.default_rng(0).random(900) < by_town(pilot)) * 1
    found = fieldwave.plan(field(rule={"kind": "tree_bagging"}, **PERSONAL).root, pilot=pilot, replicates=4)
    designs = found.designs.set_index("rule")
    assert designs["mean_outcome"].idxmax() == found.recommended == "linear_thompson"
    assert designs["mean_outcome"]["tree_bagging"] > designs["mean_outcome"]["uniform"] + 0.03
    assert "<svg" in found.to_html()


def test_a_policy_under_evaluation_is_safe_from_amendments_and_applies_to_people_without_a_past(field):
    design = {"roster": {"covariates": ["town"], "repeat": {}}, "waves": {"count": 3, "size": 300}}
    study = field(units=roster(300), rule={"kind": "linear_thompson", "evaluation": 2}, **design)
    for wave in (1, 2):
        study.run()
        study.respond(wave, by_town)
    study.edit(retired=["short"])
    assert "under evaluation" in cli("amend", study.root, "--reason", "why not").stderr
    study.edit(retired=None)
    study.complete(by_town)
    assert by_town(fieldwave.apply_policy(study.root, roster(40, 900))).mean() > 0.6


def test_a_study_with_one_wave_of_outcomes_reports_an_untested_policy(field):
    design = PERSONAL | {"waves": {"count": 2, "size": 300}}
    study = field(units=roster(600), rule={"kind": "linear_thompson"}, **design)
    study.run()
    fieldwave.close(study.root, 1, "the survey was lost")
    report = study.complete(by_town)
    assert "not tested" in report["summary"][0]
    assert [row["n"] for row in report["targeting"]] == [0] * 4
