import io
import shutil
import zipfile

import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.connectors import outbox
from fieldwave.storage.people import searched
from tests.support.field import cli, people
from tests.support.forms import FORMS, spss
from tests.support.steps import run_directly
from tests.support.traces import traces

pytestmark = pytest.mark.slow


def roster():
    return people(200, 1000).assign(id=lambda rows: "member-" + rows["id"])


def test_the_person_is_nowhere_and_the_audit_and_the_results_stand(field):
    study = field(
        units=roster(),
        waves={"count": 1, "size": 60},
        lists={"format": "xlsx", "columns": {"to": "phone", "who": "name"}},
    )
    study.run()
    rows = study.outcomes(1).assign(name=study.listed(1)["name"], note="")
    person = study.listed(1).loc[5, ["id", "name", "email", "phone"]]
    rows.loc[9, "note"] = f"referred by {person['email']}"
    study.drop("sheet.xlsx", FORMS["sheet.xlsx"](rows))
    (study.root / "notes.txt").write_text(f"{person['name']} phoned.")
    before = study.complete()
    assert len(traces(study.root, person)) >= 7
    assert cli("erase", study.root, person["email"].upper()).stdout.startswith("Erased")
    assert traces(study.root, person) == set()
    after = study.complete()
    assert (after["contrasts"], after["audit"]["findings"]) == (before["contrasts"], [])
    assert len(pd.read_csv(study.root / "roster.csv")) == 199


def test_they_are_not_invited_again_and_later_files_are_scrubbed_too(field):
    study = field(
        units=roster(), waves={"count": 2, "size": 110}, export={"match": "phone", "kind": "phone", "region": "IN"}
    )
    study.run()
    invited = study.listed(1).loc[0, ["id", "name", "email", "phone"]]
    waiting = study.roster[~study.roster["id"].isin(study.listed(1)["id"])].iloc[0]
    export = (
        study.outcomes(1)
        .assign(phone=study.listed(1)["phone"].str[3:], email=study.listed(1)["email"])
        .drop(columns="id")
    )
    for person in (invited, waiting):
        fieldwave.erase(study.root, person["id"])
    study.set_roster(study.roster.replace({waiting["id"]: "a-new-id"}))
    study.drop("calls.csv", export)
    assert study.run().action == "issued"
    assert study.counts() == (110, 89, 0)
    assert traces(study.root, [*invited, *waiting, invited["phone"][3:]]) == set()
    assert study.faults() == set()


def test_an_erasure_cut_short_is_finished_by_the_next_run(field, monkeypatch):
    study = field(units=roster())
    study.run()
    study.respond(1)
    study.run()
    person, write, calls = study.listed(1).loc[0, ["id", "name", "email"]], searched.write_bytes, []

    def failing(*args, **kwargs):
        calls.append(args)
        if len(calls) == 2:
            raise OSError("the disk is full")
        return write(*args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(searched, "write_bytes", failing)
        assert cli("erase", study.root, person["id"]).exit_code == 2
    study.run()
    assert (traces(study.root, person), study.faults()) == (set(), set())


def test_a_file_that_cannot_be_rewritten_is_named(field):
    study = field(units=roster())
    study.run()
    (study.root / "scan.pdf").write_bytes(b"\0 person.1003@example.org")
    with zipfile.ZipFile(study.root / "old.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.write(study.root / "roster.csv")
    assert "edit or delete them: old.zip, scan.pdf" in cli("erase", study.root, "member-01003").stderr
    assert "0 people on the roster match" in cli("erase", study.root, "nobody").stderr


def test_nobody_else_loses_anything(field):
    rows = people(200, score=range(200, 0, -1), manager="", referrer="").assign(id=[str(n) for n in range(200)])
    study = field(units=rows)
    study.run()
    leaving = int(min(set(rows["id"]) - set(study.listed(1)["id"])))
    rows.loc[leaving, ["manager", "referrer"]] = "boss@example.org", study.listed(1)["email"][0]
    study.set_roster(rows)
    (study.root / "budget.csv").write_text(budget := f"id,item\n{leaving},vouchers\n")
    lists = {path: path.read_bytes() for path in study.root.glob("outbox/**/*.csv")}
    fieldwave.erase(study.root, str(leaving))
    assert {path: path.read_bytes() for path in lists} == lists
    assert (study.root / "budget.csv").read_text() == budget
    study.set_roster(pd.concat([rows.drop(index=leaving), people(20, 500, manager="boss@example.org")]))
    assert study.run().notes[0] == "Roster: 20 added, 159 available, 1 opted out or erased."


def test_an_earlier_address_and_a_respelt_id_go_too(field):
    study = field(lists={"preset": "sendgrid"})
    study.run()
    person, rows = study.listed(1).loc[0], study.outcomes(1)
    study.set_roster(study.roster.replace(person["email"], "moved@example.org"))
    fieldwave.erase(study.root, "moved@example.org")
    study.drop("1.csv", rows.assign(id=rows["id"].astype(int), name=["Secret Name", *[""] * 59]))
    study.run()
    assert traces(study.root, [person["email"], "moved@example.org", "Secret Name"]) == set()
    assert (study.counts(), study.faults()) == ((60, 60, 0), set())


def test_a_status_and_a_title_lose_the_person_and_a_workbook_keeps_its_other_sheet(field):
    study = field(units=roster(), export={"values": {"spoke*": 1, "no": 0}}, waves={"count": 1, "size": 60})
    run_directly(study.root)
    listed = study.listed(1)
    person = listed.loc[5, ["id", "name", "email", "phone"]]
    rows = pd.DataFrame({"id": listed["id"], "outcome": ["no", f"spoke to {person['name']}"] * 30})
    study.drop("a.csv", f"Asked for by {person['email'].replace('@', '%40')}\n{rows[:30].to_csv(index=False)}")
    with pd.ExcelWriter(sink := io.BytesIO()) as book:
        rows[30:].to_excel(book, sheet_name="calls", index=False)
        pd.DataFrame({"costs": ["=1+1"]}).to_excel(book, sheet_name="costs")
    workbook = study.drop("b.xlsx", sink.getvalue())
    run_directly(study.root)
    assert "edit or delete them: inbox/b.xlsx." in cli("erase", study.root, person["id"]).stderr
    assert (traces(study.root, person), workbook.read_bytes()) == ({"inbox/b.xlsx"}, sink.getvalue())
    workbook.unlink()
    fieldwave.erase(study.root, listed["id"][40])
    assert traces(study.root, [*person, listed["id"][40]]) == set()
    assert fieldwave.audit(study.root).findings.empty


def test_a_staged_list_and_a_copy_of_a_list_lose_the_person(field, monkeypatch):
    study = field(units=roster())
    study.run()
    study.respond(1)
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "publish", lambda *_: (study.root / "no such file").stat())
        assert cli("run", study.root).exit_code == 2
    staged = study.root / "private" / "staged-002" / "assignments.csv"
    shutil.copy(staged, study.root / "copy.csv")
    person = pd.read_csv(staged, dtype=str).loc[0, ["id", "name", "email", "phone"]]
    fieldwave.erase(study.root, person["id"])
    assert (traces(study.root, person), study.list_path(2).exists()) == (set(), False)
    study.run()
    assert (traces(study.root, person), study.faults()) == (set(), set())


def test_an_archived_file_of_every_form_ends_without_the_person(field):
    study = field(units=roster(), waves={"count": 2, "size": 60}, export={"combine": "max"})
    run_directly(study.root)
    person = study.listed(1).loc[5, ["id", "name", "email", "phone"]]
    rows = study.outcomes(1).assign(name=study.listed(1)["name"], note=f"by {person['email']}")
    for form, write in FORMS.items():
        study.drop(form, write(rows))
    coded = rows.assign(outcome=2.0 - rows["outcome"], who=1.0)
    labels = {"outcome": {1: "Yes", 2: "No", -9: "Refused"}, "who": {1: "us", 2: person["name"]}}
    coded.loc[7, "outcome"] = -9
    study.drop("coded.sav", spss(coded, variable_value_labels=labels, missing_ranges={"outcome": [-9]}))
    run_directly(study.root)
    assert "edit or delete them: inbox/export.zip." in cli("erase", study.root, person["id"]).stderr
    assert traces(study.root, person) == {"inbox/export.zip"}
    (study.root / "inbox" / "export.zip").unlink()
    fieldwave.erase(study.root, rows["id"][6])
    assert traces(study.root, [rows["id"][6], rows["name"][6]]) == set()
    assert len(list(study.root.glob("private/archive/*"))) == len({write(rows) for write in FORMS.values()}) + 1
    assert fieldwave.audit(study.root).findings.empty
