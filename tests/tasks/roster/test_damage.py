"""A few bad rows are set aside and named. A damaged roster is held until it is restored or confirmed."""

import os
import time

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, people

pytestmark = pytest.mark.slow

BY_PHONE = {"export": {"match": "phone", "kind": "phone", "region": "IN"}, "lists": {"preset": "twilio"}}
LONG_IDS = [str(123456789012340001 + 1237 * number) for number in range(200)]


def private(study):
    return pd.read_parquet(study.root / "private" / "people.parquet").set_index("id").sort_index()


def after_one_wave(field, **options):
    study = field(**options)
    study.step()
    fieldwave.close(study.root, 1, "No outcomes")
    return study


def test_three_bad_numbers_in_1200_are_set_aside_and_named_and_come_back_once_corrected(field):
    good = people(1200)
    bad = good.copy()
    bad.loc[[5, 50, 500], "phone"] = ["12345", "none", "+91 98"]
    study = field(units=bad, waves={"count": 2, "size": 1197}, roster={"top_ups": True}, **BY_PHONE)
    warning = "Set aside (roster.csv, lines 7, 52, 502): 'phone' is no valid phone."
    assert warning in study.run().notes
    assert set(good["id"]) - set(study.listed(1)["id"]) == {"00005", "00050", "00500"}
    assert warning in fieldwave.status(study.root).notes
    assert list(pd.read_csv(study.root / "private" / "set-aside.csv")["line"]) == [7, 52, 502]
    fieldwave.close(study.root, 1, "No outcomes")
    study.set_roster(good)
    study.run()
    assert set(study.listed(2)["id"]) == {"00005", "00050", "00500"}
    assert (study.faults(), (study.root / "private" / "set-aside.csv").exists()) == (set(), False)


@pytest.mark.parametrize("design", [{}, {"lists": {"preset": "qualtrics"}}, {"roster": {"contacts": ["email"]}}])
def test_a_blank_or_broken_address_is_not_listed(field, design):
    units = people(60).drop(columns="phone")
    units.loc[[1, 2, 3], "email"] = ["", " ", "person.3(at)example.org"]
    study = field(units=units, waves={"count": 1, "size": 60}, **design)
    notes = study.step().notes
    assert set(units["id"]) - set(study.listed(1)["id"]) == {"00001", "00002", "00003"}
    assert "Set aside (roster.csv, lines 3, 4): 'email' is blank." in notes


def test_a_row_needs_only_one_contact_and_none_where_most_have_none(field):
    either = people(60).assign(email=lambda rows: rows["email"].where(rows.index % 2 == 0))
    for units in (either, either.drop(columns="phone").assign(email=lambda rows: rows["email"].where(rows.index < 30))):
        study = field(units=units, waves={"count": 1, "size": 60})
        study.step()
        assert len(study.listed(1)) == 60


def test_the_first_run_says_which_columns_it_took(field):
    units = people(200, household=np.arange(200) // 2 + 10**9, born="1990-03-01", manager="boss@example.org")
    study = field(units=units.rename(columns={"phone": "Handynummer"}))
    fieldwave.register(study.root)
    assert "People's contacts are taken to be in 'email', 'Handynummer'." in str(study.step())
    assert "taken to be" not in str(study.step())
    study.set_roster(study.roster.assign(email2="other." + study.roster["email"]))
    assert "taken to be in 'email', 'Handynummer', 'email2'." in str(study.step())
    assert "taken to be" not in str(field(roster={"contacts": "email"}).step())


def test_once_a_study_has_begun_a_bad_id_or_cell_sets_its_row_aside(field):
    roster = {"top_ups": True, "eligible": {"age": {"min": 18}}, "covariates": ["score"]}
    first = people(60, age=30, score=range(60))
    study = after_one_wave(field, units=first, roster=roster, waves={"count": 2, "size": 60})
    more = people(20, 60, age="30", score="1")
    more.loc[0, "id"], more.loc[1, "id"], more.loc[3, "age"], more.loc[4, "score"] = "", "00062", "adult", "high"
    study.set_roster(pd.concat([first, more]))
    notes = study.step().notes
    assert set(study.listed(2)["id"]) == set(more["id"][5:])
    assert [note.split(": ")[1] for note in notes if note.startswith("Set aside")] == [
        "'id' is blank.",
        "'id' is repeated.",
        "'age' is not a number.",
        "'score' is not a number.",
    ]


def test_a_roster_saved_with_a_filter_is_held_until_it_is_restored_or_confirmed(field):
    study = after_one_wave(field, units=600)
    whole = study.roster
    study.set_roster(whole[:10])
    for _ in range(2):
        result = cli("run", study.root)
        assert (result.exit_code, "of the 540 people who could still be drawn" in result.stderr) == (2, True)
    assert "has lost" in fieldwave.status(study.root).next
    assert (len(study.study.waves), len(private(study))) == (1, 600)
    study.set_roster(whole)
    assert study.step().action == "issued"
    assert "has lost" not in fieldwave.status(study.root).next
    assert "Nothing in the roster" in cli("confirm", study.root, "--reason", "Just in case").stderr

    study.set_roster(whole[:300])
    assert "has lost" in cli("confirm", study.root, "--reason", "Two districts have left").stdout
    study.respond(2)
    report = study.complete()
    assert set(study.listed(3)["id"]) <= set(whole["id"][:300])
    assert ("confirm", "Two districts have left") in [(row["change"], row["reason"]) for row in report["changes"]]
    assert report["audit"]["ok"]


def test_those_who_have_been_invited_may_be_removed_freely(field):
    study = after_one_wave(field)
    study.set_roster(study.roster[~study.roster["id"].isin(study.listed(1)["id"])])
    assert study.step().action == "issued"


def excel(text):
    return text[:15].ljust(len(text), "0")


DAMAGE = {
    "ids cut to 15 digits": (lambda rows: rows.assign(id=rows["id"].map(excel)), "rounded"),
    "ids as doubles": (lambda rows: rows.assign(id=[f"{float(text):.0f}" for text in rows["id"]]), "rounded"),
    "ids with an exponent": (lambda rows: rows.assign(id=["1.23457E+17", *LONG_IDS[1:]]), "rounded"),
    "one rounded id": (lambda rows: rows.replace({LONG_IDS[7]: excel(LONG_IDS[7])}), "rounded"),
    "phones with an exponent": (lambda rows: rows.assign(phone="9.19877E+11"), "'phone' has been rounded"),
    "phones written out again": (lambda rows: rows.assign(phone="919877000000"), "'phone' has been rounded"),
    "phones emptied": (lambda rows: rows.assign(phone=""), "'phone' is blank"),
    "phones dropped": (lambda rows: rows.drop(columns="phone"), "lost its columns"),
    "phones sorted alone": (lambda rows: rows.assign(phone=np.roll(rows["phone"], 1)), "under another id"),
    "consent recoded": (lambda rows: rows.assign(consent=["yes", *["no"] * 199]), "no longer eligible"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_holds_the_lists_and_leaves_the_private_copy_as_it_was(field, case):
    change, message = DAMAGE[case]
    units = people(200, consent="yes").assign(id=LONG_IDS).drop(columns="email")
    study = after_one_wave(field, units=units, roster={"eligible": {"consent": "yes"}})
    before, head = private(study), study.study.head
    study.set_roster(change(units))
    with pytest.raises(fieldwave.InputError, match=f"(?s){message}.*fieldwave confirm"):
        study.step()
    assert (private(study).equals(before), study.study.head) == (True, head)
    study.set_roster(units)
    assert study.step().action == "issued"


@pytest.mark.parametrize("case", ["ids cut to 15 digits", "ids as doubles", "phones with an exponent"])
def test_confirming_damage_lists_nobody_twice_and_no_ruined_number(field, case):
    units = people(200).assign(id=LONG_IDS)
    if case.startswith("ids"):
        units = units[["id", "name"]]
    study = after_one_wave(field, units=units)
    study.set_roster(pd.concat([DAMAGE[case][0](units[:150]), units[150:]]))
    fieldwave.confirm(study.root, "Looks fine to me")
    study.step()
    assert not set(study.listed(1)["name"]) & set(study.listed(2)["name"])
    assert "E+" not in study.list_path(2).read_text() + private(study).to_csv()


@pytest.mark.parametrize("ids", [[excel(text) for text in LONG_IDS], [f"{1 + n / 1000}E+17" for n in range(200)]])
def test_a_first_roster_with_rounded_ids_does_not_go_out(field, ids):
    with pytest.raises(fieldwave.InputError, match="rounded"):
        field(units=people(200).assign(id=ids)).step()


def test_an_older_roster_does_not_bring_back_someone_who_withdrew(field):
    study = after_one_wave(field, units=people(200, consent="yes"), roster={"eligible": {"consent": "yes"}})
    older = study.roster
    waiting = older.index[~older["id"].isin(study.listed(1)["id"])][0]
    fieldwave.pause(study.root, "Floods")
    study.set_roster(older.assign(consent=older["consent"].mask(older.index == waiting, "no")))
    study.step()
    study.set_roster(older)
    with pytest.raises(fieldwave.InputError, match=f"line {waiting + 2}: this is an older version of the file"):
        study.step()
    study.set_roster(pd.concat([older, people(5, 200, consent="yes")]))
    with pytest.raises(fieldwave.InputError, match=f"line {waiting + 2}: people who had withdrawn are eligible again"):
        study.step()


def test_people_may_come_and_go_by_a_column_that_is_not_about_consent(field):
    study = after_one_wave(field, units=people(200, away="no"), roster={"eligible": {"away": "no"}})
    fieldwave.pause(study.root, "Floods")
    for week in range(3):
        study.set_roster(study.roster.assign(away=np.where(study.roster.index % 10 == week, "yes", "no")))
        assert study.step().action == "waiting"


def test_an_amendment_that_sets_many_rows_aside_stands_and_waits_for_confirmation(field):
    units = people(300).assign(phone=lambda rows: "+9198765" + (rows.index // 2).astype(str).str.zfill(5))
    study = after_one_wave(field, units=units, roster={"shared": "separate"})
    study.edit(roster={"shared": "person"})
    assert "No list is written yet" in fieldwave.amend(study.root, "One call for each phone")
    fieldwave.confirm(study.root, "As intended")
    study.step()
    assert study.listed(2)["phone"].is_unique
    assert not set(study.listed(1)["phone"]) & set(study.listed(2)["phone"])


@pytest.mark.parametrize(
    ("region", "cells"),
    [
        ("IN", {"9812340000.0": "+919812340000", "9876500003 (son)": "+919876500003", "987650000": None}),
        ("KE", {"0722000112 / 0733000113": "+254722000112", "071234567890": None, "0722000120/21": None}),
        ("NG", {"08031234570 MTN": "+2348031234570", "2348031234571": "+2348031234571", "0803123457": None}),
    ],
)
def test_the_call_sheet_has_the_persons_own_number_or_none(field, region, cells):
    export = {"match": "phone", "kind": "phone", "region": region}
    units = people(12).drop(columns="email").assign(phone=[*cells, *people(9, 50)["phone"]])
    study = field(units=units, waves={"count": 1, "size": 12}, export=export, lists={"preset": "twilio"})
    study.step()
    assert set(study.sent(1).iloc[:, 0]) == {*filter(None, cells.values()), *units["phone"][3:]}


def test_an_upload_has_one_bare_address_for_each_person(field):
    units = people(3).assign(email=["Ann <ann@example.org>", "b@example.org; c@example.org", "D@example.org"])
    study = field(units=units, waves={"count": 1, "size": 3}, lists={"preset": "qualtrics"})
    assert "There is no file of opt-outs" in str(study.step())
    assert set(study.sent(1)["Email"]) == {"ann@example.org", "b@example.org", "D@example.org"}


def test_a_newer_roster_that_was_saved_under_another_suffix_holds_the_lists_if_it_takes_anyone_off(field):
    study = after_one_wave(field, units=people(200, consent="yes"), roster={"eligible": {"consent": "yes"}})
    fieldwave.pause(study.root, "Floods")
    os.utime(study.root / "roster.csv", (time.time() - 3600,) * 2)
    study.roster.to_excel(study.root / "roster.xlsx", index=False)
    assert study.step().action == "waiting"
    waiting = study.roster.index[~study.roster["id"].isin(study.listed(1)["id"])][:2]
    study.roster.loc[waiting, "consent"] = "no"
    study.roster.to_excel(study.root / "roster.xlsx", index=False)
    with pytest.raises(fieldwave.InputError, match=r"roster.xlsx is newer than roster.csv, and takes off 2 units"):
        study.step()
