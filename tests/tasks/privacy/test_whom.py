"""Whom an erasure takes, and who keeps their data."""

import pandas as pd
import pytest

import fieldwave
from fieldwave.study.state import Standing
from tests.support.field import people
from tests.support.forms import FORMS
from tests.support.steps import run_directly
from tests.support.traces import traces

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]
ONE_WAVE = {"count": 1, "size": 30}


def registered(field, rows, **design):
    study = field(units=rows, waves=ONE_WAVE, **design)
    fieldwave.register(study.root)
    return study


def on_roster(study):
    return pd.read_csv(study.root / "roster.csv", dtype=str, keep_default_na=False)


def erased_units(study):
    return int((study.study.units["standing"] == Standing.ERASED).sum())


def test_rows_that_share_a_contact_are_one_person_where_the_design_says_so(field):
    rows = people(40)
    rows.loc[1, "email"] = rows["email"][0].upper()
    rows.loc[2, "phone"] = "098765 00001"
    study = registered(field, rows, roster={"shared": "person"})
    assert "under 3 ids" in fieldwave.erase(study.root, rows["email"][0])
    assert on_roster(study).equals(rows[3:].reset_index(drop=True))
    assert traces(study.root, rows.loc[:2, ["name", "email", "phone"]].to_numpy().ravel()) == set()


def test_rows_that_agree_in_name_and_contacts_are_one_person_in_any_design(field):
    rows = people(40)
    rows.loc[1, ["name", "email", "phone"]] = "Number0, Person", "", "98765 00000"
    study = registered(field, rows, roster={"shared": "separate"})
    fieldwave.erase(study.root, "00000")
    assert (erased_units(study), traces(study.root, rows.loc[0, "name":])) == (2, set())


def test_a_household_keeps_its_phone_and_a_namesake_their_name(field):
    rows = people(40)
    rows.loc[1, ["name", "phone"]] = rows.loc[0, ["name", "phone"]]
    study = registered(field, rows, roster={"shared": "separate"})
    with pytest.raises(fieldwave.InputError, match=r"2 people on the roster share .* Give the person's id"):
        fieldwave.erase(study.root, rows["phone"][0])
    (study.root / "notes.txt").write_text(note := f"Call {rows['phone'][0]}")
    for _ in range(2):
        done = fieldwave.erase(study.root, "00000")
        assert "may be someone else's" in done
        assert set(done.remaining) == traces(study.root, rows.loc[0, "name":])
    assert on_roster(study).equals(rows[1:].reset_index(drop=True))
    assert (erased_units(study), (study.root / "notes.txt").read_text()) == (1, note)
    assert fieldwave.erase(study.root, rows["phone"][0]).remaining == []
    assert traces(study.root, rows.loc[0, "name":]) == set()


def test_a_namesake_who_joins_later_keeps_their_name(field):
    rows = people(40)
    study = registered(field, rows)
    fieldwave.erase(study.root, "00000")
    study.set_roster(pd.concat([rows[1:], people(1, 99, name="Person Number0")], ignore_index=True))
    fieldwave.erase(study.root, "00000")
    assert on_roster(study).equals(study.roster)


@pytest.mark.parametrize(
    "form", ["utf16.csv", "cp1252.csv", "cr.csv", "title.csv", "lines.jsonl", "sheet.xlsx", "spss.zsav", "table.csv.gz"]
)
def test_a_roster_loses_one_row_or_is_left_as_it_is(field, form):
    rows = people(40).replace("Person Number7", "Zoé Müller")
    study = field(units=rows, waves=ONE_WAVE, roster={"file": form})
    (study.root / "roster.csv").unlink()
    (study.root / form).write_bytes(before := FORMS[form](rows))
    fieldwave.register(study.root)
    if not form.endswith((".csv", ".txt", ".jsonl")):
        with pytest.raises(fieldwave.InputError, match=f"edit or delete them: {form}. Then"):
            fieldwave.erase(study.root, "00003")
        assert (study.root / form).read_bytes() == before
    else:
        fieldwave.erase(study.root, "00003")
        assert (study.root / form).read_bytes() == FORMS[form](rows.drop(index=3))
    assert traces(study.root, rows.loc[3, "name":]) <= {form}
    assert len(study.study.free_units) == 39


@pytest.mark.parametrize("damage", ["00005,again,,\n", '"unclosed\n'])
def test_an_erasure_does_not_wait_for_the_roster_to_be_mended(field, damage):
    study = registered(field, people(40))
    with (study.root / "roster.csv").open("a") as roster:
        roster.write(damage)
    try:
        message = fieldwave.erase(study.root, "00003")
    except fieldwave.InputError as error:
        message = str(error)
    assert ("delete them: roster.csv" in message) == damage.startswith('"')
    assert traces(study.root, study.roster.loc[3, "name":]) == ({"roster.csv"} if damage.startswith('"') else set())
    assert erased_units(study) == 1


def test_others_stay_opted_out(field):
    study = registered(field, people(40))
    path = study.root / "opt-outs.csv"
    path.write_text("00003\nperson.3@example.org person.4@example.org\n+91 98765 00003 (said stop)\n00005\n")
    fieldwave.erase(study.root, "00003")
    assert path.read_text() == " person.4@example.org\n00005\n"


def test_an_address_that_only_an_old_backup_still_has_goes_too(field):
    study = registered(field, people(40))
    (study.root / "notes.txt").write_text("Wrote to person.3@example.org")
    study.set_roster(study.roster.replace("person.3@example.org", "moved@example.org"))
    fieldwave.erase(study.root, "moved@example.org")
    assert (study.root / "notes.txt").read_text() == "Wrote to [erased]"


def test_a_later_export_and_a_restored_roster_lose_a_name_that_is_kept_nowhere(field):
    rows = people(80, helper="Person Number1")
    study = field(units=rows, waves={"count": 2, "size": 30})
    run_directly(study.root)
    fieldwave.erase(study.root, "00001")
    study.set_roster(rows)
    study.drop("Number1, Person.csv", study.outcomes(1).assign(note="seen with PERSON NUMBER1").query("id != '00001'"))
    done = run_directly(study.root)
    assert traces(study.root, rows.loc[1, ["name", "email", "phone"]]) == set()
    assert "Deleted, as they named an erased person" in str(done)
    assert "number1" not in str(done).lower()
    assert (len(on_roster(study)), study.faults()) == (79, set())


def test_relatives_whose_names_are_alike_are_not_one_person(field):
    rows = people(40, father_name="").drop(columns="email")
    rows.loc[:1, ["phone", "father_name"]] = rows["phone"][0], "Luis Lopez"
    rows.loc[:1, "name"] = "Maria Ana Lopez", "Maria Jose Lopez"
    study = registered(field, rows, roster={"shared": "separate"})
    fieldwave.erase(study.root, "00000")
    assert on_roster(study).equals(rows[1:].reset_index(drop=True))
    assert traces(study.root, ["Maria Ana Lopez"]) == set()
