"""False alarms and detection when auditing simulated logs of 17 waves of 600.

A fault takes a sound study's counts and chances (wave, arm), and returns the counts and chances that get logged.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from fieldwave.analysis.read_log import with_propensities
from fieldwave.methods.cells import Cells
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.diagnostics.explanations import suggest_pattern
from fieldwave.methods.engine import with_floor
from fieldwave.methods.inference.log import Log
from fieldwave.methods.simulation.studies import Truth, simulate
from tests.support.simulations.studies import CALLS, design


def late(counts, chances, random):
    return counts, np.vstack([chances[:1], chances[:-1]])


def before_floor(counts, chances, random):
    return random.multinomial(600, with_floor(chances, np.asarray(0.06))), chances


def permuted(counts, chances, random):
    order = np.arange(6)
    pair = random.choice(6, 2, replace=False)
    order[pair] = pair[::-1]
    return counts, chances[:, order]


def off_by_one(counts, chances, random):
    return counts, np.roll(chances, 1, 1)


def rows_lost(counts, chances, random):
    is_largest = np.arange(6) == counts.sum(0).argmax()
    return random.binomial(counts, np.where(is_largest, 0.6, 1)), chances


def least(counts, chances, random):
    """The hardest case that counts: two arms near one half, moved by exactly 0.1 in exactly two waves."""
    chances = np.tile([0.46, 0.46, 0.02, 0.02, 0.02, 0.02], (17, 1))
    moved = np.isin(np.arange(17), random.choice(17, 2, replace=False))
    true = chances + moved[:, None] * [0.1, -0.1, 0, 0, 0, 0]
    return random.multinomial(600, true), chances


PATTERNS = {
    "one wave late": late,
    "before a floor": before_floor,
    "permuted": permuted,
    "off by one": off_by_one,
    "rows were lost": rows_lost,
}


class Detection(NamedTuple):
    failed: float  # the share of faulty logs that fail the audit
    named: float  # the share for which it suggests the right pattern


def studies(draw, random):
    """The counts and chances of one sound study after another, without end."""
    plan = design(6, 17, 600, floor=0.005, top={"draw": draw})
    while True:
        tally = simulate(plan, Truth(CALLS), 200, random).tally
        yield from zip(tally.assigned[:, :, 0].astype(int), tally.propensity[:, :, 0], strict=True)


def as_log(counts, chances, random, covariates=0):
    """One row a unit, with the assigned arm's propensity rounded to four decimals."""
    cell = np.repeat(np.arange(counts.size), counts.ravel())
    wave, arm = np.divmod(cell, 6)
    rows = len(cell)
    x = None
    if covariates:
        x = random.standard_normal((rows, covariates)) ** np.arange(1, covariates + 1)
    log = Log(list("abcdef"), list(range(17)), wave, arm, Cells.of(np.zeros(rows)), np.ones(rows), covariates=x)
    return with_propensities(log, chances[wave, arm, None].round(4))


def faulty(findings):
    return any(finding.severity == "fault" for finding in findings)


def false_alarms(runs, draw):
    """The share of sound logs that fail the audit."""
    random = np.random.default_rng(0)
    alarms = []
    for counts, chances in islice(studies(draw, random), runs):
        log = as_log(counts, chances, random, covariates=2)
        alarms.append(faulty(check_propensities(log, floor=0.005)))
    return np.mean(alarms)


def matters(fault, chances, counts, logged):
    """Whether a fault moved some arm's probability by 0.1 in two waves."""
    if fault is least:
        return True
    true = chances
    if fault is before_floor:
        true = with_floor(chances, np.asarray(0.06))
    elif fault is rows_lost:
        true = counts / counts.sum(1, keepdims=True)
    moved = np.abs(true - logged).max(1) >= 0.1
    return moved.sum() >= 2


def detection(pattern, runs, draw="independent"):
    """How the audit does on logs in which a fault matters. `pattern` is one of PATTERNS, or "least"."""
    random = np.random.default_rng(1)
    fault = least if pattern == "least" else PATTERNS[pattern]
    results = []
    for sound_counts, chances in studies(draw, random):
        counts, logged = fault(sound_counts, chances, random)
        if not matters(fault, chances, counts, logged):
            continue
        log = as_log(counts, logged, random)
        findings = check_propensities(log)
        named = any(pattern in note.message for note in suggest_pattern(log, findings))
        results.append(Detection(faulty(findings), named))
        if len(results) == runs:
            return Detection(*np.mean(results, 0))
