"""Keep one experiment running on its schedule."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import prefect
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.flows.audit import audit_flow
from fieldwave.flows.hosting.client import address_of, hosted
from fieldwave.flows.hosting.server import LocalServer
from fieldwave.flows.run import run
from fieldwave.flows.wave import wave_flow
from fieldwave.storage.files import sha256
from fieldwave.study.session import Session

PORT = 4200
RESTART_SECONDS = 3


def triggers(design: Design, every: timedelta) -> list[Schedule]:
    """Prefect only wakes the flow, at the calendar's slots and in between. The flow decides what is due."""
    schedule, found = design.schedule, [Interval(every)]
    if schedule and schedule.cron:
        with suppress(ValueError):  # Prefect lacks forms such as "the last Friday", which the next look then catches
            found.append(Cron(schedule.cron, timezone=schedule.timezone))
    elif schedule and schedule.every and schedule.start:
        anchor = schedule.start.replace(tzinfo=schedule.zone)
        found.append(Interval(schedule.every, anchor_date=anchor, timezone=schedule.timezone))
    return found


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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    service = _Service(Path(folder).resolve(), every, say)
    while True:
        server = None if configured else LocalServer(port)
        try:
            service.serve_at(address_of(server) if server else str(configured))
            return
        except Exception:
            if not service.has_begun and not (server and server.was_killed()):
                raise
        finally:
            if server:
                server.stop()
        say(f"The Prefect server stopped answering. Starting again in {RESTART_SECONDS} s; nothing is lost.")
        time.sleep(RESTART_SECONDS)


class _Service:
    def __init__(self, root: Path, every: timedelta, say: Callable[[str], None]) -> None:
        self.root = root
        self.every = every
        self.say = say
        self.design = Session(root).written
        self.has_begun = False

    def serve_at(self, url: str) -> None:
        """Returns when interrupted, and raises once the server has failed to answer a few times."""
        with temporary_settings({"api.url": url}), hosted():
            self._run_now()
            schedules = {wave_flow: triggers(self.design, self.every), audit_flow: [Interval(timedelta(days=1))]}
            deployments = [
                cast(Any, flow).to_deployment(
                    f"study-{sha256(bytes(self.root))[:8]}",
                    schedules=schedules[flow],
                    description=self.design.name,
                    entrypoint_type=EntrypointType.MODULE_PATH,
                    parameters={"folder": str(self.root)},
                    concurrency_limit=None,  # its slot can stay taken after a kill; the folder's lock cannot
                )
                for flow in schedules
            ]
            page = url.removesuffix("/api")
            self.say(f"Serving {self.root}. Runs are shown at {page}. Ctrl-C stops; nothing is lost.")
            self.has_begun = True
            prefect.serve(*deployments, print_starting_message=False, limit=1)

    def _run_now(self) -> None:
        try:
            done = run(self.root)
            self.say("\n".join([done.message, *done.notes]))
        except InputError as error:  # a running study goes on being served, so that a corrected file is taken in
            if not self.has_begun and not Session(self.root).started:
                raise
            self.say(str(error))
