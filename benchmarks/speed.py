"""Time and memory beside a peer or a stated baseline, on one thread unless a whole process is timed."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

import fieldwave
from benchmarks.studies import CALLS, EMAIL, design, markdown, timed
from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.policies.transport import assign_slots
from fieldwave.methods.simulation.performance import split
from fieldwave.methods.simulation.studies import Truth

SHARED = Path(__file__).parents[2] / "shared" / "data"


def seconds(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1000:.3g} ms"


def beside(work, ours, peer, theirs):
    return [work, seconds(ours), peer, seconds(theirs), f"{theirs / ours:,.1f}×"]


def email_log(rows, random):
    arm = random.integers(32, size=rows)
    return pd.DataFrame(
        {"wave": np.arange(rows) * 15 // rows, "arm": arm, "y": (random.random(rows) < EMAIL[arm]) * 1, "p": 1 / 32}
    )


def estimators(random):
    import statsmodels.api as sm

    frame = email_log(176_000, random)

    def loop():
        return [
            sm.OLS(rows["y"], sm.add_constant(pd.get_dummies(rows["arm"], drop_first=True, dtype=float))).fit().bse
            for _, rows in frame.groupby("wave")
        ]

    ours = timed(lambda: Pairs(LogFile(frame, Columns("arm", "wave", "y")).log().tally, 0).bols().infer(Question()), 9)[
        0
    ]
    yield beside("BOLS, 176,000 rows, 32 arms, from a DataFrame", ours, "statsmodels, one fit a wave", timed(loop)[0])


def simulator(random):
    for name, means, waves, size, burn_in in (("calls", CALLS, 17, 600, 1), ("email", EMAIL, 15, 11_000, 4)):
        jobs, shape = (
            split(design(len(means), waves, size, burn_in=burn_in), Truth(means), 10_000, 0),
            np.full(len(means), 200.0),
        )
        theirs = waves * timed(lambda a=shape, n=size: random.beta(a, 5 * a, (n, len(a))), 9)[0]
        yield beside(
            f"One simulated study: {name}",
            timed(lambda jobs=jobs: [job.run() for job in jobs], 1)[0] / 10_000,
            "one Beta draw per unit and arm",
            theirs,
        )


def trees(random):
    from pystreed import STreeDInstanceCostSensitiveClassifier as Streed

    for rows in (3000, 100_000):
        x = random.integers(5, size=(rows, 12))
        scores = random.normal(size=(rows, 8)) + 0.5 * np.eye(8)[2 * (x[:, 0] > 2) + (x[:, 1] > 1)]
        binary = (x[:, :, None] <= np.arange(4)).reshape(rows, -1) * 1
        for depth in (2, 3):
            ours, tree = timed(lambda x=x, s=scores, d=depth: fieldwave.policy_tree(x, s, d), 5)
            theirs, peer = timed(lambda x=binary, s=scores, d=depth: Streed(max_depth=d).fit(x, s.max() - s), 2)
            assert tree.value >= scores[np.arange(rows), peer.predict(binary)].sum() - 1e-6
            yield beside(f"Policy tree, {rows:,} ordinal rows, depth {depth}", ours, "pystreed", theirs)
    if SHARED.is_dir():
        x, scores = (pd.read_csv(SHARED / "trees" / f"C_{part}.csv") for part in ("X", "scores"))
        yield beside(
            "Policy tree, 3,000 continuous rows, depth 2",
            timed(lambda: fieldwave.policy_tree(x, scores))[0],
            "fastpolicytree (quoted)",
            0.70,
        )


def slot_values(units, slots, random):
    time_of_day = np.arange(slots) % 13 / 12
    liking = np.exp(-(((time_of_day - random.beta(4, 2, (units, 1))) / 0.25) ** 2))
    return (
        0.1
        + 0.4 * liking * random.random((units, 1))
        + 0.05 * random.random(slots)
        + 0.02 * random.random((units, slots))
    )


def linear_program(values, capacity):
    unit, slot = np.nonzero(np.isfinite(values))
    once, own, shared = (
        sparse.csr_array((np.ones(len(unit)), (index, np.arange(len(unit)))))
        for index in (unit, slot, capacity.group[slot])
    )
    limits = np.concatenate([capacity.own, np.minimum(capacity.shared, len(values))])
    constraints = sparse.vstack([own, shared]), limits, once, np.ones(len(values))
    solved = optimize.linprog(-values[unit, slot], *constraints)
    return -solved.fun


def within_half_a_minute(values, capacity):
    """In a process that can be ended: HiGHS overruns its own time limit on the large program."""
    with multiprocessing.get_context("fork").Pool(1) as pool, suppress(multiprocessing.TimeoutError):
        return pool.apply_async(linear_program, (values, capacity)).get(30)


def others(random):
    for people in (3000, 20_000):
        values, room = slot_values(people, 91, random), np.full(91, round(1.2 * people / 91) * 1.0)
        capacity = Capacity([""] * 91, room, np.zeros(91, int), np.array([1e9]))
        ours, slots = timed(partial(assign_slots, values, capacity))
        theirs, best = timed(partial(within_half_a_minute, values, capacity), 1)
        gap = f", {1 - values[np.arange(people), slots].sum() / best:.2%} below the optimum" if best else ""
        yield beside(
            f"Slots for {people:,} people × 91{gap}", ours, "HiGHS" if best else "HiGHS, stopped unfinished", theirs
        )
    outcome = random.normal(size=(300, 4)) @ random.normal(size=(4, 40)) + random.normal(size=(300, 40))
    seen = np.arange(40) < np.where(np.arange(300) < 100, random.integers(20, 38, 300), 99)[:, None]
    yield beside(
        "Matrix completion, 300 × 40, cross-validated",
        timed(lambda: complete(outcome, seen))[0],
        "MCPanel (quoted)",
        0.69,
    )


def process(*arguments, **options):
    """Wall time, peak memory in GB and output of a Python process."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, **options)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, output


def commands(folder):
    process("-m", "benchmarks.workloads", "logs", folder)
    analyze = ["--outcome", "y", "--arm", "arm", "--wave", "wave", "--propensity", "p", "--json"]
    lines = {
        "`--help`": ["--help"],
        "`demo`, first time": ["demo", folder / "demo"],
        "`run`, nothing due, temporary server": ["run", folder / "demo"],
        **{f"`{name}` of the demo": [name, folder / "demo"] for name in ("status", "report", "audit")},
        "`plan` of the demo, four designs": ["plan", folder / "demo", "--truth", ",".join(map(str, CALLS))],
        "`plan --aim prove --power 0.8`": [
            "plan",
            folder / "demo",
            "--truth",
            ",".join(map(str, CALLS)),
            "--aim",
            "prove",
            "--power",
            0.8,
        ],
        "`plan`, a million replicates": [
            "plan",
            folder / "demo",
            "--truth",
            ",".join(map(str, CALLS)),
            "--compare",
            "uniform",
            "--replicates",
            10**6,
        ],
        **{
            f"`analyze --json`, {name}": ["analyze", folder / name, *analyze]
            for name in ("1,760 rows.csv", "176,000 rows.dta", "10,000,000 rows.csv")
        },
        "`audit FILE`, 176,000 rows": ["audit", folder / "176,000 rows.dta", *analyze[2:]],
    }
    for name, line in lines.items():
        wall, memory, _ = process("-m", "fieldwave", *line)
        yield [name, seconds(wall), f"{memory:.2f} GB"]


def workloads(folder):
    for name, *sizes in (
        ("waves", 176_000, 11_000),
        ("waves", 1_760_000, 110_000),
        ("waves", 10**7, 10**6),
        ("slots", 200_000),
        ("slots", 10**6),
        ("contextual", 10**4),
        ("contextual", 10**6),
    ):
        _, _, output = process("-m", "benchmarks.workloads", name, folder / "study", *sizes)
        shutil.rmtree(folder / "study", ignore_errors=True)
        yield from (
            [work, seconds(wall), f"{memory:.2f} GB"] for work, wall, memory in map(json.loads, output.splitlines())
        )


def main():
    with tempfile.TemporaryDirectory() as scratch:  # first, while this process is small
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        yield "commands", markdown(["Command", "Wall time", "Peak memory"], commands(Path(scratch)))
        yield "workloads", markdown(["Work", "Wall time", "Peak memory so far"], workloads(Path(scratch)))
    with threadpool_limits(1):
        rows = [row for part in (estimators, simulator, trees, others) for row in part(np.random.default_rng(11))]
    yield "peers", markdown(["Work", "fieldwave", "Peer", "Its time", "Ratio"], rows)
