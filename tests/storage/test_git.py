"""Studies in git, and on read-only disks."""

import os
import subprocess
import sys

import pytest

import fieldwave
from tests.support.field import Field

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("git") / "study", waves={"count": 1, "size": 60})
    (study.root / ".gitignore").write_bytes(b"*.log\r\n!*.csv")
    (study.root / ".gitattributes").write_text("* text=auto\n")
    study.complete()
    return study


@pytest.fixture
def git(program):
    def call(folder, *arguments):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "core.autocrlf=true"]
        command = [program("git"), *settings, *arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.split()

    return call


def test_adding_everything_commits_no_key_and_nobody(finished, tmp_path, git):
    study = finished.copy(tmp_path / "study")
    for name in ("participants final.xlsx", "opt-outs.csv", "analysis.do"):
        (study.root / name).touch()
    fieldwave.init(tmp_path / "new")
    git(tmp_path, "init")
    git(tmp_path, "add", "-A")
    shared = [".gitattributes", ".gitignore", "experiment.yaml"]
    expected = {f"{folder}/{name}" for folder in ("new", "study") for name in shared} | {"study/analysis.do"}
    assert set(git(tmp_path, "ls-files")) == expected
    ignored = (study.root / ".gitignore").read_bytes()
    assert (ignored.startswith(b"*.log\r\n!*.csv\n"), ignored.count(b"# fieldwave")) == (True, 1)


def test_a_clone_that_converts_line_ends_passes_its_audit(finished, tmp_path, git):
    origin = tmp_path / "origin"
    fieldwave.bundle(finished.copy(origin / "study").root, origin / "bundle")
    (origin / "notes.txt").write_bytes(b"converted\n")
    for command in (["init"], ["add", "--force", "."], ["commit", "-m", "All"], ["clone", ".", "../clone"]):
        git(origin, *command)
    clone = tmp_path / "clone"
    assert (clone / "notes.txt").read_bytes() == b"converted\r\n"
    assert (clone / "bundle" / "roster.csv").read_bytes() == (origin / "bundle" / "roster.csv").read_bytes()
    assert [fieldwave.audit(clone / name).findings.empty for name in ("study", "bundle")] == [True, True]


READING = """
import os, fieldwave
from fieldwave.cli.main import main
assert not os.access("study", os.W_OK) and not os.access("study/reports", os.W_OK)
assert fieldwave.audit("study").ok and fieldwave.audit("bundle").ok and fieldwave.status("study").finished
for command in (["audit", "study"], ["audit", "bundle"], ["status", "study"]):
    try:
        main(command)
    except SystemExit as end:
        assert end.code == 0, command
"""


def test_a_read_only_folder_or_bundle_can_be_audited(finished, tmp_path, program):
    fieldwave.bundle(finished.copy(tmp_path / "study").root, tmp_path / "bundle")
    command = [sys.executable, "-c", READING]
    if os.geteuid() == 0:  # who may otherwise write anywhere
        command = [program("setpriv"), "--bounding-set=-dac_override", *command]
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)
    assert (done.returncode, done.stderr) == (0, "")
