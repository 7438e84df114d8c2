"""Whether a log's propensities can be believed. Each statistical check has its share of a 1% false alarm rate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.diagnostics.calibration import check_balance, check_calibration
from fieldwave.methods.diagnostics.findings import ALPHA, MOST, SAME, Finding, bennett_p, binomial_p, rounding
from fieldwave.methods.inference.log import Log


def check_propensities(log: Log, floor: float | None = None, draw: str | None = None) -> list[Finding]:
    findings = list(_ranges(log, floor))
    if any(finding[:2] == ("range", "fault") for finding in findings):
        return findings
    assert log.propensity is not None
    findings += _constancy(log)
    log = log if log.propensity.all() else replace(log, propensity=np.maximum(log.propensity, rounding(log) / 2))
    findings += _sums(log)
    findings += _counts(log, draw) if log.table is not None else check_calibration(log)
    return [*findings, *check_balance(log), *_effective_size(log)]


def _constancy(log: Log) -> Iterator[Finding]:
    if log.table is not None and log.propensity is not None:
        for wave, count in _by_wave(log, np.abs(log.propensity - log.table.ravel()[log.cell]) > SAME):
            message = (
                f"{count:,} rows have another propensity than the rest of their arm. If they are a stratum, name it."
            )
            yield Finding("constancy", "fault", wave, message)


def _by_wave(log: Log, rows: Bools) -> Iterator[tuple[str, int]]:
    counts = np.bincount(log.wave[rows], minlength=len(log.waves))
    return ((log.waves[wave], int(counts[wave])) for wave in np.flatnonzero(counts)[:MOST])


def _ranges(log: Log, floor: float | None) -> Iterator[Finding]:
    assert log.propensity is not None
    own, used = log.propensity, log.assigned > 0
    outside = ~((own >= 0) & (own <= 1 + 1e-7))
    if log.vectors is not None:
        outside |= ~np.asarray(((log.vectors >= 0) & (log.vectors <= 1 + 1e-7)).all(1))[log.profile]
    hint = " They look like percentages: divide by 100." if 1.5 < np.nan_to_num(own).max() <= 100 else ""
    for wave, count in _by_wave(log, outside & used):
        yield Finding(
            "range", "fault", wave, f"{count:,} rows have a propensity that is blank or outside 0 to 1.{hint}"
        )
    for wave, count in _by_wave(log, (own == 0) & used):
        rounded = log.table is not None and count <= 3 * rounding(log) * log.tally.size[log.waves.index(wave)].sum()
        message = f"{count:,} rows got an arm whose propensity is {'rounded to ' if rounded else ''}0."
        yield Finding("range", "warning" if rounded else "fault", wave, message)
    for wave, count in _by_wave(log, used & (own > 0) & (own < floor - rounding(log))) if floor else ():
        yield Finding("floor", "fault", wave, f"{count:,} rows have a propensity below the floor of {floor:g}.")


def _sums(log: Log) -> Iterator[Finding]:
    slack = rounding(log) * len(log.arms)
    if log.vectors is not None:
        for wave, count in _by_wave(log, (np.abs(log.vectors.sum(1) - 1) > slack)[log.profile]):
            yield Finding("sum", "fault", wave, f"The propensities of {count:,} rows do not sum to 1.")
    elif log.table is not None:
        total, size = np.nansum(log.table, -1), log.tally.size[..., 0]
        # An arm that nobody got may hold what is lacking, if its getting nobody is not itself too unlikely.
        surprise = -size * np.log(np.clip(total + slack, 1e-9, 1))
        named = np.isnan(log.table).any(-1)
        surprise = np.where(named, surprise, surprise[~named].sum() + np.log(total.size))
        excused = (total < 1) & (surprise < np.log(total.size / ALPHA)) & (not log.every_arm)
        for wave, stratum in np.argwhere((np.abs(total - 1) > slack) & ~excused & (size > 0))[:MOST]:
            lost = " An arm's rows may be lost." if total[wave, stratum] < 1 else ""
            message = f"The arms' propensities sum to {total[wave, stratum]:.4f}, not 1.{lost}"
            yield Finding("sum", "fault", log.waves[wave], message)


def _counts(log: Log, draw: str | None) -> Iterator[Finding]:
    assert log.table is not None
    count = log.tally.assigned
    size = log.tally.size
    slack = rounding(log)
    chance = np.where(np.isnan(log.table), 0, log.table)
    known = ~np.isnan(log.table) & (size > 0)
    p = np.where(known, binomial_p(count, size, chance, slack), 1)
    unlikely = (p < ALPHA / known.sum()) | _worst_two(p)
    gap = np.where(known, np.abs(count - size * chance) - size * slack, 0)
    inexact = (gap >= 1).any(-1) & (size[..., 0] > 0)
    telling = (size * chance * (1 - chance)).max(-1) > 25  # independent draws would rarely come this close
    fixed = draw == "fixed" or (draw is None and telling.sum() >= 5 and inexact[telling].mean() <= 0.25)
    flagged = unlikely.any(-1) | (inexact & fixed)
    for wave, stratum in np.argwhere(flagged)[:MOST]:
        cell = (wave, stratum, (p if unlikely[wave, stratum].any() else -gap)[wave, stratum].argmin())
        grave = unlikely[cell] or draw == "fixed"
        why = "Chance cannot explain that." if unlikely[cell] else "A fixed-count draw would be within 1."
        yield Finding(
            "counts",
            "fault" if grave else "warning",
            log.waves[wave],
            f"Arm '{log.arms[cell[2]]}' has {count[cell]:,.0f} of {size[wave, stratum, 0]:,.0f} units, where its "
            f"propensity of {chance[cell]:.4g} implies {(size * chance)[cell]:,.1f}. {why}",
        )
    if not np.isnan(log.table[size[..., 0] > 0]).any():
        yield from _cumulative(
            log, count.sum((0, 1)), (size * chance).sum((0, 1)), (size * chance * (1 - chance)).sum((0, 1))
        )
    else:
        yield from check_calibration(log, deficits=bool(size[size > 0].mean() < len(log.arms)))


def _worst_two(p: Floats) -> Bools:
    """A logging fault seldom spoils one wave only: two waves that are each suspicious can together be conclusive."""
    least = np.minimum(p.min(-1).ravel() * (p.shape[-1] if p.shape[-1] > 2 else 1), 1)
    worst = np.argsort(least)[:2]
    surprise = -np.log(np.maximum(least[worst], 1e-300)).sum()
    pairs = len(least) * (len(least) - 1) / 2
    found = np.zeros(len(least), bool)
    found[worst] = (least[worst] < 0.05) & (0 < pairs * special.gammaincc(2, surprise) < 8 * ALPHA)
    return np.asarray(found.reshape(*p.shape[:-1], 1) & (p == p.min(-1, keepdims=True)))


def _cumulative(log: Log, count: Floats, expected: Floats, variance: Floats) -> Iterator[Finding]:
    excess = np.maximum(np.abs(count - expected) - count.sum() * rounding(log), 0)
    for arm in np.flatnonzero(bennett_p(excess, variance) < 4 * ALPHA / len(log.arms))[:MOST]:
        message = (
            f"Over all waves arm '{log.arms[arm]}' has {count[arm]:,.0f} units, where {expected[arm]:,.1f} are implied."
        )
        yield Finding("cumulative counts", "fault", None, message)


def effective_sizes(log: Log) -> Floats:
    """Kish's effective sample size of each arm under inverse-propensity weights."""
    assert log.propensity is not None
    inverse = ratio(1, log.propensity)
    return ratio(log.total(log.assigned * inverse).sum((0, 1)) ** 2, log.total(log.assigned * inverse**2).sum((0, 1)))


def _effective_size(log: Log) -> Iterator[Finding]:
    sizes = effective_sizes(log)
    arm = int(sizes.argmin())
    message = (
        f"The smallest effective sample size is {sizes[arm]:,.0f}, for arm '{log.arms[arm]}' "
        f"({log.tally.assigned.sum((0, 1))[arm]:,.0f} units)."
    )
    yield Finding("effective sample size", "warning" if sizes[arm] < 30 else "note", None, message)
    if log.contextual:
        yield Finding(
            "constancy",
            "note",
            None,
            "Propensities vary within a wave and stratum, so calibration was checked instead of counts.",
        )
