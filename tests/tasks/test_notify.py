import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from fieldwave.tasks.notify import notify


@pytest.fixture
def hooks():
    """Webhooks on loopback. Those in `down` answer with an error."""
    hooks = SimpleNamespace(down=set(), heard={"one": [], "two": []})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            name = self.path.strip("/")
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
            if name not in hooks.down:
                hooks.heard[name].append(message)
            self.send_response(503 if name in hooks.down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        hooks.reveal = lambda secret: f"json://127.0.0.1:{server.server_port}/{secret.env}"
        yield hooks
        server.shutdown()


def test_a_target_that_is_down_causes_no_repeats_and_catches_up(field, hooks):
    root = field(notify=[{"url": {"env": "one"}}, {"url": {"env": "two"}}]).root
    hooks.down = {"one"}
    for event, message in [("issued", "Wave 1"), ("overdue", "Late"), ("overdue", "Late")]:
        (note,) = notify(root, event, message, hooks.reveal)
        assert "the URL in one" in note
    assert hooks.heard == {"one": [], "two": ["Wave 1", "Late"]}
    hooks.down = set()
    for _ in range(2):
        assert notify(root, "waiting", "Nothing to do", hooks.reveal) == []
    assert hooks.heard == {"one": ["Wave 1", "Late"], "two": ["Wave 1", "Late"]}


def test_runs_and_audits_do_not_make_each_other_repeat(field, hooks):
    root = field(notify=[{"url": {"env": "one"}}]).root
    for _ in range(2):
        notify(root, "overdue", "Late", hooks.reveal)
        notify(root, "failed", "A fault", hooks.reveal, topic="audit")
    assert hooks.heard["one"] == ["Late", "A fault"]
