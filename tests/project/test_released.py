"""Folders written in each released format still open, go on, and pass their audit. A later format is refused."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.ledger import chain as ledger
from fieldwave.study import session as session
from tests.released.freeze import defaults, respond
from tests.support.field import cli

ARCHIVES = sorted((Path(__file__).parents[1] / "released").glob("*.zip"))


def released(kind):
    names = [(archive, Path(name).parts[:2]) for archive in ARCHIVES for name in zipfile.ZipFile(archive).namelist()]
    found = dict.fromkeys((archive, "/".join(parts)) for archive, parts in names if parts[0] == kind)
    return pytest.mark.parametrize("folder", found, indirect=True, ids=lambda each: f"{each[0].stem}-{each[1]}")


@pytest.fixture
def folder(request, tmp_path):
    archive, name = request.param
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path, [each for each in files.namelist() if each.startswith(f"{name}/")])
    return tmp_path / name


@released("unfinished")
def test_an_unfinished_study_goes_on_to_its_report(folder):
    """Two of three waves are out, and the second's outcomes are in the inbox."""
    assert fieldwave.run(folder).action == "issued"
    respond(folder, 3)
    assert fieldwave.run(folder).action == "finished"
    audit = json.loads((folder / "reports" / "report.json").read_bytes())["audit"]
    assert (audit["ok"], audit["findings"]) == (True, [])


@released("finished")
def test_a_finished_study_opens_whole(folder):
    then, now = json.loads((folder / "released.json").read_bytes()), fieldwave.report(folder).to_dict()
    assert fieldwave.status(folder).finished
    assert (now["audit"]["ok"], now["audit"]["findings"]) == (True, [])
    for key in ("ledger_hash", "flow", "changes", "adoption"):
        assert now.get(key) == then.get(key)
    table = "arms" if "arms" in then else "lags"
    pd.testing.assert_frame_equal(pd.DataFrame(now[table])[list(then[table][0])], pd.DataFrame(then[table]))


@released("bundles")
def test_a_bundle_passes(folder):
    assert fieldwave.audit(folder).findings.empty


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda each: each.stem)
def test_no_default_has_changed(archive):
    then, now = json.loads(zipfile.ZipFile(archive).read("defaults.json")), defaults()
    assert {key: now.get(key) for key in then} == then


def test_todays_format_is_kept():
    assert ARCHIVES[-1].name == f"format-{ledger.FORMAT}.zip"


def test_a_later_format_is_refused_and_left_as_it_is(field, tmp_path, monkeypatch):
    study = field()
    with monkeypatch.context() as later:
        later.setattr(ledger, "FORMAT", ledger.FORMAT + 1)
        later.setattr(session, "FORMAT", ledger.FORMAT)
        fieldwave.register(study.root)
        fieldwave.bundle(study.root, tmp_path / "bundle")
    before = (study.root / "experiment.duckdb").read_bytes()
    for command in (["run", study.root], ["status", study.root], ["audit", study.root], ["audit", tmp_path / "bundle"]):
        done = cli(*command)
        assert (done.exit_code, "written by a newer fieldwave" in done.stderr) == (2, True)
    assert (study.root / "experiment.duckdb").read_bytes() == before
