"""The manual's commands and code run, and it names every key and command."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fieldwave
from fieldwave.cli.main import main
from fieldwave.design.model import DefaultRule
from fieldwave.design.parse import parse_design
from fieldwave.storage.ledger.entries import BODIES
from tests.support.field import design_sections

PROJECT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text("utf-8") for path in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_a_tutorials_commands_run(page, tmp_path, prefect_api):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PREFECT_API_URL": prefect_api}
    done = subprocess.run(
        ["bash", "-ec", "".join(blocks(page, "sh"))], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "Finished after" in done.stdout
    assert all("<b>Passed:" in report.read_text("utf-8") for report in tmp_path.glob("*/reports/report.html"))


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python.md", "python")[0], {})
    assert (tmp_path / "results" / "report.html").exists()


def test_yaml_examples_are_valid():
    base = (
        blocks("README.md", "yaml")[0]
        .replace("personal]", "script-a, script-b, script-c]")
        .replace("roster: {file: roster.csv, id: id}\n", "")
        .replace("size: 600", "size: 60")
    )
    for page in set(PAGES) - {"README.md"}:
        assert all(parse_design(base + block, page).name for block in blocks(page, "yaml"))


def test_every_field_of_a_ledger_entry_is_documented():
    named = set(re.findall(r"`([\w-]+)`", PAGES["draw.md"]))
    assert {name for kind, body in BODIES.items() for name in (kind, *body.model_fields)} <= named


def test_the_files_that_the_manual_names_exist():
    folders = "|".join(path.parent.name for path in PROJECT.glob("*/__init__.py") if path.parent.name != "reports")
    named = re.findall(rf"`((?:{folders})/[\w/.-]*)`", " ".join(PAGES.values()))
    assert named
    assert [name for name in named if not (PROJECT / name).exists()] == []


def test_every_key_command_and_name_is_documented_and_links_lead_somewhere():
    words = set(re.findall(r"[\w-]+", " ".join(PAGES.values())))
    keys = {key for kind in design_sections() if kind is not DefaultRule for key in kind.model_fields}
    assert keys | set(main.commands) | set(dir(fieldwave)) <= words
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([\w/.]+)(?:#([\w-]+))?\)", text):
            assert (PROJECT / ("" if page == "README.md" else "docs") / target).exists()
            headings = re.findall(r"^#+ (.*)", PAGES.get(Path(target).name, ""), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
