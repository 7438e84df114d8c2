"""A Prefect server on loopback that ends with the process that started it, even if that one is killed.

Prefect's own temporary server is imported twice in a row, by the client and then by the server, and outlives a kill.
This file is also the server's program, so it imports nothing of fieldwave's.
"""

import gc
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from threading import Thread
from urllib.request import getproxies

HOST = "127.0.0.1"
CLOCK_SLACK_SECONDS = 60


class LocalServer:
    """Starts in the background. With a `port` it also schedules runs and has a web page, on a free port if need be."""

    def __init__(self, port: int | None = None) -> None:
        _bypass_proxies()
        command = [sys.executable, "-P", __file__]
        if port is not None:
            command.append(str(port))
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # after Ctrl-C it must still record that the run was interrupted
        )

    @cached_property
    def url(self) -> str:
        """Waits until the server answers. Empty if it could not start."""
        for line in self.process.stdout or ():
            if line.startswith(f"http://{HOST}:"):
                return line.strip()
        return ""

    def was_killed(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        return self.process.returncode is not None and self.process.returncode < 0

    def stop(self) -> None:
        self.process.communicate()


def wait_for_clock_to_go_back() -> None:
    """Prefect schedules nothing more until the clock has come to its latest reading again."""
    latest = time.time()
    while (now := time.time()) > latest - CLOCK_SLACK_SECONDS:
        latest = max(latest, now)
        time.sleep(1)


def _bypass_proxies() -> None:
    """Exempt this machine from any proxy. Otherwise Prefect's client would send its calls to an office's proxy."""
    proxies = getproxies()
    if not proxies:
        return
    exempt = proxies.get("no")
    if not exempt:
        proxies["no"] = HOST
    elif exempt != "*":
        proxies["no"] = f"{exempt},{HOST}"
    for scheme, address in proxies.items():
        os.environ[f"{scheme}_proxy"] = address


def _listening(port: int) -> socket.socket:
    """A socket on this port, or on any free one if that is taken."""
    try:
        return socket.create_server((HOST, port))
    except OSError:
        return socket.create_server((HOST, 0))


def _serve(port: int | None) -> None:
    listener = _listening(port or 0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    origin = f"http://{HOST}:{listener.getsockname()[1]}"
    lasting = port is not None
    os.environ |= {
        "PREFECT_API_URL": f"{origin}/api",
        "PREFECT_SERVER_UI_ENABLED": str(lasting),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default any web page in the user's browser could call the server, and so have it run a program.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": str(lasting),
        # Recording each task's events one by one takes as long as the run itself. What is left is written on exit.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    }
    gc.disable()  # imports make nothing to collect, and looking takes a fifth of their time
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            home = get_current_settings().home
            home.mkdir(parents=True, exist_ok=True)
            with FileLock(home / "fieldwave.lock"):  # two servers must not migrate one database at once
                await super().startup(sockets)
            gc.freeze()
            gc.enable()
            if self.started:
                Thread(target=self.follow_parent, daemon=True).start()
            if lasting:
                Thread(target=self.follow_clock, daemon=True).start()

        def follow_clock(self) -> None:
            """Stop when the clock is set back, so that `serve` starts afresh."""
            wait_for_clock_to_go_back()
            os._exit(1)

        def follow_parent(self) -> None:
            """Tell the parent process the address, and stop when it closes its end of the pipe or dies."""
            try:
                print(f"{origin}/api", flush=True)
                sys.stdin.read()
            finally:
                self.should_exit = True

    app = create_app(ephemeral=not lasting)
    config = uvicorn.Config(app, lifespan="on", log_config=None, timeout_graceful_shutdown=3)
    Server(config).run([listener])


if __name__ == "__main__":
    _serve(int(sys.argv[1]) if sys.argv[1:] else None)
