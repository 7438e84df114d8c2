"""The tables of coverage with households, and of what they cost where nearly all have one member."""

from concurrent.futures import ProcessPoolExecutor

from benchmarks.measuring import markdown, shown
from tests.support.simulations.households import SCENARIOS, SINGLES, coverage, false_better, quality

SEED = 2  # the tests use 0 and 1
COVERAGE = ["Design", "Per household", "Per person", "Subgroup", "Gain over random slots", "False “better”"]
COST = ["Study", "Runs", "Power: households", "Power: people", "Gain: households", "Gain: people"]


def coverages(name, runs):
    found = [*coverage(SCENARIOS[name], runs, SEED), false_better(SCENARIOS[name], runs, SEED)]
    return [name, *(cell.replace("nan", "") for cell in shown(found))]


def cost(name, runs):
    ours, plain = (quality(SINGLES[name], runs, SEED, clustered=each) for each in (True, False))
    return [name, f"{runs:,}", *shown([ours.power, plain.power]), f"{ours.gain:.4f}", f"{plain.gain:.4f}"]


def table(header, row, names, runs):
    with ProcessPoolExecutor(2) as pool:
        return markdown(header, list(pool.map(row, names, runs)))


def main(runs=1000, cost_runs=(2000, 1000, 1000, 500)):
    yield "households", table(COVERAGE, coverages, SCENARIOS, [runs] * len(SCENARIOS))
    yield "singles", table(COST, cost, SINGLES, cost_runs)
