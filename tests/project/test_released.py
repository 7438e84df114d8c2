"""Folders written in each released format still open, go on as they would have, and pass their audit."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

import fieldwave
from fieldwave.design.model import RECORDED
from fieldwave.methods import rules
from fieldwave.storage.ledger import chain, formats
from fieldwave.study.session import Session
from tests.released import checks
from tests.released.freeze import freeze
from tests.support.field import cli

PROJECT = Path(__file__).parents[2]
ARCHIVES = sorted((PROJECT / "tests" / "released").glob("*.zip"))
FORMAT_1 = ARCHIVES[0]
KEPT = [pytest.param(each, name, id=f"{each.stem}-{name}") for each in ARCHIVES for name in checks.kept(each)]

# What a later release might do: for each file of the source, its text today and then.
LATER = [
    ("design/model.py", "burn_in: int = Field(1,", "burn_in: int = Field(3,"),
    ("design/model.py", "floor_total: float = Field(0.1,", "floor_total: float = Field(0.6,"),
    ("design/model.py", 'with_control: str = "control_augmented"', 'with_control: str = "epsilon_greedy"'),
    ("design/model.py", '"independent"] = "fixed"', '"independent"] = "independent"'),
    ("design/model.py", '"lower"] = "higher"', '"lower"] = "lower"'),
    ("design/exchange.py", '"xlsx"] = "csv"', '"xlsx"] = "xlsx"'),
    ("methods/rules/targeted.py", "explore: float = Field(0.2,", "explore: float = Field(0.7,"),
    ("methods/rules/thompson.py", "temper: float = Field(1,", "temper: float = Field(0.5,"),
    ("methods/policies/learn.py", "DEPTH, MIN_LEAF = 40,", "DEPTH, MIN_LEAF = 7,"),
    ("design/presets.yaml", '{"true": 1, "1": 1, "false": 0, "0": 0}', '{"true": 0, "false": 1}'),
    ("design/presets.yaml", "{Email: email, ExternalDataReference: (id)}", "{Address: email}"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("archive", "name"), KEPT)
def test_a_kept_folder(archive, name, tmp_path):
    checks.check(archive, name, tmp_path)


@pytest.mark.slow
def test_a_release_with_other_defaults_and_presets_changes_no_study_that_has_begun(tmp_path, field, prefect_api):
    source = shutil.copytree(PROJECT / "src" / "fieldwave", tmp_path / "later" / "fieldwave")
    for name, today, then in LATER:
        text = (source / name).read_text("utf-8")
        assert today in text
        (source / name).write_text(text.replace(today, then), "utf-8")
    env = os.environ | {"PYTHONPATH": str(source.parent), "PREFECT_API_URL": prefect_api}

    def in_later_release(*arguments):
        done = subprocess.run([sys.executable, "-m", *arguments], cwd=PROJECT, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    archives = [*ARCHIVES, tmp_path / "today.zip"]
    freeze(archives[-1])
    assert len(in_later_release("tests.released.checks", *archives)) == sum(len(checks.kept(each)) for each in archives)

    new = field(lists={"preset": "qualtrics"})
    in_later_release("fieldwave", "register", new.root)
    design = new.study.design
    assert (design.rule.kind, design.rule.burn_in) == ("epsilon_greedy", 3)
    assert design.lists.columns == {"Address": "email"}


def test_old_entries_keep_their_bytes_when_a_study_goes_on_and_is_amended(tmp_path):
    folder = checks.unpack(FORMAT_1, "unfinished/strata", tmp_path)
    before = [(entry.text, entry.hash) for entry in Session(folder).ledger.entries]
    design = yaml.safe_load((folder / "experiment.yaml").read_bytes())
    (folder / "experiment.yaml").write_text(yaml.safe_dump(design | {"rule": {"floor": 0.25}}))
    assert fieldwave.amend(folder, "A higher floor").edits == {"rule.floor": (None, 0.25)}
    assert fieldwave.run(folder).action == "issued"

    entries = Session(folder).ledger.entries
    assert [(entry.text, entry.hash) for entry in entries[: len(before)]] == before
    assert {json.loads(entry.text)["format"] for entry in entries[len(before) :]} == {formats.FORMAT}
    assert checks.listed(folder, 3)["propensity"].astype(float).min() >= 0.25
    assert fieldwave.audit(folder).findings.empty
    assert fieldwave.audit(fieldwave.bundle(folder, tmp_path / "bundle")).findings.empty


def test_the_defaults_that_lift_format_1_are_those_that_it_was_released_with():
    released = json.loads(zipfile.ZipFile(FORMAT_1).read("defaults.json"))
    kept = formats.format_1_defaults()
    headings = {"Export": "export", "Limit": "capacity", "Repeat": "roster.repeat"}
    never_recorded = ("Secret", "Source", "Notify", "Learning")
    compared = 0
    for name, value in released.items():
        module, model, key = name.split(".")
        if model in never_recorded or key in ("preset", "sources", "notify", "export"):
            continue
        part = kept.rules[module] if model == "Parameters" else kept.settings[headings.get(model, model.lower())]
        assert part[key] == value, name
        compared += 1
    assert compared == 100


def test_format_1_has_a_value_for_every_key_of_todays_design():
    """A new key needs the value that does what format 1 did, or its default could never change."""
    kept = formats.format_1_defaults()
    for model in RECORDED:
        assert set(model.defaults()) <= set(kept.settings[model.heading]), model.heading
    for kind, values in kept.rules.items():
        assert set(rules.load(kind).Parameters.defaults()) <= set(values), kind


def test_every_earlier_format_is_kept():
    assert {f"format-{number}.zip" for number in range(1, formats.FORMAT)} <= {each.name for each in ARCHIVES}


def test_a_later_format_is_refused_and_left_as_it_is(field, tmp_path, monkeypatch):
    study = field()
    with monkeypatch.context() as later:
        later.setattr(formats, "FORMAT", formats.FORMAT + 1)
        later.setattr(chain, "FORMAT", formats.FORMAT)
        fieldwave.register(study.root)
        fieldwave.bundle(study.root, tmp_path / "bundle")
    before = (study.root / "experiment.duckdb").read_bytes()
    for command in (["run", study.root], ["status", study.root], ["audit", study.root], ["audit", tmp_path / "bundle"]):
        done = cli(*command)
        assert (done.exit_code, "written by a newer fieldwave" in done.stderr) == (2, True)
    assert (study.root / "experiment.duckdb").read_bytes() == before


@pytest.mark.slow
def test_a_study_of_format_1_heeds_opt_outs_that_its_release_passed_over(tmp_path):
    folder = checks.unpack(FORMAT_1, "unfinished/strata", tmp_path)
    undisturbed = shutil.copytree(folder, tmp_path / "undisturbed")
    fieldwave.run(undisturbed)
    leaving = list(checks.listed(undisturbed, 3)["id"][:2])
    (folder / "opt_outs.txt").write_text(", ".join(leaving))
    fieldwave.run(folder)
    assert not set(leaving) & set(checks.listed(folder, 3)["id"])
    assert fieldwave.audit(folder).findings.empty
