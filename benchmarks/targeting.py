"""The tables of what contextual rules learn and cost, and of whether policy intervals hold."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.measuring import markdown, shown
from tests.support.simulations.targeting import SURVEYS, intervals, learned, survey_coverage

KINDS = ("two groups", "four groups", "linear", "interaction only", "small subgroup", "none")
CONTEXTUAL_RULES = ("tree_bagging", "linear_thompson")
RULES = ("uniform", *CONTEXTUAL_RULES)


def learning(pool, runs):
    futures = {case: pool.submit(learned, *case, runs) for case in product(KINDS, RULES)}
    rows = []
    for kind in KINDS:
        found = [futures[kind, rule].result() for rule in RULES]
        gains = [f"{each.gain.mean:.3f} ± {each.gain.error:.3f}" for each in found]
        rows.append([kind, *gains, *shown(each.regret.mean for each in found)])
    others = [f"`{rule}`" for rule in CONTEXTUAL_RULES]
    return markdown(["Heterogeneity", "Policy's gain: `uniform`", *others, "Regret: `uniform`", *others], rows)


def policy_intervals(pool, runs):
    futures = {case: pool.submit(intervals, *case, runs) for case in product(["four groups", "none"], CONTEXTUAL_RULES)}
    rows = []
    for (kind, rule), future in futures.items():
        found = future.result()
        rates = np.nanmean(np.column_stack([found.value, found.difference, found.helps]), 0)
        rows.append([kind, f"`{rule}`", *shown(rates)])
    coverages = ["Value: by wave", "contextual", "Difference: by wave", "contextual"]
    return markdown(["Heterogeneity", "Rule", *coverages, "“Targeting helps”"], rows)


def surveys(pool, runs):
    futures = {name: pool.submit(survey_coverage, survey, runs, 2) for name, survey in SURVEYS.items()}
    rows = [[name, *shown(future.result())] for name, future in futures.items()]
    return markdown(["Log", "Coverage: value", "Difference"], rows)


def main(learning_runs=60, interval_runs=500):
    with ProcessPoolExecutor(2) as pool:
        yield "learning", learning(pool, learning_runs)
        yield "policy-intervals", policy_intervals(pool, interval_runs)
        yield "policy-surveys", surveys(pool, 4 * interval_runs)
