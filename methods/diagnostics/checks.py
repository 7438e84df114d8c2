"""Whether a log's propensities can be believed. Each statistical check has its share of a 1% false alarm rate.

A block is one stratum in one wave, and a cell is one arm in one block. Slack is how far rounding may have moved a
logged value.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Bools, Floats, ratio
from fieldwave.methods.diagnostics.calibration import check_balance, check_calibration
from fieldwave.methods.diagnostics.findings import ALPHA, MOST, SAME, Finding, bennett_p, binomial_p, rounding
from fieldwave.methods.inference.log import Log


def check_propensities(log: Log, floor: float | None = None, draw: str | None = None) -> list[Finding]:
    """Run every check that the log allows. If a propensity is out of range, only that is reported.

    Args:
        log: A log with propensities.
        floor: The least propensity that the study claims to have used.
        draw: "fixed" or "independent", if the study says how its counts were drawn.
    """
    assert log.propensity is not None
    findings = [*_ranges(log), *_zeros(log), *_floor(log, floor)]
    if has_range_fault(findings):
        return findings
    findings += _constancy(log)
    if not log.propensity.all():  # these zeros come from rounding
        log = replace(log, propensity=np.maximum(log.propensity, rounding(log) / 2))
    findings += _sums_by_row(log) if log.vectors is not None else _sums_by_block(log)
    findings += _counts(log, draw) if log.table is not None else check_calibration(log)
    findings += check_balance(log)
    findings += _effective_size(log)
    return findings


def has_range_fault(findings: list[Finding]) -> bool:
    """Whether some propensity is no possible probability, so that no other check can be run."""
    return any(finding.check == "range" and finding.severity == "fault" for finding in findings)


def _by_wave(log: Log, rows: Bools) -> Iterator[tuple[str, int]]:
    """The first waves that have any of `rows`: each one's name, and how many it has."""
    counts = np.bincount(log.wave[rows], minlength=len(log.waves))
    for wave in np.flatnonzero(counts)[:MOST]:
        yield log.waves[wave], int(counts[wave])


def _is_probability(values: Floats) -> Bools:
    return (values >= 0) & (values <= 1 + 1e-7)


def _ranges(log: Log) -> Iterator[Finding]:
    assert log.propensity is not None
    valid = _is_probability(log.propensity)
    if log.vectors is not None:
        valid &= np.asarray(_is_probability(log.vectors).all(1))[log.profile]
    largest = np.nan_to_num(log.propensity).max()
    for wave, count in _by_wave(log, ~valid & (log.assigned > 0)):
        message = f"{count:,} rows have a propensity that is blank or outside 0 to 1."
        if 1.5 < largest <= 100:
            message += " They look like percentages: divide by 100."
        yield Finding("range", "fault", wave, message)


def _zeros(log: Log) -> Iterator[Finding]:
    """Nobody can get an arm whose propensity is 0, but a few may get one whose propensity was rounded to 0."""
    for wave, count in _by_wave(log, (log.propensity == 0) & (log.assigned > 0)):
        if log.table is not None and count <= 3 * rounding(log) * log.tally.size[log.waves.index(wave)].sum():
            yield Finding("range", "warning", wave, f"{count:,} rows got an arm whose propensity is rounded to 0.")
        else:
            yield Finding("range", "fault", wave, f"{count:,} rows got an arm whose propensity is 0.")


def _floor(log: Log, floor: float | None) -> Iterator[Finding]:
    assert log.propensity is not None
    if not floor:
        return
    below = (log.propensity > 0) & (log.propensity < floor - rounding(log))
    for wave, count in _by_wave(log, below & (log.assigned > 0)):
        yield Finding("floor", "fault", wave, f"{count:,} rows have a propensity below the floor of {floor:g}.")


def _constancy(log: Log) -> Iterator[Finding]:
    """The rows of one cell should share their propensity."""
    if log.table is None or log.propensity is None:
        return
    of_cell = log.table.ravel()[log.cell]
    for wave, count in _by_wave(log, np.abs(log.propensity - of_cell) > SAME):
        message = f"{count:,} rows have another propensity than the rest of their arm. If they are a stratum, name it."
        yield Finding("constancy", "fault", wave, message)


def _sums_by_row(log: Log) -> Iterator[Finding]:
    assert log.vectors is not None
    slack = rounding(log) * len(log.arms)
    wrong = np.abs(log.vectors.sum(1) - 1) > slack
    for wave, count in _by_wave(log, wrong[log.profile]):
        yield Finding("sum", "fault", wave, f"The propensities of {count:,} rows do not sum to 1.")


def _sums_by_block(log: Log) -> Iterator[Finding]:
    if log.table is None:
        return
    slack = rounding(log) * len(log.arms)
    total = np.nansum(log.table, -1)
    size = log.tally.size[..., 0]
    wrong = (np.abs(total - 1) > slack) & (size > 0)
    if not log.every_arm:
        # An arm that nobody got may hold what is lacking, if its getting nobody is not itself too unlikely.
        # Surprise is −log of the chance that it gets nobody. An arm that the log never names got nobody in any block.
        surprise = -size * np.log(np.clip(total + slack, 1e-9, 1))
        has_empty_arm = np.isnan(log.table).any(-1)
        surprise_if_unnamed = surprise[~has_empty_arm].sum() + np.log(total.size)
        surprise = np.where(has_empty_arm, surprise, surprise_if_unnamed)
        excused = (total < 1) & (surprise < np.log(total.size / ALPHA))
        wrong &= ~excused
    for wave, stratum in np.argwhere(wrong)[:MOST]:
        message = f"The arms' propensities sum to {total[wave, stratum]:.4f}, not 1."
        if total[wave, stratum] < 1:
            message += " An arm's rows may be lost."
        yield Finding("sum", "fault", log.waves[wave], message)


def _counts(log: Log, draw: str | None) -> Iterator[Finding]:
    """The counts against the propensities: in each block, and then over all of them."""
    assert log.table is not None
    yield from _block_counts(log, draw)
    size = log.tally.size[..., 0]
    occupied = size > 0
    if np.isnan(log.table[occupied]).any():
        fewer_units_than_arms = bool(size[occupied].mean() < len(log.arms))
        yield from check_calibration(log, deficits=fewer_units_than_arms)
    else:
        yield from _cumulative_counts(log)


def _block_counts(log: Log, draw: str | None) -> Iterator[Finding]:
    assert log.table is not None
    count = log.tally.assigned
    size = log.tally.size
    slack = rounding(log)
    chance = np.where(np.isnan(log.table), 0, log.table)
    expected = size * chance
    known = ~np.isnan(log.table) & (size > 0)
    p = np.where(known, binomial_p(count, size, chance, slack), 1)
    unlikely = (p < ALPHA / known.sum()) | _worst_two(p)
    gap = np.where(known, np.abs(count - expected) - size * slack, 0)
    inexact = np.asarray((gap >= 1).any(-1))
    flagged = unlikely.any(-1)
    if draw == "fixed" or (draw is None and _looks_fixed(inexact, expected * (1 - chance))):
        flagged |= inexact
    for wave, stratum in np.argwhere(flagged)[:MOST]:
        block = (wave, stratum)
        arm = p[block].argmin() if unlikely[block].any() else gap[block].argmax()
        cell = (wave, stratum, arm)
        message = (
            f"Arm '{log.arms[arm]}' has {count[cell]:,.0f} of {size[block].item():,.0f} units, where its "
            f"propensity of {chance[cell]:.4g} implies {expected[cell]:,.1f}."
        )
        if unlikely[cell]:
            yield Finding("counts", "fault", log.waves[wave], f"{message} Chance cannot explain that.")
        else:
            message += " A fixed-count draw would be within 1."
            yield Finding("counts", "fault" if draw == "fixed" else "warning", log.waves[wave], message)


def _looks_fixed(inexact: Bools, variance: Floats) -> bool:
    """Whether most large blocks have every count within 1 of its expectation, as independent draws rarely would."""
    large = variance.max(-1) > 25
    return bool(large.sum() >= 5 and inexact[large].mean() <= 0.25)


def _worst_two(p: Floats) -> Bools:
    """The least likely cell in each of the two least likely blocks, if chance cannot explain the two together.

    A logging fault seldom spoils one wave only: two waves that are each suspicious can together be conclusive.
    """
    arms = p.shape[-1]
    tests_in_block = arms if arms > 2 else 1  # of two arms, one's count fixes the other's
    least_p = p.min(-1, keepdims=True)
    block_p = np.minimum(least_p.ravel() * tests_in_block, 1)
    worst = np.argsort(block_p)[:2]
    surprise = -np.log(np.maximum(block_p[worst], 1e-300)).sum()
    pairs = len(block_p) * (len(block_p) - 1) / 2
    joint_p = pairs * special.gammaincc(2, surprise)  # Fisher's combination, for the worst of all pairs
    flagged = np.zeros(len(block_p), bool)
    if 0 < joint_p < 8 * ALPHA:
        flagged[worst] = block_p[worst] < 0.05
    return np.asarray(flagged.reshape(least_p.shape) & (p == least_p))


def _cumulative_counts(log: Log) -> Iterator[Finding]:
    assert log.table is not None
    chance = np.where(np.isnan(log.table), 0, log.table)
    expected_by_cell = log.tally.size * chance
    count = log.tally.assigned.sum((0, 1))
    expected = expected_by_cell.sum((0, 1))
    variance = (expected_by_cell * (1 - chance)).sum((0, 1))
    excess = np.maximum(np.abs(count - expected) - count.sum() * rounding(log), 0)
    unlikely = bennett_p(excess, variance) < 4 * ALPHA / len(log.arms)
    for arm in np.flatnonzero(unlikely)[:MOST]:
        message = (
            f"Over all waves arm '{log.arms[arm]}' has {count[arm]:,.0f} units, where {expected[arm]:,.1f} are implied."
        )
        yield Finding("cumulative counts", "fault", None, message)


def effective_sizes(log: Log) -> Floats:
    """Kish's effective sample size of each arm: how many unweighted units are worth its units at 1 / propensity."""
    assert log.propensity is not None
    weight = ratio(1, log.propensity)
    total = log.total(log.assigned * weight).sum((0, 1))
    squares = log.total(log.assigned * weight**2).sum((0, 1))
    return ratio(total**2, squares)


def _effective_size(log: Log) -> Iterator[Finding]:
    sizes = effective_sizes(log)
    arm = int(sizes.argmin())
    units = log.tally.assigned.sum((0, 1))[arm]
    message = (
        f"The smallest effective sample size is {sizes[arm]:,.0f}, for arm '{log.arms[arm]}' ({units:,.0f} units)."
    )
    yield Finding("effective sample size", "warning" if sizes[arm] < 30 else "note", None, message)
    if log.contextual:
        message = "Propensities vary within a wave and stratum, so calibration was checked instead of counts."
        yield Finding("constancy", "note", None, message)
