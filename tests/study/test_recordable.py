"""People stay out of the ledger, the bundle, the reports and Prefect's database."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.study.recordable import Screen, require_recordable
from fieldwave.study.session import Session
from tests.released import checks
from tests.support.field import Field, cli, people
from tests.support.traces import traces

ZOE = {"id": "mx-417", "name": "Zoé Müller", "email": "zoe.m@example.org", "phone": "6123 4567"}
GONE = {"id": "mx-418", "name": "Ines Okafor", "email": "ines@example.org", "phone": "6123 4568"}


def roster(count=200, **columns):
    rows = people(count, **columns)
    rows.loc[2, list(ZOE)] = list(ZOE.values())
    rows.loc[3, list(GONE)] = list(GONE.values())
    return rows


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("reasons") / "study", units=roster().replace("00005", "5000"))
    fieldwave.register(study.root)
    fieldwave.erase(study.root, GONE["id"])
    return Session(study.root)


@pytest.mark.parametrize(
    "reason",
    [
        *["zoe muller complained", "Asked by Müller, Zoé", "MX-417 rang", "Call 61234567", "See 00042.", "Ines Okafor"],
        *["mx-418 left", "Call 6123-4568", "asked by a@b.org", "rang +49 151 12345678", "555-123-4567 complained"],
        *["(030) 123-4567", "030.1234.5678", "030/1234567", "030\u00a01234\u20135678", "123456789"],
    ],
)
def test_a_reason_cannot_name_a_person(session, reason):
    with pytest.raises(fieldwave.InputError, match="A reason is recorded for good") as refusal:
        require_recordable(session, reason)
    assert refusal.value.seen


def test_dates_amounts_and_ordinary_words_name_nobody(session):
    reasons = [
        *["Power cut since 2027-03-01 09:00", "2027-03-01 - 2027-03-08", "01.03.2027-08.03.2027", "waves 1, 2 @ 9"],
        *["Budget cut from 1 250 000 000 to 5000", "Cost 12,345,678.90, or 250000000", "A person in Muller Street"],
        *["12345678", "Closed 01/03/2027 09:00-17:30"],
    ]
    assert [reason for reason in reasons if Screen(session).spans(reason)] == []


@pytest.mark.parametrize(
    ("name", "recorded"),
    [
        ("inbox/calls_ZoeMuller_2.csv.gz", "inbox/calls_*_2.csv.gz"),
        ("inbox/corrections/mx-417.csv", "inbox/corrections/*.csv"),
        ("source/drive/Okafor, Ines/a@example.org.xlsx", "source/drive/*/*.xlsx"),
        ("inbox/export_20270301090000 2027-03-01 0900.csv", "inbox/export_20270301090000 2027-03-01 0900.csv"),
    ],
)
def test_a_files_name_is_recorded_without_the_person(session, name, recorded):
    assert pd.Series([Screen(session).file_name(name)]).str.replace(r"\[name-\w{16}\]", "*", regex=True)[0] == recorded


@pytest.mark.parametrize("condition", [{"id": {"none_of": ["00007"]}}, {"helper": {"none_of": ["Zoe Muller"]}}])
def test_a_design_cannot_list_people(field, condition):
    study = field(units=roster(helper="x"), roster={"eligible": condition})
    with pytest.raises(fieldwave.InputError, match=r"roster\.eligible\.\w+ cannot name a person"):
        fieldwave.register(study.root)
    assert not (study.root / "experiment.duckdb").exists()


@pytest.mark.slow
def test_names_of_files_and_categories_are_recorded_nowhere_and_go_with_an_erasure(field, tmp_path):
    helpers = np.resize([ZOE["name"], "Tomasz Adeyemi", "Priya Lindqvist"], 300)
    study = field(
        units=roster(300, helper=helpers),
        waves={"count": 3, "size": 90},
        roster={"covariates": ["helper"]},
        analysis={"subgroups": ["helper"], "targeting": True},
    )
    study.run()
    outcomes = study.outcomes(1)
    path = study.drop("from Zoe Muller.csv", outcomes.assign(outcome=7))
    refused = cli("run", study.root).stderr
    assert "Found: '7', 'inbox/from Zoe Muller.csv'" in refused
    assert "Refused: inbox/from [name-" in cli("status", study.root).stdout
    study.drop(path.name, outcomes.assign(outcome=1 - outcomes["outcome"]))
    study.run()
    study.drop(path.name, outcomes)  # saved again, so it corrects itself
    study.drop("corrections/zoe.m@example.org.csv", outcomes[:1].assign(outcome=1 - outcomes["outcome"][0]))
    study.respond(2)
    assert "90 earlier values replaced" in str(study.run())
    assert [file.body.correction for file in study.study.files] == [False, False, True, False]
    assert "inbox/from Zoe Muller.csv is recorded as" in cli("status", study.root).stdout

    fieldwave.report(study.root, level=0.9)
    fieldwave.report(study.root)
    assert "helper: Zoé Müller" in (study.root / "reports" / "subgroups.csv").read_text("utf-8")
    fieldwave.erase(study.root, ZOE["id"])
    assert traces(study.root, ZOE.values()) == set()
    study.respond(3)
    report = study.complete()
    assert report["audit"]["findings"] == []
    assert len({row["subgroup"] for row in report["subgroups"]}) == 3
    now = pd.read_csv(study.root / "roster.csv")
    assert fieldwave.apply_policy(study.root, now).attrs["unknown"] == {}
    assert traces(study.root, ZOE.values()) == set()

    everyone = [*ZOE.values(), *helpers[:3]]
    bundle = fieldwave.bundle(study.root, tmp_path / "bundle")
    assert fieldwave.audit(bundle).findings.empty
    assert traces(bundle, everyone) == set()
    assert "experiment.duckdb" not in traces(study.root, everyone)
    assert any(Path(os.environ["PREFECT_HOME"]).rglob("*.db"))
    assert traces(Path(os.environ["PREFECT_HOME"]), everyone) == set()


def test_labels_that_are_lost_come_back_from_the_roster(field):
    study = field(units=people(200, town=["Ayr", "Wick"] * 100), roster={"covariates": ["town"]})
    fieldwave.register(study.root)
    (study.root / "private" / "labels.json").unlink()
    assert study.study.codebook[0].levels == ["Ayr", "Wick"]


@pytest.mark.slow
def test_an_outcome_in_a_files_name_survives_without_the_person(field):
    study = field(units=roster(), export={"column": "(file name)", "values": {"*mull*": 0, "*opened.csv": 1}})
    study.run()
    path = study.drop("Zoe Muller opened.csv", study.listed(1)[["id"]])
    with pytest.raises(fieldwave.InputError, match="depends on the part of its name"):
        study.run()
    path.rename(path.with_name("Ines Okafor opened.csv"))
    study.run()
    assert (study.study.outcomes.value[:60].sum(), study.faults()) == (60, set())
    assert "experiment.duckdb" not in traces(study.root, [ZOE["name"], GONE["name"]])


def test_a_ledger_of_format_1_that_names_the_person_is_named_and_its_reports_do_not_repeat_it(tmp_path):
    folder = checks.unpack(Path(checks.__file__).with_name("format-1.zip"), "finished/eventful", tmp_path)
    reason = max(
        (change["reason"] for change in json.loads((folder / "released.json").read_bytes())["changes"]), key=len
    )
    name = " ".join(reason.split()[-2:])
    rows = pd.read_csv(folder / "roster.csv", dtype=str).assign(name="")
    rows.loc[0, "name"] = name
    rows.to_csv(folder / "roster.csv", index=False)
    done = fieldwave.erase(folder, rows["id"][0])
    assert done.startswith("Not fully erased")
    assert done.remaining[-1] == "experiment.duckdb"
    assert fieldwave.report(folder).to_dict()["audit"]["ok"]
    assert traces(folder, [name]) == {"experiment.duckdb"}
