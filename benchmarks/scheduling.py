"""The tables of what targeted call slots gain on simulated panels."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.measuring import markdown, shown
from tests.support.simulations.scheduling import CALLERS, rival_intervals, summary

HEADER = ["Panel", "Share of the all-knowing gain, wave 10", "True gain", "Predicted", "Coverage", "Intervals"]
# People, days, hours, strength of habits, whether the outcome is binary, and runs.
CASES = {
    "3,000 people, 12 slots, mild habits": (3000, 2, 6, 0.1, True, 60),
    "3,000 people, 12 slots, strong habits": (3000, 2, 6, 0.25, True, 60),
    "The same, with a continuous outcome": (3000, 2, 6, 0.25, False, 60),
    "3,000 people, 12 slots, habits only": (3000, 2, 6, 1.0, True, 60),
    "10,000 people, 91 slots, mild habits": (10_000, 7, 13, 0.1, True, 20),
    "10,000 people, 91 slots, strong habits": (10_000, 7, 13, 0.25, True, 20),
}


def rivals(runs):
    """The coverage of the gain of all waves over each rival. There is none where the policy always is the rival."""
    with ProcessPoolExecutor(2) as pool:
        futures = {name: pool.submit(rival_intervals, callers, runs, 1) for name, callers in CALLERS.items()}
    rows = []
    for name, future in futures.items():
        found = future.result()
        intervals = [held[~np.isnan(held)] for held in found.overall.T]
        coverages = [f"{held.mean():.3f}" if len(held) else "no gain" for held in intervals]
        rows.append([name, *coverages, *shown([found.helps])])
    return markdown(["Study", "Coverage: untargeted schedule", "Control", "Random slots", "“Targeting helps”"], rows)


def main(cases=CASES, rival_runs=500):
    with ProcessPoolExecutor(2) as pool:
        futures = {name: pool.submit(summary, *case) for name, case in cases.items()}
    rows = []
    for name, future in futures.items():
        found = future.result()
        rows.append(
            [name, f"{found.share:.0%}", *shown([found.true, found.predicted, found.coverage]), found.intervals]
        )
    yield "scheduling", markdown(HEADER, rows)
    yield "slot-rivals", rivals(rival_runs)
