"""Checks for propensities that differ from unit to unit: calibration, and balance after weighting."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fieldwave.methods.arrays import ratio
from fieldwave.methods.diagnostics.findings import ALPHA, MOST, Finding, bennett_p, rounding
from fieldwave.methods.inference.log import Log


def check_calibration(log: Log, *, deficits: bool = True) -> Iterator[Finding]:
    """Where propensities vary by unit: arms should be given as often as logged, at low propensities and at high."""
    return _weighted_totals(log, deficits) if log.vectors is None else _counts_by_band(log)


def _weighted_totals(log: Log, deficits: bool) -> Iterator[Finding]:
    """Weighted by 1/e, each arm's units should stand in for everyone."""
    assert log.propensity is not None
    units, slack = log.assigned.sum(), rounding(log)
    least, most, squares = (
        log.total(log.assigned / each).sum((0, 1))
        for each in (log.propensity + slack, np.maximum(log.propensity - slack, slack), log.propensity**2)
    )
    critical = -special.ndtri(ALPHA / len(log.arms))
    # A total is usually a little short, for want of its rarest units, and its variance is then understated too.
    short = units - most > critical * np.sqrt(squares * ratio(units, most) + 4 / log.propensity.min() ** 2)
    for arm in np.flatnonzero((least - units > critical * np.sqrt(squares)) | short & deficits)[:MOST]:
        message = (
            f"Weighted by 1 / propensity, arm '{log.arms[arm]}' stands for {least[arm]:,.0f} units, not {units:,.0f}."
        )
        hint = " If it was closed to some units, give a propensity column for each arm." if short[arm] else ""
        yield Finding("calibration", "fault", None, message + hint)


def _counts_by_band(log: Log) -> Iterator[Finding]:
    assert log.vectors is not None
    slack = rounding(log)
    tests = len(log.arms) * (len(log.waves) + 11)
    for arm, name in enumerate(log.arms):
        chance = log.vectors[log.profile, arm]
        got = log.assigned * (log.arm == arm)
        band = np.minimum((np.sqrt(chance) * 10).astype(int), 9)
        for kind, group in (("wave", log.wave), ("band", band), ("all", band * 0)):
            count, size, expected, variance = (
                np.bincount(group, values).astype(float)
                for values in (
                    got,
                    log.assigned,
                    log.assigned * chance,
                    log.assigned * (chance + slack) * (1 - chance + slack),
                )
            )
            excess = np.maximum(np.abs(count - expected) - size * slack, 0)
            for each in np.flatnonzero(bennett_p(excess, variance) < 4 * ALPHA / tests)[:3]:
                among = f" with a propensity near {expected[each] / size[each]:.2f}" if kind == "band" else ""
                message = (
                    f"Of {size[each]:,.0f} units{among}, {count[each]:,.0f} got arm '{name}', "
                    f"where {expected[each]:,.1f} are implied."
                )
                yield Finding("calibration", "fault", log.waves[each] if kind == "wave" else None, message)


def check_balance(log: Log) -> Iterator[Finding]:
    """Each arm's covariates, weighted by 1/e, against everyone's. Weights are tempered by wave as in AW-AIPW."""
    if log.covariates is None or log.propensity is None or not log.covariates.size:
        return
    block = log.cell // len(log.arms)
    tests = len(log.arms) * log.covariates.shape[1]
    tempering = np.sqrt(ratio(log.tally.size, log.total(1 / log.propensity**2), 1.0)).ravel()[log.cell]
    weight = (np.sqrt(log.propensity) if log.table is not None else np.minimum(tempering.mean(), 1)) / log.propensity
    worst = np.ones(len(log.arms))
    for column in log.covariates.T:
        centred = column - ratio(np.bincount(block, column), np.bincount(block))[block]
        spread = centred**2 + ratio(np.bincount(block, centred**2), np.bincount(block))[block]
        excess, variance = (
            np.bincount(log.arm, each, len(log.arms)) for each in (weight * centred, weight**2 * spread / 2)
        )
        step = np.abs(centred).max() * ratio(
            np.bincount(log.arm, weight**2, len(log.arms)), np.bincount(log.arm, weight, len(log.arms))
        )
        worst = np.minimum(worst, bennett_p(excess.astype(float), variance.astype(float), step))
    for arm in np.flatnonzero(worst < 2 * ALPHA / tests)[:MOST]:
        message = (
            f"After weighting, the covariates of arm '{log.arms[arm]}' differ from everyone's (p < "
            f"{max(worst[arm], 1e-15):.0e})."
        )
        yield Finding("balance", "fault", None, message)
