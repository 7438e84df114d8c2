"""False alarms and detection when auditing simulated logs of 17 waves of 600."""

from itertools import islice

import numpy as np

from benchmarks.studies import CALLS, design, markdown
from fieldwave.analysis.read_log import with_propensities
from fieldwave.methods.cells import Cells
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.diagnostics.explanations import suggest_pattern
from fieldwave.methods.engine import with_floor
from fieldwave.methods.inference.log import Log
from fieldwave.methods.simulation.studies import Truth, simulate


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
    return random.binomial(counts, np.where(np.arange(6) == counts.sum(0).argmax(), 0.6, 1)), chances


def least(counts, chances, random):
    """The hardest case that counts: two arms near one half, moved by exactly 0.1 in exactly two waves."""
    chances = np.tile([0.46, 0.46, 0.02, 0.02, 0.02, 0.02], (17, 1))
    true = chances + np.isin(np.arange(17), random.choice(17, 2, replace=False))[:, None] * [0.1, -0.1, 0, 0, 0, 0]
    return random.multinomial(600, true), chances


PATTERNS = {
    "one wave late": late,
    "before a floor": before_floor,
    "permuted": permuted,
    "off by one": off_by_one,
    "rows were lost": rows_lost,
}


def studies(draw, seed):
    random = np.random.default_rng(seed)
    while True:
        tally = simulate(design(6, 17, 600, floor=0.005, top={"draw": draw}), Truth(CALLS), 200, random).tally
        yield from (
            (counts.astype(int), chances, random)
            for counts, chances in zip(tally.assigned[:, :, 0], tally.propensity[:, :, 0], strict=True)
        )


def as_log(counts, chances, random, covariates=0):
    """One row a unit, with the assigned arm's propensity rounded to four decimals."""
    wave, arm = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 6)
    x = random.standard_normal((len(arm), covariates)) ** np.arange(1, covariates + 1) if covariates else None
    log = Log(list("abcdef"), list(range(17)), wave, arm, Cells.of(np.zeros(len(arm))), np.ones(len(arm)), covariates=x)
    return with_propensities(log, chances[wave, arm, None].round(4))


def faulty(findings):
    return any(finding.severity == "fault" for finding in findings)


def false_alarms(runs, draw):
    return np.mean([faulty(check_propensities(as_log(*each, 2), 0.005)) for each in islice(studies(draw, 0), runs)])


def detection(pattern, runs, draw="independent"):
    """Among logs in which the fault moves an arm's probability by 0.1 in two waves: detected, and rightly named."""
    results = []
    for counts, chances, random in studies(draw, 1):
        spoilt, logged = PATTERNS.get(pattern, least)(counts, chances, random)
        true = {
            "before a floor": with_floor(chances, np.asarray(0.06)),
            "rows were lost": spoilt / spoilt.sum(1, keepdims=True),
        }
        if pattern not in PATTERNS or (np.abs(true.get(pattern, chances) - logged).max(1) >= 0.1).sum() >= 2:
            findings = check_propensities(log := as_log(spoilt, logged, random))
            results.append((faulty(findings), any(pattern in each.message for each in suggest_pattern(log, findings))))
        if len(results) == runs:
            return np.mean(results, 0)


def main():
    draws = ("independent", "fixed")
    rows = [["None (false alarms)", *(cell for draw in draws for cell in (f"{false_alarms(4000, draw):.2%}", ""))]]
    rows += [
        [name.capitalize(), *(f"{each:.1%}" for draw in draws for each in detection(name, 500, draw))]
        for name in PATTERNS
    ]
    rows.append(["Exactly 0.1, in two waves, near one half", f"{detection('least', 2000)[0]:.1%}", "", "", ""])
    yield "audits", markdown(["Fault", "Independent draws: failed", "named", "Fixed counts: failed", "named"], rows)
