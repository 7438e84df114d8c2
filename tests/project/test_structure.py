"""The tests' own layout. `make lint` checks the source's."""

import ast
from pathlib import Path

PROJECT = Path(__file__).parents[2]
TESTS = PROJECT / "tests"


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_folder_of_tests_has_its_folder_of_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")} - {Path("project")}
    assert [folder for folder in folders if not (PROJECT / folder / "__init__.py").exists()] == []


def test_no_test_imports_another_or_a_benchmark():
    names = {name for path in TESTS.rglob("*.py") for name in imported(path)}
    ours = {name for name in names if name.startswith(("tests.", "benchmarks"))}
    assert ours
    assert [name for name in ours if not name.startswith(("tests.support.", "tests.released."))] == []
