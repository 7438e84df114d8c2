"""Checks for propensities that differ from unit to unit: calibration, and balance after weighting."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.diagnostics.findings import ALPHA, MOST, Finding, bennett_p, rounding
from fieldwave.methods.inference.log import Log

BANDS = 10  # ranges of propensity, narrowest near 0, within which counts are compared


def check_calibration(log: Log, *, deficits: bool = True) -> Iterator[Finding]:
    """Where propensities vary by unit: arms should be given as often as logged, at low propensities and at high.

    If only the assigned arm's propensity is logged, `deficits` says whether too few units are a fault, as too many are.
    """
    if log.vectors is None:
        return _weighted_totals(log, deficits)
    return _counts_by_group(log)


def _weighted_totals(log: Log, deficits: bool) -> Iterator[Finding]:
    """Weighted by 1 / propensity, each arm's units should add up to everyone."""
    assert log.propensity is not None

    def total_over(divisor: Floats) -> Floats:
        return np.asarray(log.total(log.assigned / divisor).sum((0, 1)))

    units = log.assigned.sum()
    slack = rounding(log)
    least = total_over(log.propensity + slack)
    most = total_over(np.maximum(log.propensity - slack, slack))
    variance = total_over(log.propensity**2)
    critical = -special.ndtri(ALPHA / len(log.arms))
    too_many = least - units > critical * np.sqrt(variance)
    # A total is usually a little short, for want of its rarest units, and its variance is then understated too.
    widened = variance * ratio(units, most) + 4 / log.propensity.min() ** 2
    too_few = units - most > critical * np.sqrt(widened)
    for arm in np.flatnonzero(too_many | (too_few & deficits))[:MOST]:
        message = (
            f"Weighted by 1 / propensity, arm '{log.arms[arm]}' stands for {least[arm]:,.0f} units, not {units:,.0f}."
        )
        if too_few[arm]:
            message += " If it was closed to some units, give a propensity column for each arm."
        yield Finding("calibration", "fault", None, message)


class _Misfit(NamedTuple):
    """A group of `size` units, of which `got` were given an arm where their propensities imply `expected`."""

    group: int
    size: float
    got: float
    expected: float

    def message(self, arm: str, among: str = "") -> str:
        return (
            f"Of {self.size:,.0f} units{among}, {self.got:,.0f} got arm '{arm}', "
            f"where {self.expected:,.1f} are implied."
        )


def _counts_by_group(log: Log) -> Iterator[Finding]:
    """Each arm's count against its propensities: in each wave, in each band of propensity, and over the whole log."""
    assert log.vectors is not None
    slack = rounding(log)
    for arm, name in enumerate(log.arms):
        chance = log.vectors[log.profile, arm]
        got = log.assigned * (log.arm == arm)
        band = np.minimum((np.sqrt(chance) * BANDS).astype(int), BANDS - 1)
        for misfit in _misfits(log, log.wave, got, chance, slack):
            yield Finding("calibration", "fault", log.waves[misfit.group], misfit.message(name))
        for misfit in _misfits(log, band, got, chance, slack):
            among = f" with a propensity near {misfit.expected / misfit.size:.2f}"
            yield Finding("calibration", "fault", None, misfit.message(name, among))
        for misfit in _misfits(log, np.zeros_like(band), got, chance, slack):
            yield Finding("calibration", "fault", None, misfit.message(name))


def _misfits(log: Log, group: Ints, got: Floats, chance: Floats, slack: float) -> Iterator[_Misfit]:
    """The first three groups of rows in which chance cannot explain how many units `got` one arm."""

    def total(values: Floats) -> Floats:
        return np.bincount(group, values).astype(float)

    count = total(got)
    size = total(log.assigned)
    expected = total(log.assigned * chance)
    variance = total(log.assigned * (chance + slack) * (1 - chance + slack))
    excess = np.maximum(np.abs(count - expected) - size * slack, 0)
    tests = len(log.arms) * (len(log.waves) + BANDS + 1)
    unlikely = bennett_p(excess, variance) < 4 * ALPHA / tests
    for index in np.flatnonzero(unlikely)[:3]:
        yield _Misfit(int(index), size[index], count[index], expected[index])


def check_balance(log: Log) -> Iterator[Finding]:
    """Weighted by 1 / propensity, each arm's covariates should be like those of everyone in its waves and strata."""
    if log.covariates is None or log.propensity is None or not log.covariates.size:
        return
    arms = len(log.arms)
    block = log.cell // arms  # each row's wave and stratum
    block_sizes = np.bincount(block)

    def block_mean(values: Floats) -> Floats:
        return ratio(np.bincount(block, values), block_sizes)[block]

    def by_arm(values: Floats) -> Floats:
        return np.bincount(log.arm, values, arms).astype(float)

    weight = _tempered_weights(log)
    typical_weight = ratio(by_arm(weight**2), by_arm(weight))
    least_p = np.ones(arms)
    for column in log.covariates.T:
        centred = column - block_mean(column)
        spread = centred**2 + block_mean(centred**2)
        excess = by_arm(weight * centred)
        variance = by_arm(weight**2 * spread / 2)
        step = np.abs(centred).max() * typical_weight
        least_p = np.minimum(least_p, bennett_p(excess, variance, step))
    tests = arms * log.covariates.shape[1]
    for arm in np.flatnonzero(least_p < 2 * ALPHA / tests)[:MOST]:
        p = max(least_p[arm], 1e-15)
        message = f"After weighting, the covariates of arm '{log.arms[arm]}' differ from everyone's (p < {p:.0e})."
        yield Finding("balance", "fault", None, message)


def _tempered_weights(log: Log) -> Floats:
    """Each row's 1 / propensity, scaled down as in AW-AIPW so that the waves which starved an arm do not dominate."""
    assert log.propensity is not None
    if log.table is not None:
        return np.sqrt(log.propensity) / log.propensity
    squared_weights = log.total(1 / log.propensity**2)
    tempering = np.sqrt(ratio(log.tally.size, squared_weights, 1.0)).ravel()[log.cell]
    return np.asarray(np.minimum(tempering.mean(), 1) / log.propensity)
