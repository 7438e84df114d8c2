"""Contextual rules on simulated people: what they learn, what they cost, and whether policy intervals hold."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from benchmarks.studies import design, markdown
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import Covariate, features
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.cohorts import cohort_of
from fieldwave.methods.policies.phases import final_policy
from fieldwave.methods.policies.valuation import policy_value, scored
from fieldwave.methods.simulation.contextual import Job, Population, run_study
from fieldwave.methods.simulation.performance import mean_and_error, merged

CODES = np.array(list(product(range(5), repeat=4)), np.int8)
CODEBOOK = [Covariate.ordinal(name, list("12345")) for name in "abcd"]
NOISE = np.random.default_rng(0).standard_normal(10_000)
RULES = ("uniform", "tree_bagging", "linear_thompson")


def population(kind):
    """Eight arms, noise of standard deviation 1, and a covariate that predicts the outcome under every arm."""
    a, b, c, d = CODES.T[..., None] - 2.0
    arm = np.arange(8)
    effects = {
        "two groups": 0.4 * (arm == np.where(a > 0, 1, 2)),
        "four groups": 0.5 * (arm == 2 * (a > 0) + (b >= 0)),
        "linear": 0.15 * (a * np.cos(arm * np.pi / 4) + b * np.sin(arm * np.pi / 4)),
        "interaction only": 0.5 * (arm == np.where((a > 0) ^ (b > 0), 3, 4)),
        "small subgroup": 0.25 * (arm == 5) + 0.9 * (arm == 6) * (a == 2) * (c >= 0),
        "none": 0.05 * arm + 0 * a,
    }
    return Population(CODEBOOK, CODES, effects[kind] + 0.3 * d, (NOISE - NOISE.mean()) / NOISE.std())


def contextual(rule):
    return design(8, 10, 300, rule, outcome="continuous", top={"roster": {"covariates": list("abcd")}})


def learned(kind, rule, runs):
    sums = merged(Job(contextual(rule), population(kind), (1, run)).run() for run in range(runs))
    return [mean_and_error(sums[name]) for name in ("gain_over_best_arm", "regret")]


def intervals(kind, rule, runs, seed=0):
    """As the report does it: learn on six waves and test on four. Coverage of the value and of the difference from the
    best single arm, by wave weights and contextual weights; then how often targeting is said to help.
    """
    plan, world, results = contextual(rule), population(kind), []
    for run in range(runs):
        history, kinds, vectors = run_study(plan, world, np.random.default_rng([2, seed, run]))
        rows, test = len(kinds), history.wave >= 6
        columns = (history.wave, history.arm, Cells.of(history.outcome), np.ones(rows), None, history.propensity, None)
        data = scored(
            Log(plan.arms, list(range(10)), *columns, vectors, np.arange(rows), features(CODEBOOK, history.codes)), test
        )
        policy, replayed = final_policy(history.where(~test), plan), []
        for wave in range(6, 10):
            profile, weights, _ = Engine(plan).contextual_weights(
                history.where(history.wave < wave), cohort_of(history.codes[test], 8), wave + 1
            )
            replayed.append(weights[profile] / 1e9)
        chosen, row = np.eye(8)[policy.assign(CODEBOOK, CODES)], []
        for contrast in (chosen, chosen - np.eye(8)[policy.best_arm]):
            truth = (contrast * world.means).sum(1).mean()
            for weights in (None, replayed):
                found = policy_value(data, contrast[kinds[test]], weights)[1].infer(Question())
                row.append(np.nan if not contrast.any() else found.ci_low[0] <= truth <= found.ci_high[0])
        results.append([*row, found.ci_low[0] > 0])
    return np.nanmean(np.array(results, float), 0)


def main():
    kinds = ["two groups", "four groups", "linear", "interaction only", "small subgroup", "none"]
    with ProcessPoolExecutor(2) as pool:
        cells = {case: pool.submit(learned, *case, 60) for case in product(kinds, RULES)}
        held = {case: pool.submit(intervals, *case, 500) for case in product(["four groups", "none"], RULES[1:])}
        rows = [
            [
                kind,
                *(f"{cells[kind, rule].result()[0][0]:.3f} ± {cells[kind, rule].result()[0][1]:.3f}" for rule in RULES),
                *(f"{cells[kind, rule].result()[1][0]:.3f}" for rule in RULES),
            ]
            for kind in kinds
        ]
        yield (
            "learning",
            markdown(
                [
                    "Heterogeneity",
                    "Policy's gain: `uniform`",
                    "`tree_bagging`",
                    "`linear_thompson`",
                    "Regret: `uniform`",
                    "`tree_bagging`",
                    "`linear_thompson`",
                ],
                rows,
            ),
        )
        rows = [
            [kind, f"`{rule}`", *(f"{each:.3f}" for each in result.result())] for (kind, rule), result in held.items()
        ]
        yield (
            "policy-intervals",
            markdown(
                [
                    "Heterogeneity",
                    "Rule",
                    "Value: by wave",
                    "contextual",
                    "Difference: by wave",
                    "contextual",
                    "“Targeting helps”",
                ],
                rows,
            ),
        )
