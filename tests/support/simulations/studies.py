"""What several benchmarks and tests share."""

import time

import numpy as np

from fieldwave.design.model import Design

# Success rates by arm in Kasy and Sautmann (2021), and in Gaul et al. (2024); the first is the control.
CALLS = np.array([0.1606, 0.1926, 0.1791, 0.1448, 0.1684, 0.1798])
EMAIL = np.array([
    417, 403, 340, 398, 378, 381, 389, 438, 425, 442, 414, 389, 387, 439, 357, 436,
    414, 466, 414, 417, 409, 485, 447, 428, 460, 412, 433, 478, 478, 490, 406, 439,
]) / 1e4  # fmt: skip


def design(arms, waves, size, kind="thompson", *, outcome="binary", top=None, **rule):
    settings = {
        "name": "benchmark",
        "arms": [str(arm) for arm in range(arms)],
        "control": "0",
        "waves": {"count": waves, "size": size},
        "outcome": {"type": outcome},
        "rule": {"kind": kind, **rule},
    }
    return Design.model_validate(settings | (top or {}))


def timed(work, repeats=3):
    """The least time of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
