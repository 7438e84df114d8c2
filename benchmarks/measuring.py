"""Timing work, and setting out the results as tables."""

import os
import subprocess
import sys
import time
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    result: Any


class Child(NamedTuple):
    """What a process took and gave."""

    ok: bool
    seconds: float
    gigabytes: float  # at its peak
    output: bytes


def timed(work, repeats=3):
    """The least time of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return Timed(min(times), result)


def measure_child(*arguments, check=True, **options):
    """Run Python with these arguments. `options` go to Popen, and with `check` a failure raises."""
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)  # unlike Popen.wait, this tells the child's own peak memory
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
    if check and child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Child(child.returncode == 0, seconds, usage.ru_maxrss / 1e6, output)


def shown(values):
    return [f"{value:.3f}" for value in values]


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
