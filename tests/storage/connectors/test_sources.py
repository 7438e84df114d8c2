"""Outcomes from a real PostgreSQL, an HTTP server and a remote folder, all on loopback; and notifications."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
import sqlalchemy

import fieldwave
from tests.support.field import cli
from tests.support.processes import free_port

pytestmark = pytest.mark.slow

PREFECT_HOME = Path(os.environ["PREFECT_HOME"])
PASSWORD = "correct-horse-battery"


def found_in(text, *folders):
    return [
        path
        for folder in folders
        for path in folder.rglob("*")
        if path.is_file() and text.encode() in path.read_bytes()
    ]


@pytest.fixture
def postgres(program):
    binaries = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    home, port, user = Path(tempfile.mkdtemp()), free_port(), "postgres" if os.geteuid() == 0 else None
    (home / "password").write_text(PASSWORD)
    if user:
        shutil.chown(home, user)

    def call(*command):
        subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

    call(binaries / "initdb", "-D", "data", "-U", "field", "--pwfile", "password", "-A", "scram-sha-256", "--no-sync")
    call(binaries / "pg_ctl", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {home}", "-w", "start")
    yield f"postgresql://field:{PASSWORD}@127.0.0.1:{port}/postgres"
    call(binaries / "pg_ctl", "-D", "data", "-m", "immediate", "stop")
    shutil.rmtree(home)


@pytest.fixture
def web():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.headers.get("Authorization"))
            status, body = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
            time.sleep(server.delay)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.delay, server.host = [], 0, f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_outcomes_come_from_postgresql_and_its_password_is_stored_nowhere(field, postgres, monkeypatch):
    query = "SELECT id, outcome = 1 AS outcome FROM calls WHERE id LIKE '0%'"
    study = field(sources=[{"name": "crm", "secret_url": {"env": "CRM_URL"}, "query": query, "retries": 0}])
    study.run()
    assert "CRM_URL" in cli("run", study.root).stderr
    monkeypatch.setenv("CRM_URL", postgres)
    failed = cli("run", study.root)
    assert (failed.exit_code, "UndefinedTable" in failed.stderr, PASSWORD in failed.output) == (2, True, False)
    rows = study.outcomes(1)
    rows.to_sql(
        "calls",
        sqlalchemy.create_engine(postgres.replace("://", "+psycopg://"), poolclass=sqlalchemy.NullPool),
        index=False,
    )
    assert study.run().action == "issued"
    head = study.study.head
    assert (study.run().action, study.study.head) == ("waiting", head)
    assert study.study.outcomes.value[:60].sum() == rows["outcome"].sum()
    assert study.faults() == set()
    assert found_in(PASSWORD, study.root, PREFECT_HOME) == []


def test_an_http_server_that_fails_twice_with_a_token_from_a_prefect_block(field, web):
    from fieldwave.flows.hosting.client import hosted

    with hosted():
        from prefect.blocks.system import Secret

        Secret(value=f"Bearer {PASSWORD}").save("survey-token", overwrite=True)
    study = field(
        sources=[
            {
                "name": "survey",
                "url": f"http://{web.host}/export",
                "headers": {"Authorization": {"block": "survey-token"}},
            }
        ]
    )
    study.run()
    body = study.outcomes(1).to_csv(index=False).encode()
    web.replies = [(503, b""), (500, b""), (200, body)]
    assert study.run().action == "issued"
    assert web.requests == [f"Bearer {PASSWORD}"] * 3
    assert [path.read_bytes() for path in (study.root / "private" / "archive").iterdir()] == [body]
    assert found_in(PASSWORD, study.root, PREFECT_HOME) == []


def test_a_source_that_hangs_times_out(field, web):
    web.replies, web.delay = [(200, b"")], 3
    study = field(
        sources=[{"name": "slow", "url": f"http://{web.host}/?key={PASSWORD}", "timeout": "0.2s", "retries": 1}]
    )
    study.run()
    with pytest.raises(fieldwave.InputError, match=r"'slow' failed 2 times \(\w*Timeout") as caught:
        study.run()
    assert PASSWORD not in str(caught.value)


def test_a_remote_folder(field):
    study = field(sources=[{"name": "partner", "url": "memory://partner/exports"}])
    study.run()
    rows, remote = study.outcomes(1), fsspec.filesystem("memory")
    for name, part in {"a.csv": rows[:30], "b.csv": rows[30:], ".hidden": rows[:0]}.items():
        remote.pipe(f"/partner/exports/{name}", part.to_csv(index=False).encode())
    assert [note.split(":")[0] for note in study.run().notes[:2]] == [
        "source/partner/exports/a.csv",
        "source/partner/exports/b.csv",
    ]
    assert study.counts() == (60, 60, 0)


def test_people_hear_of_each_wave_and_each_failure_once(field, web, monkeypatch):
    monkeypatch.setenv("TEAM", f"json://{web.host}/hook")
    study = field(notify=[{"url": {"env": "TEAM"}}])
    study.run()
    study.run()
    study.drop("bad.csv", "id,outcome\nnobody,1\n")
    assert [cli("run", study.root).exit_code for _ in range(2)] == [2, 2]
    assert [message["title"] for message in web.requests] == ["test: issued", "test: failed"]
    assert "nobody" not in str(web.requests)


def test_a_planted_address_reaches_neither_prefect_nor_logs_nor_ledger_nor_reports(field, caplog, monkeypatch):
    from fieldwave.flows import wave
    from tests.support.field import people

    planted = "canary.zq7@example.org"
    roster = people(120).drop(columns="id").replace({"person.3@example.org": planted}).rename(columns={"email": "id"})
    study = field(
        units=roster.assign(copy=roster["id"]),
        waves={"count": 1, "size": 120},
        roster={"covariates": ["copy"], "strata": ["copy"]},
    )
    study.run()
    good = study.outcomes(1)
    for rows in (
        good.assign(outcome=good["id"]),
        good.assign(id="x" + good["id"]),
        good.rename(columns={"id": planted}),
    ):
        study.drop("out.csv", rows)
        with pytest.raises(fieldwave.InputError):
            study.run()
    study.drop("out.csv", good)
    with monkeypatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(wave, "close_waves", lambda _: {}[planted])
        study.run()
    study.complete()
    fieldwave.bundle(study.root, study.root / "reports" / "bundle")
    time.sleep(3)  # Prefect sends logs and events in the background
    assert found_in("Issued wave 1", PREFECT_HOME)
    assert found_in(planted, PREFECT_HOME, study.root / "reports") == []
    assert {path.parts[len(study.root.parts)] for path in found_in(planted, study.root)} <= {
        "roster.csv",
        "inbox",
        "outbox",
        "private",
    }
    assert planted not in caplog.text
    assert planted not in "".join(entry.text for entry in study.study.ledger.entries)
