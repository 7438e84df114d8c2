"""Keep one experiment running on its schedule."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from prefect.settings import get_current_settings, temporary_settings

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Option, Phrase
from fieldwave.flows.hosting.client import address_of, hosted, server_answers
from fieldwave.flows.hosting.server import LocalServer
from fieldwave.flows.run import run
from fieldwave.flows.runner import running
from fieldwave.storage.folder import Folder
from fieldwave.study.session import Session

PORT = 4200
WATCH_SECONDS = 3


@validated
def serve(
    folder: str | Path,
    *,
    every: timedelta = timedelta(minutes=15),
    port: int = PORT,
    say: Callable[[str], None] = print,
) -> None:
    """Keep a study going: run now and at each slot of its calendar, and audit daily, until interrupted.

    If its Prefect server stops, it starts another, or waits for the one that is configured.

    Args:
        folder: The study's folder.
        every: How often to look for outcomes between the slots.
        port: Of the local Prefect server, which is started unless one is configured. A free one, if it is taken.
        say: Called with each message.

    Returns:
        Nothing, and only once it is interrupted.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> fieldwave.serve("study")  # until Ctrl-C
        Issued wave 1, ...
        Serving ...
    """
    if every <= timedelta(0) or not 0 <= port <= 65535:
        raise InputError("every must be a positive duration, and the port from 0 to 65535.")
    configured = get_current_settings().api.url
    if configured and port != PORT:
        cause = Phrase(Option("port"), " is for a local Prefect server, but Prefect is set to use another.")
        raise InputError(cause, "Leave it out, or unset PREFECT_API_URL.")
    root = Path(folder).resolve()
    Folder(root).require_design()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    with suppress(KeyboardInterrupt):
        _Service(root, every, say).keep_going(configured, port)


class _Service:
    def __init__(self, root: Path, every: timedelta, say: Callable[[str], None]) -> None:
        self.root = root
        self.every = every
        self.say = say
        self.has_begun = False

    def keep_going(self, configured: str | None, port: int) -> None:
        while True:
            server = None if configured else LocalServer(port)
            try:
                self._serve_at(address_of(server) if server else str(configured))
            except Exception:
                if not self.has_begun and not (server and server.was_killed()):
                    raise
            finally:
                if server:
                    server.stop()
            self.say("Prefect has stopped answering. Starting again; nothing is lost.")
            time.sleep(WATCH_SECONDS)

    def _serve_at(self, url: str) -> None:
        """Returns when the server or the runner has stopped."""
        with temporary_settings({"api.url": url}), hosted():
            self._run_now()
            with running(self.root, self.every) as runner:
                self.has_begun = True
                page = url.removesuffix("/api")
                self.say(f"Serving {self.root}. Runs are shown at {page}. Ctrl-C stops; nothing is lost.")
                while runner.poll() is None and server_answers():
                    time.sleep(WATCH_SECONDS)

    def _run_now(self) -> None:
        """Once a study has begun it is served whatever its runs say, so that a corrected file is taken in."""
        try:
            done = run(self.root)
        except (InputError, OSError) as error:
            if not self.has_begun and not Session(self.root).started:
                raise
            self.say(str(error))
        else:
            self.say("\n".join([done.message, *done.notes]))
