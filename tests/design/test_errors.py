"""An error has a cause and a remedy, which each front end words in its own way."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import fieldwave
from fieldwave.design.phrases import Command, Option, Phrase
from tests.support.field import cli

SOURCE = Path(fieldwave.__file__).parent
TYPED_IN_A_TERMINAL = re.compile(r"(?<![\w-])--[a-z]|`fieldwave\b")


def test_the_command_line_and_a_page_word_one_error_differently(field):
    study = field()
    study.run()
    study.edit(rule={"floor": 0.2})
    with pytest.raises(fieldwave.InputError) as caught:
        study.run()
    error = caught.value
    assert error.cause.endswith("differs from the design in force (rule.floor).")
    assert error.remedy == 'Undo the edit, or record it with “amend” (reason "...").'
    assert error.worded(lambda command: f"[{command.name}]")[1] == "Undo the edit, or record it with [amend]."
    typed = f'Undo the edit, or record it with `fieldwave amend {study.root} --reason "..."`.'
    assert cli("run", study.root).stderr == f"Error: {error.cause} {typed}\n"


def test_an_error_survives_the_trip_from_another_process():
    remedy = Phrase("Use ", Command("close", "study", (Option("wave", 3),)), ".")
    error = fieldwave.InputError("Wave 3 is open.", remedy, seen=["x"])
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.cause, copy.remedy, copy.seen) == ("Wave 3 is open.", "Use “close” (wave 3).", ["x"])
    assert str(copy) == "Wave 3 is open. Use `fieldwave close study --wave 3`."


def texts(node):
    return [each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def test_no_error_spells_out_a_flag_or_a_command():
    layers = [each for each in SOURCE.iterdir() if each.is_dir() and each.name != "cli"]
    paths = [path for layer in layers for path in layer.rglob("*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    raised = [text for node in nodes if isinstance(node, ast.Raise | ast.Return | ast.Call) for text in texts(node)]
    assert len(raised) > 500
    assert [text for text in raised if TYPED_IN_A_TERMINAL.search(text)] == []
