"""Time and memory beside a peer or a stated baseline, on one thread unless a whole process is timed."""

import json
import multiprocessing
import os
import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fieldwave
from benchmarks.measuring import markdown, measure_child, timed
from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.policies.transport import assign_slots
from fieldwave.methods.simulation.performance import split
from fieldwave.methods.simulation.studies import Truth
from tests.support.simulations.scheduling import linear_program, slot_values
from tests.support.simulations.studies import CALLS, EMAIL, design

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

    def bols():
        log = LogFile(frame, Columns("arm", "wave", "y")).log()
        return Pairs(log.tally, 0).bols().infer(Question())

    ours = timed(bols, 9).seconds
    theirs = timed(loop).seconds
    yield beside("BOLS, 176,000 rows, 32 arms, from a DataFrame", ours, "statsmodels, one fit a wave", theirs)


def simulator(random, runs=10_000):
    for name, means, waves, size, burn_in in (("calls", CALLS, 17, 600, 1), ("email", EMAIL, 15, 11_000, 4)):
        jobs = split(design(len(means), waves, size, burn_in=burn_in), Truth(means), runs, 0)
        successes = np.full(len(means), 200.0)
        one_wave = partial(random.beta, successes, 5 * successes, (size, len(means)))
        theirs = waves * timed(one_wave, 9).seconds
        ours = timed(lambda jobs=jobs: [job.run() for job in jobs], 1).seconds / runs
        yield beside(f"One simulated study: {name}", ours, "one Beta draw per unit and arm", theirs)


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
            timed(lambda: fieldwave.policy_tree(x, scores)).seconds,
            "fastpolicytree (quoted)",
            0.70,
        )


def within_half_a_minute(values, capacity):
    """In a process that can be ended: HiGHS overruns its own time limit on the large program."""
    with multiprocessing.get_context("fork").Pool(1) as pool, suppress(multiprocessing.TimeoutError):
        return pool.apply_async(linear_program, (values, capacity)).get(30)


def others(random):
    for people in (3000, 20_000):
        values = slot_values(people, 91, random)
        room = np.full(91, round(1.2 * people / 91) * 1.0)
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
        timed(lambda: complete(outcome, seen)).seconds,
        "MCPanel (quoted)",
        0.69,
    )


def commands(folder):
    measure_child("-m", "benchmarks.workloads", "logs", folder)
    plan = ["plan", folder / "demo", "--truth", ",".join(map(str, CALLS))]
    columns = ["--arm", "arm", "--wave", "wave", "--propensity", "p", "--json"]
    lines = {
        "`--help`": ["--help"],
        "`demo`, first time": ["demo", folder / "demo"],
        "`run`, nothing due, temporary server": ["run", folder / "demo"],
        **{f"`{name}` of the demo": [name, folder / "demo"] for name in ("status", "report", "audit")},
        "`plan` of the demo, four designs": plan,
        "`plan --aim prove --power 0.8`": [*plan, "--aim", "prove", "--power", 0.8],
        "`plan`, a million replicates": [*plan, "--compare", "uniform", "--replicates", 10**6],
        **{
            f"`analyze --json`, {name}": ["analyze", folder / name, "--outcome", "y", *columns]
            for name in ("1,760 rows.csv", "176,000 rows.dta", "10,000,000 rows.csv")
        },
        "`audit FILE`, 176,000 rows": ["audit", folder / "176,000 rows.dta", *columns],
    }
    for name, line in lines.items():
        child = measure_child("-m", "fieldwave", *line)
        yield [name, seconds(child.seconds), f"{child.gigabytes:.2f} GB"]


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
        child = measure_child("-m", "benchmarks.workloads", name, folder / "study", *sizes)
        shutil.rmtree(folder / "study", ignore_errors=True)
        for line in child.output.splitlines():
            work, wall, memory = json.loads(line)
            yield [work, seconds(wall), f"{memory:.2f} GB"]


def main():
    with tempfile.TemporaryDirectory() as scratch:  # first, while this process is small
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        yield "commands", markdown(["Command", "Wall time", "Peak memory"], commands(Path(scratch)))
        yield "workloads", markdown(["Work", "Wall time", "Peak memory so far"], workloads(Path(scratch)))
    with threadpool_limits(1):
        rows = [row for part in (estimators, simulator, trees, others) for row in part(np.random.default_rng(11))]
    yield "peers", markdown(["Work", "fieldwave", "Peer", "Its time", "Ratio"], rows)
