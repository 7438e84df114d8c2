"""A report's folder holds one report, beside whatever the user keeps there."""

import json

import numpy as np
import pytest

from fieldwave.storage.file_sets import FileSet
from fieldwave.storage.files import sha256
from tests.support.logs import analyze, log


@pytest.mark.slow
def test_a_second_report_removes_the_first_ones_tables_and_none_of_the_users_files(tmp_path):
    frame = log().assign(group=np.arange(1500) % 2)
    analyze(frame, subgroups=["group"]).save(tmp_path)
    assert sorted(path.suffix for path in tmp_path.rglob("subgroups.*")) == [".csv", ".md", ".tex"]
    own = [tmp_path / "secondary.csv", tmp_path / "tables" / "notes.md", tmp_path / "tables" / "subgroups.tex"]
    for path in own:
        path.write_text("Mine")
    analyze(frame).save(tmp_path)
    assert list(tmp_path.rglob("subgroups.*")) == own[-1:]
    assert {path.read_text() for path in own} == {"Mine"}


def test_a_set_leaves_other_sets_and_other_folders_alone(tmp_path):
    folder = tmp_path / "out"
    FileSet(folder, "audit").replace({"audit.html": b"a"})
    (tmp_path / "beside.csv").write_bytes(b"b")
    listing = {"fieldwave": "1", "files": {"../beside.csv": sha256(b"b")}}
    for text in (json.dumps(listing), "cut sh"):
        (folder / ".report-files.json").write_text(text)
        FileSet(folder, "report").replace({"report.html": b"r"})
    assert {path.name for path in tmp_path.rglob("[!.]*.*")} == {"audit.html", "beside.csv", "report.html"}


def test_an_edited_or_foreign_file_that_is_in_the_way_is_kept(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    files = FileSet(tmp_path, "report")
    files.replace({"data.csv": b"1", "arms.csv": b"1", "report.html": b"1"})
    (tmp_path / "arms.csv").write_text("edited")
    files.replace({"data.csv": b"2", "arms.csv": b"2", "report.html": b"2"})
    kept = {path.name[9:]: path.read_text() for path in (tmp_path / "replaced").iterdir()}
    assert (kept, (tmp_path / "arms.csv").read_text()) == ({"data.csv": "mine", "arms.csv": "edited"}, "2")
