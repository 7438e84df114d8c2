"""Crashes, kills and full disks end, after a rerun, with the lists of an undisturbed run."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import fieldwave
from fieldwave.storage import files
from fieldwave.storage.connectors import outbox
from fieldwave.storage.ledger import database
from tests.support.field import Field, cli

pytestmark = pytest.mark.slow


def lists(study):
    return {path.relative_to(study.root): path.read_bytes() for path in study.root.glob("outbox/**/*.csv")}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Wave 1 is out and its outcomes are in the inbox; `expected` is the outbox after one more run."""
    study = Field(tmp_path_factory.mktemp("mishaps") / "start")
    study.run()
    study.respond(1)
    undisturbed = study.copy(study.root.with_name("undisturbed"))
    undisturbed.run()
    study.expected = lists(undisturbed)
    return study


def recovers(study):
    """What is in the outbox is never partial, and a rerun completes it."""
    assert lists(study).items() <= study.expected.items()
    assert len(lists(study)) in (0, 4, 8)
    study.run()
    assert lists(study) == study.expected
    assert (study.counts(), fieldwave.audit(study.root).findings.empty) == ((60, 60, 0), True)


@pytest.mark.parametrize("target", ["step", "save", "sync_folder"])
def test_a_crash_after_every_step_commit_and_write(start, tmp_path, monkeypatch, target):
    from fieldwave.flows import wave

    modules = {"step": [wave], "save": [database], "sync_folder": [files, outbox]}[target]
    real = getattr(modules[0], target)
    for survived in range(30):
        study, calls = start.copy(tmp_path / str(survived)), []

        def crashing(*args, calls=calls, survived=survived, **kwargs):
            calls.append(real(*args, **kwargs))
            if len(calls) > survived:
                raise OSError("crash")
            return calls[-1]

        with monkeypatch.context() as patch:
            for module in modules:
                patch.setattr(module, target, crashing)
            if cli("run", study.root).exit_code == 0:
                break
        recovers(study)
    assert 5 <= survived < 29


def child(root, api, begun, size_limit=None):
    """Runs in a process of its own, through the real flow, and says when the flow has the folder."""
    from prefect.settings import temporary_settings

    from fieldwave.flows import wave

    reconcile = wave._reconcile

    def announced(session):
        begun.send(True)
        if size_limit:  # writes fail as on a full disk
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
        done = reconcile(session)
        begun.send(True)
        return done

    wave._reconcile = announced
    with temporary_settings({"PREFECT_API_URL": api}):
        os._exit(cli("run", root).exit_code)


@pytest.fixture(scope="module")
def launch(prefect_api):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.support.preloaded"])

    def begin(study, **options):
        ours, theirs = context.Pipe()
        process = context.Process(target=child, args=(study.root, prefect_api, theirs), kwargs=options)
        process.start()
        assert ours.poll(120) and ours.recv()
        return process, ours

    return begin


def test_fifty_kills_at_random_moments(start, tmp_path, launch):
    process, pipe = launch(start.copy(tmp_path / "timed"))
    began = time.monotonic()
    pipe.recv()
    lasts, reached = time.monotonic() - began, set()
    process.join()
    for attempt, delay in enumerate(np.random.default_rng(0).uniform(0, lasts, 50)):
        study = start.copy(tmp_path / str(attempt))
        process, _ = launch(study)
        time.sleep(delay)
        process.kill()
        process.join()
        reached.add(len(study.study.ledger.entries))
        recovers(study)
    assert len(reached) >= 3  # the kills fell in different phases


@pytest.mark.parametrize("size_limit", [100, 1500, 4000, 20_000])
def test_a_full_disk(start, tmp_path, launch, size_limit):
    study = start.copy(tmp_path / "copy")
    process, _pipe = launch(study, size_limit=size_limit)
    process.join()
    assert process.exitcode == (2 if size_limit < 20_000 else 0)  # with room for the log, only the checkpoint fails
    recovers(study)


def test_a_list_collected_just_before_a_crash_does_not_come_out_again(start, tmp_path, monkeypatch):
    study, publish = start.copy(tmp_path / "copy"), outbox.publish

    def collected(folder, wave):
        publish(folder, wave)
        outbox.published(folder, wave).rename(tmp_path / "partner")
        raise OSError("crash")

    with monkeypatch.context() as patch:
        patch.setattr(outbox, "publish", collected)
        assert cli("run", study.root).exit_code == 2
    study.run()
    assert (study.list_path(2).exists(), len(study.study.waves)) == (False, 2)


def test_an_analysts_open_connection_gives_a_message_or_a_wait(start, tmp_path, monkeypatch):
    study = start.copy(tmp_path / "copy")
    code = (
        "import duckdb, sys, time; held = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); "
        "input(); time.sleep(2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, study.root / "experiment.duckdb"], stdin=-1, stdout=-1
    ) as analyst:
        analyst.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(database, "WAIT_SECONDS", 0.3)
            assert "open in another program" in cli("run", study.root).stderr
        analyst.stdin.write(b"\n")
        analyst.stdin.flush()
        recovers(study)
