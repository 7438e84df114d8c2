"""Clusters and households through whole studies: their lists, audits, reports, data, plans and amendments."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.design.errors import InputError
from fieldwave.tasks.reporting import account
from tests.support.field import MONDAY, cli, people
from tests.support.simulations import households

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

COLUMNS = {"outcome": "outcome", "arm": "arm", "wave": "wave", "cluster": "cluster"}


def families(count):
    """Of one, two and three members. The first member of each is a woman."""
    home = np.repeat(np.arange(count), 1 + np.arange(count) % 3)
    sex = np.where(np.diff(home, prepend=-1), "f", "m")
    return people(len(home), home=home, area=np.array(["north", "south"])[home % 2], sex=sex)


def data(study):
    return study.root / "reports" / "data.csv"


def test_a_panel_of_clusters_under_capacity_is_audited_reported_and_analysed_again(field, tmp_path):
    panel = {"cluster": "home", "strata": ["area"], "repeat": {"rest": 1}}
    study = field(units=families(120), roster=panel, capacity={"personal": 25}, waves={"count": 4, "size": 60})
    report = study.complete()
    lists = [study.listed(wave).drop_duplicates(["home", "arm"]) for wave in (1, 2, 3, 4)]
    assert [len(each) for each in lists] == [60] * 4
    assert max((each["arm"] == "personal").sum() for each in lists) == 25
    assert (report["n"], report["audit"]["ok"]) == (240, True)
    assert "per cluster" in report["summary"][0]
    assert fieldwave.audit(fieldwave.bundle(study.root, tmp_path / "bundle")).ok

    ours = fieldwave.report(study.root)
    rows = pd.read_csv(data(study))
    assert (rows["cluster"].nunique(), rows["roster_cluster"].nunique()) == (240, 120)
    status = fieldwave.status(study.root)
    assert [arm["mean"] for arm in status.arms] == pytest.approx(ours.arms["mean"].tolist())
    assert "units in 60 clusters" in status.notes[0]

    past = ["earlier outcomes", "earlier contacts"]
    theirs = fieldwave.analyze(data(study), propensity="propensity", covariates=past, **COLUMNS)
    own, again = (each.contrasts.set_index(["method", "arm"]).sort_index() for each in (ours, theirs))
    for method in ("ols", "bols_pooled"):
        pd.testing.assert_frame_equal(own.loc[method][["estimate", "se"]], again.loc[method][["estimate", "se"]])
    # The file has the past's levels by name, so `analyze` fits them as categories and not as steps.
    assert (abs(own["estimate"] - again["estimate"]) < own["se"] / 4)["bols"].all()


def test_rest_and_the_most_contacts_hold_for_a_cluster_whose_members_all_change(field):
    roster = people(30, home=np.arange(30))
    panel = {"cluster": "home", "repeat": {"rest": 1, "max_contacts": 2}}
    study = field(units=roster, roster=panel, waves={"count": 4, "size": 15})
    homes = []
    for wave in (1, 2, 3, 4):
        study.run()
        homes.append(set(study.listed(wave)["home"]))
        study.respond(wave)
        study.set_roster(people(30, start=100 * wave, home=np.arange(30)))
        fieldwave.confirm(study.root, "Everyone has been replaced")
    study.edit(waves={"count": 5, "size": 15})
    fieldwave.amend(study.root, "one more wave")
    assert "the roster is used up" in study.run().message
    assert (homes[0] == homes[2], homes[1] == homes[3], homes[0] & homes[1]) == (True, True, set())
    assert set(pd.read_csv(data(study)).query("wave > 2")["earlier contacts"]) == {1}
    assert study.faults() == set()


def test_targeted_slots_are_filled_and_measured_by_cluster(field, tmp_path):
    roster = families(90).assign(never=lambda rows: np.where(rows["home"] < 9, "personal", ""))
    study = field(
        units=roster,
        roster={"cluster": "home", "covariates": ["area"], "unavailable": "never", "repeat": {}},
        capacity={"short": 40, "personal": 40},
        waves={"count": 3, "size": 90},
        rule="targeted",
    )
    report = study.complete()
    last = study.listed(3).drop_duplicates(["home", "arm"])
    assert len(last) == 90
    assert {row["slot"]: row["calls"] for row in report["slots"]} == last["arm"].value_counts().to_dict()
    assert {row["n"] for row in report["slot_gains"] if row["against"] == "random slots"} == {90, 180}
    assert fieldwave.audit(fieldwave.bundle(study.root, tmp_path / "bundle")).ok


def test_a_subgroup_is_of_its_own_members_and_a_policy_gives_a_cluster_one_arm(field, tmp_path):
    study = field(
        units=families(600),
        arms=["control", "short"],
        roster={"cluster": "home", "covariates": ["area", "sex"]},
        waves={"count": 3, "size": 200},
        rule="tree_bagging",
        analysis={"subgroups": ["sex"]},
    )

    def rates(rows):
        """Women answer the short text in the north, and the other in the south. Men never answer."""
        return (rows["sex"] == "f") & ((rows["arm"] == "short") == (rows["area"] == "north"))

    study.complete(rates)
    ours = fieldwave.report(study.root)
    options = {"propensity": "p_*", "covariates": ["area", "sex"], "subgroups": ["sex"], "targeting": True}
    theirs = fieldwave.analyze(data(study), **options, **COLUMNS)
    pd.testing.assert_frame_equal(ours.subgroups, theirs.subgroups, atol=1e-6)
    assert (ours.subgroups["n"] + ours.subgroups["n_reference"]).tolist() == [600, 400]
    assert ours.subgroups["estimate"][1] == 0
    assert len(ours.conditional_effects) == len(theirs.conditional_effects) == 1200
    assert ours.summary[0].startswith("Targeting helps")

    new = pd.DataFrame({"home": ["07", "7", "7", "8"], "area": ["north", "north", "south", "south"], "sex": "f"})
    with pytest.raises(InputError, match="one arm for a whole cluster"):
        fieldwave.apply_policy(study.root, new)
    new.to_csv(tmp_path / "new.csv", index=False)
    cli("apply", study.root, tmp_path / "new.csv", tmp_path / "out.csv", "--cluster", "home")
    assert pd.read_csv(tmp_path / "out.csv")["arm"].tolist() == ["short", "short", "short", "control"]


@pytest.mark.parametrize(
    ("cluster", "before", "after", "allowed"),
    [
        (None, None, "person", True),
        (None, "person", "separate", True),
        (None, "separate", "household", False),
        (None, "household", None, False),
        ("home", None, "household", True),
    ],
)
def test_what_a_shared_address_means_can_be_amended_unless_that_changes_the_draw(
    field, cluster, before, after, allowed
):
    def roster(shared):
        return {key: value for key, value in {"cluster": cluster, "shared": shared}.items() if value}

    study = field(units=families(60), roster=roster(before), waves={"count": 1, "size": 1})
    study.run()
    study.edit(roster=roster(after))
    if allowed:
        fieldwave.amend(study.root, "a shared phone turned up")
        assert study.study.design.roster.shared == after
    else:
        with pytest.raises(InputError, match="cannot change to or from household"):
            fieldwave.amend(study.root, "a shared phone turned up")


def test_households_are_called_households(field):
    scenario = households.SCENARIOS["Repeat, everyone in every wave"]
    random = np.random.default_rng(0)
    about = account.about(
        households.fielded(scenario, households.Village(scenario, random, equal_arms=True), random), MONDAY
    )
    assert (about.unit, about.cluster) == ("household contacts", "household")
    assert about.design.startswith("Households were sampled")

    shared = {"shared": "household"}
    with pytest.raises(InputError, match="the arms hold 30 households, 30 too few"):
        field(roster=shared, capacity=dict.fromkeys(["control", "short", "personal"], 10)).run()
    with pytest.raises(InputError, match="rollout cannot start whole households together"):
        field(roster=shared, arms=["control", "on"], rule="rollout").run()


def test_households_are_planned_with_one_outcome_each_unless_their_size_is_given(field):
    def planned(roster, **options):
        study = field(roster=roster, capacity={"personal": 25})
        return fieldwave.plan(study.root, truth=[0.3, 0.3, 0.5], compare=["uniform"], replicates=300, **options)

    panel = {"shared": "household", "repeat": {}}
    plans = [planned({}), planned(panel), planned(panel, cluster_size=4, icc=0.2)]
    people, alone, of_four = (plan.designs["ci_width"][0] for plan in plans)
    assert alone == people
    assert of_four == pytest.approx(2 * 1.98 * np.sqrt((0.21 + 0.25) * (0.2 + 0.8 / 4) / 60), rel=0.03)
    assert "Sizes count households, each with one outcome" in plans[1].truth
    assert plans[1].summary[-1].endswith(" households.")


def test_a_contextual_rule_is_planned_for_households_from_a_pilot_with_a_row_for_each(field):
    pilot = pd.DataFrame({"arm": ["control", "short", "personal"] * 60, "area": ["north", "south"] * 90})
    pilot["outcome"] = 1 * ((pilot["arm"] == "short") == (pilot["area"] == "north"))

    def planned(shared):
        study = field(roster={"shared": shared, "covariates": ["area"]}, rule="linear_thompson")
        return fieldwave.plan(study.root, pilot=pilot, compare=["linear_thompson"], replicates=3)

    ours = planned("household")
    pd.testing.assert_frame_equal(ours.designs, planned("separate").designs)
    assert ours.truth.endswith("stands for a household.")
