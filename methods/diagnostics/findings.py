"""What the checks of a log share: findings, the log's rounding, and tail bounds."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.inference.log import Log

ALPHA = 0.001  # the chance of a false alarm, for each check
SAME = 6e-4  # propensities this close, such as .333 and .3333, are the same
MOST = 20  # findings of one check that are spelt out


class Finding(NamedTuple):
    """What one check found, in one wave or, where `wave` is None, over the whole log. Only a fault fails an audit."""

    check: str
    severity: Literal["fault", "warning", "note"]
    wave: str | int | None
    message: str


def rounding(log: Log) -> float:
    """How far rounding may have moved a logged propensity.

    That is half a unit of the last decimal that the propensities use, and at least the error of single precision.
    """
    assert log.propensity is not None
    if log.table is not None:
        values = log.table
    elif log.vectors is not None:
        values = log.vectors[:100_000]
    else:
        values = log.propensity[:100_000]
    decimals = _decimals(values[np.isfinite(values)])
    return 0.5 * 10.0**-decimals + 1e-7


def _decimals(values: Floats) -> int:
    """The fewest decimals, from 2 to 6, in which all the values can be written."""
    for decimals in range(2, 6):
        error = np.abs(values - np.round(values, decimals))
        if (error < 1e-7).all():
            return decimals
    return 6


def binomial_p(count: Floats, size: Floats, chance: Floats, slack: float) -> Floats:
    """The exact two-sided p-value of `count` out of `size`, at the most favourable chance within `slack` of this."""
    low = np.clip(chance - slack, 0, 1)
    high = np.clip(chance + slack, 0, 1)
    others = size - count
    so_few = special.betainc(np.maximum(others, 1), count + 1, 1 - low)
    so_few = np.where(count < size, so_few, 1)
    so_many = special.betainc(np.maximum(count, 1), others + 1, high)
    so_many = np.where(count > 0, so_many, 1)
    return np.asarray(np.minimum(2 * np.minimum(so_few, so_many), 1))


def bennett_p(excess: Floats, variance: Floats, step: Floats | float = 1.0) -> Floats:
    """Bennett's two-sided bound on the chance that a sum strays as far as `excess` from its expectation.

    `variance` is the sum's, and no term is more than `step` from its own expectation.
    """
    scaled = ratio(np.abs(excess) * step, variance)
    rate = (1 + scaled) * np.log1p(scaled) - scaled
    exponent = ratio(variance * rate, np.square(step))
    return np.asarray(np.minimum(2 * np.exp(-exponent), 1))
