"""Keep one experiment running on its schedule."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import prefect
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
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
ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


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


@contextmanager
def local_server(port: int) -> Iterator[str]:
    server = LocalServer(port)
    try:
        yield address_of(server)
    finally:
        server.stop()


@validated
def serve(
    folder: str | Path,
    *,
    every: timedelta = timedelta(minutes=15),
    port: int = PORT,
    say: Callable[[str], None] = print,
) -> None:
    """Keep a study going: run now and at each slot of its calendar, and audit daily, until interrupted.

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
    design = Session(root).written
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    with (
        nullcontext(configured) if configured else local_server(port) as url,
        temporary_settings({"api.url": url}),
        hosted(),
    ):
        try:
            say(run(root).message)
        except InputError as error:  # a running study goes on being served, so that a corrected file is taken in
            if not Session(root).started:
                raise
            say(str(error))
        schedules = {wave_flow: triggers(design, every), audit_flow: [Interval(timedelta(days=1))]}
        deployments = [
            cast(Any, flow).to_deployment(
                f"study-{sha256(bytes(root))[:8]}",
                schedules=schedules[flow],
                description=design.name,
                entrypoint_type=EntrypointType.MODULE_PATH,
                parameters={"folder": str(root)},
                concurrency_limit=ONE_AT_A_TIME,
            )
            for flow in schedules
        ]
        say(f"Serving {root}. Runs are shown at {url.removesuffix('/api')}. Ctrl-C stops; nothing is lost.")
        prefect.serve(*deployments, print_starting_message=False, limit=2)
