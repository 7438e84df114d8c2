"""A real Prefect server, worker and runner on loopback."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.processes import eventually, free_port, running

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]


def test_prefect_yaml_deploys_and_its_schedule_issues_a_wave(tmp_path, monkeypatch):
    import fieldwave.flows.serve as serve  # isort: skip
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
    with serve.local_server(0) as url, SyncPrefectClient(url) as client:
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


def test_serve_starts_a_server_keeps_the_study_going_and_stops_cleanly(field, tmp_path):
    study, log, port = field(), tmp_path / "serve.log", free_port()
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    with running(log, "fieldwave", "serve", study.root, "--every", 0.15, "--port", port, env=env) as process:
        eventually(lambda: "Serving" in log.read_text(), log)
        study.respond(1)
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
    assert "Traceback" not in log.read_text()
