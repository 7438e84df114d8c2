"""Where a library's own behaviour, or a user's settings for it, would otherwise do harm."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.ledger import database
from tests.support.field import Field, cli
from tests.support.processes import free_port

pytestmark = pytest.mark.slow


def test_retries_in_a_prefect_profile_do_not_draw_a_wave_twice(field, monkeypatch):
    from prefect.settings import temporary_settings

    from fieldwave.flows.hosting import steps as runtime

    study, save, failures = field(), database.save, [OSError("busy")]

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        save(*arguments)

    monkeypatch.setattr(database, "save", flaky)
    runtime._task.cache_clear()
    with temporary_settings({"tasks.default_retries": 2}):
        assert cli("run", study.root).exit_code == 2
    study.run()
    assert (len(study.study.all_waves), study.faults()) == (1, set())


def test_the_temporary_server_needs_no_proxy_spares_the_callers_logging_and_ends_with_a_kill(field):
    code = (
        "import logging, os, sys, fieldwave\n"
        "from fieldwave.flows.hosting import client as hosting\n"
        "print(fieldwave.run(sys.argv[1]).action, hosting._temporary[0].url, flush=True)\n"
        "logging.getLogger('mine').warning('still heard')\n"
        "os.kill(os.getpid(), 9)"
    )
    proxy = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{free_port()}")
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")} | proxy
    done = subprocess.run([sys.executable, "-c", code, field().root], env=env, capture_output=True, text=True)
    action, url = done.stdout.split()
    assert (action, done.stderr.count("\n"), "still heard" in done.stderr) == ("issued", 1, True)
    with pytest.raises(ConnectionRefusedError):
        for _ in range(100):
            socket.create_connection(("127.0.0.1", int(url.split(":")[2].removesuffix("/api")))).close()
            time.sleep(0.2)


def test_a_calendar_that_prefect_cannot_read_is_still_served(field):
    from fieldwave.flows.runner import triggers

    designs = [field(schedule={"cron": cron}).study.design for cron in ("0 9 * * 5", "0 9 * * 5L")]
    assert [len(triggers(design, timedelta(minutes=15))) for design in designs] == [2, 1]


def test_files_validated_in_threads_get_their_own_verdicts(field, tmp_path):
    study = field()
    study.run()
    for name, value in (("good", 1), ("bad", 7)):
        study.outcomes(1).assign(outcome=value).to_csv(tmp_path / f"{name}.csv", index=False)

    def passes(name):
        try:
            return bool(fieldwave.check(study.root, tmp_path / f"{name}.csv"))
        except fieldwave.InputError:
            return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(passes, ["good", "bad"] * 8)) == [True, False] * 8


def test_a_folder_that_duckdb_cannot_write_in_is_named_as_the_cause(tmp_path):
    done = cli("register", Field(tmp_path / "does it work?").root)
    assert (done.exit_code, "question mark" in done.stderr) == (2, True)
    assert cli("register", (tmp_path / "does it work?").rename(tmp_path / "it's [50%] *done* #1; ü")).exit_code == 0


def test_a_time_without_a_zone_is_local(field):
    study = field(schedule={"cron": "0 9 * * 1", "start": "2027-03-01 09:00"})
    assert study.run(datetime.fromisoformat("2027-02-01")).action == "waiting"


def test_each_kernel_is_compiled_for_one_signature_and_kept_on_disk():
    from fieldwave.methods.policies import kernels

    random = np.random.default_rng(0)
    x, scores = random.integers(4, size=(200, 3)), random.normal(size=(200, 3))
    for covariates in (x.astype(np.int8), np.asfortranarray(x), pd.DataFrame(x).astype(str), x[:, :1], scores):
        for gains in (scores, scores.astype(np.float32), np.asfortranarray(scores), x):
            for depth in (1, 2):
                fieldwave.policy_tree(covariates, gains, depth, np.int32(2))
    for kernel in (kernels.stumps, kernels.add_rows, kernels.two_levels):
        assert (len(kernel.signatures), bool(kernel.stats.cache_path)) == (1, True)
