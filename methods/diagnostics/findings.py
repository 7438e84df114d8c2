"""What the checks of a log share: findings, the log's rounding, and tail bounds."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference.log import Log

ALPHA = 0.001  # for each check
SAME = 6e-4  # propensities this close, such as .333 and .3333, are the same
MOST = 20  # findings of one check that are spelt out


class Finding(NamedTuple):
    check: str
    severity: Literal["fault", "warning", "note"]
    wave: str | int | None
    message: str


def rounding(log: Log) -> float:
    """Half a unit of the last decimal that the propensities use, and at least that of single precision."""
    assert log.propensity is not None
    values = log.table if log.table is not None else (log.propensity if log.vectors is None else log.vectors)[:100_000]
    values = values[np.isfinite(values)]
    digits = next((d for d in range(2, 7) if (np.abs(values - np.round(values, d)) < 1e-7).all()), 6)
    return 0.5 * 10.0**-digits + 1e-7


def binomial_p(count: Floats, size: Floats, chance: Floats, slack: float) -> Floats:
    """Two-sided and exact, at the most favourable probability within `slack` of the logged one."""
    low = np.clip(chance - slack, 0, 1)
    high = np.clip(chance + slack, 0, 1)
    few = np.where(count < size, special.betainc(np.maximum(size - count, 1), count + 1, 1 - low), 1)
    many = np.where(count > 0, special.betainc(np.maximum(count, 1), size - count + 1, high), 1)
    return np.asarray(np.minimum(2 * np.minimum(few, many), 1))


def bennett_p(excess: Floats, variance: Floats, step: Floats | float = 1.0) -> Floats:
    """A two-sided bound on the chance that a sum of centred terms, none above `step`, strays as far as `excess`."""
    u = ratio(np.abs(excess) * step, variance)
    return np.asarray(np.minimum(2 * np.exp(-ratio(variance * ((1 + u) * np.log1p(u) - u), np.square(step))), 1))
