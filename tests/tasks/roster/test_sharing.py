"""Rows that share an address are one person or a household, as the design says."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import people

pytestmark = pytest.mark.slow

ADVISER = "adviser@example.org"


def firms():
    units = people(120).drop(columns="phone")
    units.loc[:20, "email"] = [ADVISER, ADVISER.upper(), f"Tax Advice <{ADVISER}>"] * 7
    return units


def families(count, start=0):
    """Households of one, two and three, in turn."""
    units = people(count, start, sex=(["f", "m"] * count)[:count]).drop(columns="email")
    home = (units.index + start) // 6 * 3 + np.array([0, 1, 1, 2, 2, 2])[(units.index + start) % 6]
    spellings = np.array(["+9198765", "098765 "])[units.index % 2]
    return units.assign(phone=spellings + home.astype(str).str.zfill(5), home=home.astype(str))


def all_lists(study):
    """Closes each wave without outcomes, until none is left."""
    while study.step().action == "issued":
        fieldwave.close(study.root, len(study.study.waves), "No outcomes")
    return pd.concat(study.listed(wave.number) for wave in study.study.waves)


def test_the_first_roster_asks_what_shared_addresses_are(field):
    study = field(units=firms(), waves={"count": 2, "size": 60})
    with pytest.raises(fieldwave.InputError, match=r"lines 2, 3, 4, 5, 6 and 16 more: 'email' is shared.*household"):
        study.step()
    assert not (study.root / "experiment.duckdb").exists()


def test_as_one_person_an_address_is_contacted_once(field):
    lists = all_lists(field(units=firms(), waves={"count": 2, "size": 60}, roster={"shared": "person"}))
    assert (len(lists), lists["email"].str.lower().str.contains(ADVISER).sum()) == (100, 1)


def test_as_a_household_an_address_gets_one_arm_in_one_wave(field):
    study = field(units=firms(), waves={"count": 2, "size": 50}, roster={"shared": "household"})
    lists = all_lists(study)
    advised = lists[lists["email"].str.lower().str.contains(ADVISER)]
    assert (len(lists), len(advised), len(advised[["wave", "arm"]].drop_duplicates())) == (120, 21, 1)
    places = np.flatnonzero(study.sent(int(advised["wave"].iloc[0]))["id"].isin(advised["id"]))
    assert np.ptp(places) == 20
    assert study.faults() == set()


def test_a_household_has_one_stratum_and_a_later_member_of_a_contacted_one_is_not_drawn(field):
    roster = {"shared": "household", "strata": ["sex"], "top_ups": True}
    study = field(units=families(60), waves={"count": 2, "size": 30}, roster=roster)
    study.step()
    assert set(study.listed(1).groupby("home")["arm"].nunique()) == {1}
    fieldwave.close(study.root, 1, "No outcomes")
    newcomer = people(1, 900, sex="f", home="0").drop(columns="email").assign(phone="9876500000")
    study.set_roster(pd.concat([families(120), newcomer]))
    study.step()
    assert set(study.listed(2)["id"]) == set(families(60, 60)["id"])


def test_a_phone_that_the_call_log_goes_by_is_on_the_call_sheet_once(field):
    design = {"export": {"match": "phone", "kind": "phone", "region": "IN"}, "lists": {"preset": "twilio"}}
    study = field(units=families(60), waves={"count": 1, "size": 30}, roster={"shared": "household"}, **design)
    study.step()
    assert (len(study.listed(1)), sorted(study.sent(1).iloc[:, 0])) == (60, list(people(30)["phone"]))


def test_one_person_twice_in_a_household_is_listed_once(field):
    twice = pd.concat([families(60), families(60)[1:2].assign(id="again", name="person  number1")])
    lists = all_lists(field(units=twice, waves={"count": 1, "size": 30}, roster={"shared": "household"}))
    assert len(lists) == 60


def test_separate_units_may_share_a_phone_but_not_a_name_as_well(field):
    twice = pd.concat([families(60), families(60)[1:2].assign(id="again")])
    lists = all_lists(field(units=twice, waves={"count": 1, "size": 61}, roster={"shared": "separate"}))
    assert sorted(lists["name"]) == sorted(families(60)["name"])


def test_a_declared_cluster_may_share_a_phone_but_two_may_not(field):
    assert len(all_lists(field(units=families(60), waves={"count": 1, "size": 30}, roster={"cluster": "home"}))) == 60
    with pytest.raises(fieldwave.InputError, match="shared with another row, in another 'sex'"):
        field(units=families(60), waves={"count": 1, "size": 2}, roster={"cluster": "sex"}).step()


@pytest.mark.parametrize("shared", [None, "person", "separate"])
@pytest.mark.parametrize("first_row", ["stays", "leaves", "moves"])
def test_someone_who_was_invited_and_comes_again_under_another_id_is_set_aside(field, shared, first_row):
    first = people(60)
    roster = {"top_ups": True} | ({"shared": shared} if shared else {})
    study = field(units=first, waves={"count": 2, "size": 60}, roster=roster)
    study.step()
    fieldwave.close(study.root, 1, "No outcomes")
    again = first[:1].assign(id="again", email="PERSON.0@example.org", phone="")
    kept = {"stays": first, "leaves": first[1:], "moves": first.replace({"person.0@example.org": "a@example.org"})}
    study.set_roster(pd.concat([again, kept[first_row], people(30, 60)]))
    fieldwave.pause(study.root, "Floods")
    study.step()
    study.set_roster(pd.concat([study.roster, people(1, 90)]))
    fieldwave.resume(study.root, "Dry")
    notes = study.step().notes
    assert set(study.listed(2)["id"]) == set(people(31, 60)["id"])
    assert any(note.startswith("Set aside (roster.csv, line 2)") and "another id" in note for note in notes)


def test_consent_that_is_withdrawn_under_one_id_holds_for_the_other(field):
    units = pd.concat([people(60, consent="yes"), people(1, consent="no").assign(id="again")])
    roster = {"shared": "person", "eligible": {"consent": "yes"}}
    lists = all_lists(field(units=units, waves={"count": 1, "size": 60}, roster=roster))
    assert set(lists["id"]) == set(people(59, 1)["id"])

    study = field(units=units, waves={"count": 1, "size": 60}, roster=roster)
    fieldwave.register(study.root)
    study.set_roster(units[:60])
    assert set(all_lists(study)["id"]) == set(people(59, 1)["id"])


def test_a_typing_error_that_is_corrected_before_anyone_is_contacted_links_nobody(field):
    study = field(units=people(60), waves={"count": 2, "size": 30})
    fieldwave.register(study.root)
    fieldwave.pause(study.root, "Not yet")
    study.set_roster(people(60).replace({"person.1@example.org": "person.2@example.org"}))
    study.step()
    study.set_roster(people(60).assign(note=""))
    study.step()
    (study.root / "opt-outs.csv").write_text("00001")
    fieldwave.resume(study.root, "Now")
    assert set(people(60)["id"]) - set(all_lists(study)["id"]) == {"00001"}


def test_households_keep_to_capacity_rest_and_every_members_free_times(field):
    units = families(120).assign(never=["", "short", "personal", "control; short", "personal", ""] * 20)
    roster = {"shared": "household", "unavailable": "never", "repeat": {"rest": 1, "max_contacts": 2}}
    study = field(units=units, waves={"count": 4, "size": 20}, roster=roster, capacity={"short": 5})
    assert "no arm is available to all of this household" in str(study.step())
    fieldwave.close(study.root, 1, "No outcomes")
    lists = all_lists(study)
    calls = lists.drop_duplicates(["home", "wave", "arm"])
    assert not calls.duplicated(["home", "wave"]).any()
    assert calls[calls["arm"] == "short"].groupby("wave").size().max() <= 5
    assert set(calls.groupby("home")["wave"].agg(tuple)) == {("1", "3"), ("2", "4")}
    assert set(lists["arm"][lists["never"] != ""]) == {"control"}
    assert study.faults() == set()
    assert "No arm can be compared" in fieldwave.report(study.root).summary[0]


def test_two_contacted_households_that_come_to_share_a_phone_are_not_both_called(field):
    roster = {"shared": "household", "repeat": {}}
    study = field(units=families(60), waves={"count": 2, "size": 30}, roster=roster)
    study.step()
    fieldwave.close(study.root, 1, "No outcomes")
    study.set_roster(study.roster.replace({"+919876500000": "+919876500003"}))
    study.step()
    assert set(study.roster["id"]) - set(study.listed(2)["id"]) == {"00000", "00006"}
