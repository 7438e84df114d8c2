"""The built package, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fieldwave.cli.main import main
from tests.support.field import cli, strict_json
from tests.support.logs import log

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_and_runs_the_demo_offline(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "fieldwave-demo*")
    source = shutil.copytree(PROJECT, tmp_path / "source", symlinks=True, ignore=ignored)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-index",
            "--no-build-isolation",
            "--target",
            tmp_path / "site",
            source,
        ],
        check=True,
    )
    layers = [path.name for path in (PROJECT / "src" / "fieldwave").iterdir() if path.is_symlink()]
    wanted = {path.relative_to(source) for layer in layers for path in (source / layer).rglob("*.*")}
    assert [path for path in wanted if not (tmp_path / "site" / "fieldwave" / path).exists()] == []

    # Every Python process of the demo, Prefect's server included, notes the hosts that it looks up or connects to.
    (tmp_path / "site" / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, args):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo'):\n"
        f"        with open({str(tmp_path / 'hosts')!r}, 'a') as sink:\n"
        "            print(args[1][0] if event == 'socket.connect' else args[0], file=sink)\n"
        "sys.addaudithook(note)\n"
    )
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PREFECT", "DO_NOT", "GX_", "CI"))}
    env |= {"PYTHONPATH": str(tmp_path / "site"), "PREFECT_HOME": str(tmp_path / "home")}
    code = "import fieldwave.cli.main as cli; assert 'site' in cli.__file__.split('/'); cli.main(['demo'])"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "simulated" in done.stdout
    assert set((tmp_path / "hosts").read_text().split()) <= {"127.0.0.1", "b'127.0.0.1'"}
    status = strict_json(cli("status", tmp_path / "fieldwave-demo", "--json").stdout)
    assert (status["waves_issued"], status["finished"]) == (17, True)


def test_read_only_commands_import_neither_prefect_nor_great_expectations(field, tmp_path):
    study = field(waves={"count": 1, "size": 30})
    study.complete()
    log().to_csv(tmp_path / "log.csv")
    commands = [[name, str(study.root)] for name in ("status", "report", "audit")]
    commands.append(["analyze", str(tmp_path / "log.csv"), "--outcome", "y", "--arm", "arm", "--wave", "wave"])
    code = (
        "import sys; from tests.support.field import cli\n"
        f"assert [cli(*command).exit_code for command in {commands}] == [0] * 4\n"
        "assert not {'prefect', 'great_expectations', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=PROJECT, check=True)


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_help_with_an_example(name):
    assert f"Example:\n    fieldwave {name}" in cli(name, "--help").stdout


def test_a_console_that_lacks_some_characters_gets_the_result_all_the_same(tmp_path):
    log(means=(0.5, 0.2, 0.2)).to_csv(tmp_path / "log.csv")
    command = [
        sys.executable,
        "-m",
        "fieldwave",
        "analyze",
        tmp_path / "log.csv",
        "--outcome",
        "y",
        "--arm",
        "arm",
        "--wave",
        "wave",
    ]
    assert b"No arm is shown to beat" in subprocess.check_output(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
