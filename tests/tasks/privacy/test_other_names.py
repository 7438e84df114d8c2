"""Other spellings of a name, namesakes, and mending after an erasure."""

import shutil

import pytest

import fieldwave
from tests.support.field import people
from tests.support.forms import FORMS

pytestmark = pytest.mark.slow


def registered(field, units, **design):
    study = field(units=units, waves={"count": 1, "size": 10}, **design)
    fieldwave.register(study.root)
    return study


def test_other_spellings_go_and_a_surname_alone_is_named(field):
    names = {"Person Number1": "Jörg Müller-Lüdenscheidt", "Person Number2": "Anna Maria O'Neill"}
    study = registered(field, people(40).replace(names))
    files = {
        "a.txt": ("Joerg Mueller-Luedenscheidt rang", "[erased] rang"),
        "b.txt": ("Anna O'Neill rang", "[erased] rang"),
        "c.txt": ("Jörg,Müller-Lüdenscheidt,yes", "[erased],[erased],yes"),
        "d.txt": ("Herr Müller-Lüdenscheidt rang",) * 2,
    }
    for name, (before, _) in files.items():
        (study.root / name).write_text(before, "utf-8")
    assert fieldwave.erase(study.root, "00001").remaining == ["d.txt"]
    fieldwave.erase(study.root, "00002")
    assert {name: (study.root / name).read_text("utf-8") for name in files} == {k: v[1] for k, v in files.items()}


def test_a_namesake_is_pointed_out_and_others_at_one_mailbox_keep_their_rows(field):
    units = people(40).replace(
        {"Person Number1": "Elke Weiss", "Person Number2": "Elke Weiss", "Person Number3": "Ute Roth"}
    )
    units.loc[[1, 3], "email"] = "adviser@example.org"
    study = registered(field, units, roster={"shared": "person"})
    assert "under another id too: 00002." in fieldwave.erase(study.root, "00001")
    assert "Ute Roth" in (study.root / "roster.csv").read_text()


def test_a_lost_wave_is_drawn_again_from_what_an_erasure_kept_of_a_workbook(field, tmp_path):
    study = field(units=people(200).assign(id=lambda rows: "member-" + rows["id"]))
    study.step()
    older = shutil.copy(study.root / "experiment.duckdb", tmp_path)
    study.drop("sheet.xlsx", FORMS["sheet.xlsx"](study.outcomes(1)))
    study.step()
    drawn = study.study.assignments["unit"].tolist()
    assert "inbox/sheet.xlsx" in fieldwave.erase(study.root, study.listed(1)["id"][0]).deleted
    shutil.copy(older, study.root)
    fieldwave.mend(study.root, "The newest ledger is lost")
    assert (study.study.assignments["unit"].tolist(), study.faults()) == (drawn, set())
