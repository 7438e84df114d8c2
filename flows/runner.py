"""The process in which `serve` has Prefect start the scheduled runs. This file is also its program.

Prefect's runner can hang for good when its server dies, so it must be possible to end it from outside.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from threading import Thread
from typing import Any, cast

import prefect
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from fieldwave.design.model import Design
from fieldwave.flows.audit import audit_flow
from fieldwave.flows.hosting.client import hosted
from fieldwave.flows.wave import wave_flow
from fieldwave.storage.files import sha256
from fieldwave.study.session import Session

GRACE_SECONDS = 5  # to stop of its own accord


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


def deployments(root: Path, every: timedelta) -> list[RunnerDeployment]:
    design = Session(root).design
    schedules = {wave_flow: triggers(design, every), audit_flow: [Interval(timedelta(days=1))]}
    return [
        cast(Any, flow).to_deployment(
            f"study-{sha256(bytes(root))[:8]}",
            schedules=schedules[flow],
            description=design.name,
            entrypoint_type=EntrypointType.MODULE_PATH,
            parameters={"folder": str(root)},
            concurrency_limit=None,  # its slot can stay taken after a kill, and the folder's lock cannot
        )
        for flow in schedules
    ]


@contextmanager
def running(root: Path, every: timedelta) -> Iterator[subprocess.Popen[bytes]]:
    """A runner for the current Prefect server. It ends with the block, or with this process."""
    command = [sys.executable, "-P", "-m", __name__, str(root), str(every.total_seconds())]
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | settings) as process:
        yield process


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # until the parent closes its end of the pipe, or dies
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_follow_parent, daemon=True).start()
    with suppress(KeyboardInterrupt), hosted():
        served = deployments(Path(sys.argv[1]), timedelta(seconds=float(sys.argv[2])))
        prefect.serve(*served, print_starting_message=False, limit=1)
