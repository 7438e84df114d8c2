"""A real Prefect server, worker and runner on loopback."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from fieldwave.flows.hosting.server import LocalServer, wait_for_clock_to_go_back
from tests.support.processes import eventually, free_port, running

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]


@contextmanager
def local_server():
    server = LocalServer(0)
    try:
        yield server.url
    finally:
        server.stop()


def test_prefect_yaml_deploys_and_its_schedule_issues_a_wave(tmp_path, monkeypatch):
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.client.schemas.schedules import IntervalSchedule
    from prefect.workers.process import ProcessWorker

    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    shutil.copy(PROJECT / "prefect.yaml", tmp_path)
    study = tmp_path / "examples" / "weekly-email"
    subprocess.run([sys.executable, "examples/field.py", "roster", study], cwd=tmp_path, check=True)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "2")
    with local_server() as url, SyncPrefectClient(url) as client:
        env = os.environ | {
            "PREFECT_API_URL": url,
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "FIELDWAVE_STUDIES": str(study.parent),
        }
        template = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name="fieldwave", type="process", base_job_template=template))
        subprocess.run(
            [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"],
            cwd=tmp_path,
            env=env,
            check=True,
            capture_output=True,
        )
        declared = yaml.safe_load((PROJECT / "prefect.yaml").read_text())["deployments"]
        assert sorted(each.name for each in client.read_deployments()) == sorted(each["name"] for each in declared)

        # The deployment's own schedule, hurried from hours to seconds; the others must not fire meanwhile.
        for deployment in client.read_deployments():
            if deployment.name != "weekly-email-waves":
                client.delete_deployment(deployment.id)
        deployment = client.read_deployments()[0]
        hurried = IntervalSchedule(interval=timedelta(seconds=10))
        client.update_deployment_schedule(deployment.id, deployment.schedules[0].id, schedule=hurried)
        log = tmp_path / "worker.log"
        with running(log, "prefect", "worker", "start", "--pool", "fieldwave", "--limit", 1, env=env):
            eventually(lambda: {"Issued", "Waiting"} <= {run.state_name for run in client.read_flow_runs()}, log)
        assert all(run.auto_scheduled for run in client.read_flow_runs())
        assert any("Issued wave 1" in artifact.data for artifact in client.read_artifacts())
    assert [path.name for path in (study / "outbox").iterdir()] == ["wave-001"]


def children(process, word):
    """The ids of the processes that descend from `process`, and whose command has the word."""
    listed = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split(maxsplit=2) for line in listed.splitlines()]
    parents = {str(process.pid)} | {pid for pid, parent, _ in rows if parent == str(process.pid)}
    return [int(pid) for pid, parent, command in rows if parent in parents and word in command]


def test_serve_keeps_the_study_going_through_every_kill_and_stops_cleanly(field, tmp_path):
    study, log, port = field(units=300, waves={"count": 4, "size": 60}), tmp_path / "serve.log", free_port()
    quick = {"PREFECT_RUNNER_POLL_FREQUENCY": "1", "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1"}
    env = os.environ | quick | {"PREFECT_HOME": str(tmp_path / "home")}
    command = ("fieldwave", "serve", study.root, "--every", 0.1, "--port", port)

    def served(times):
        eventually(lambda: log.read_text().count("Serving") == times, log)

    with running(log, *command, env=env) as process:
        eventually(lambda: children(process, "prefect.engine"), log)
        for pid in [*children(process, ""), process.pid]:  # as a run starts
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    with running(log, *command, env=env) as process:
        served(1)
        eventually(lambda: children(process, "prefect.engine"), log)
        (server,) = children(process, "server.py")
        os.kill(server, signal.SIGKILL)
        served(2)
        noise = log.read_text()
        study.respond(1)
        eventually(lambda: children(process, "prefect.engine"), log)
        os.kill(children(process, "prefect.engine")[0], signal.SIGKILL)
        # What a page from another site could send, from the user's browser.
        foreign = httpx.post(f"http://127.0.0.1:{port}/api/flows/", json={"name": "x"}, headers={"Origin": "http://x"})
        assert (foreign.status_code, foreign.headers.get("access-control-allow-origin")) == (403, None)
        eventually(study.list_path(2).exists, log)
        process.terminate()
        process.wait(60)
        assert subprocess.run(
            [sys.executable, "-c", f"import socket; socket.create_connection(('127.0.0.1', {port}))"],
            capture_output=True,
        ).returncode
    assert "Traceback" not in log.read_text().removeprefix(noise)
    assert study.faults() == set()


def test_a_run_drops_the_runs_that_were_missed_and_a_taken_slot_is_freed(field):
    from fieldwave.flows import runner  # isort: skip
    from prefect import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
    from prefect.flow_engine import run_flow
    from prefect.states import Pending, Scheduled

    study = field()
    with runner.hosted(), get_client(sync_client=True) as client:
        deployed = runner.deployments(study.root, timedelta(minutes=15))
        # As 0.1.0 left it after a kill.
        deployment = deployed[0].model_copy(update={"concurrency_limit": 1}).apply()
        limit = client.read_deployment(deployment).global_concurrency_limit
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=1))
        deployed[0].apply()
        assert client.read_deployment(deployment).global_concurrency_limit is None

        def scheduled(hours):
            state = Scheduled(scheduled_time=datetime.now(UTC) + timedelta(hours=hours))
            return client.create_flow_run_from_deployment(deployment, state=state)

        first, *missed, by_hand, coming = map(scheduled, (-9, -8, -7, -6, 1))
        with (
            closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"]) / "prefect.db", timeout=30)) as database,
            database,
        ):
            for each in (*missed, coming):  # as the scheduler marks its own
                database.execute("UPDATE flow_run SET auto_scheduled = 1 WHERE id = ?", [str(each.id)])
        client.set_flow_run_state(first.id, Pending())
        run_flow(runner.wave_flow, client.read_flow_run(first.id), {"folder": str(study.root)})
        left = {run.id for run in client.read_flow_runs(flow_run_filter=runs_of(deployment))}
        assert left == {first.id, by_hand.id, coming.id}


def runs_of(deployment):
    from prefect.client.schemas.filters import FlowRunFilter

    return FlowRunFilter(deployment_id={"any_": [deployment]})


def test_the_server_notices_a_clock_that_is_set_back_but_not_a_small_correction(monkeypatch):
    year = 365 * 86400
    readings = iter([0, 1, -5, year, year + 1, 4, "never read"])
    clock = SimpleNamespace(time=lambda: next(readings), sleep=lambda _: None)
    monkeypatch.setattr("fieldwave.flows.hosting.server.time", clock)
    wait_for_clock_to_go_back()
    assert list(readings) == ["never read"]
