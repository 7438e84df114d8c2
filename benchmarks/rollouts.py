"""The tables of rollout designs, and of the coverage of the counterfactual methods."""

import numpy as np

from benchmarks.measuring import markdown, shown
from fieldwave.methods.simulation.rollouts import DESIGNS, OPTIMAL, STOPPING
from tests.support.simulations.rollouts import counterfactual_coverage, design_means, past_panel

TARGET_SE = {0: 0.2, 2: 0.3}  # by the number of lags


def multiple(value):
    return "–" if np.isnan(value) else f"{value:.2f}"


def designs(runs):
    past = past_panel()
    rows = []
    for lags, target_se in TARGET_SE.items():
        found = {name: design_means(past, name, lags, runs, target_se) for name in (*DESIGNS, STOPPING)}
        for name, means in found.items():
            relative = [multiple(means[error] / found[OPTIMAL][error]) for error in ("squared_error", "lag_error")]
            error = f"{means['squared_error']:.4f}"
            rows.append([lags, name, error, *relative, f"{means['coverage']:.3f}", f"{means['waves']:.1f}"])
    header = ["Lags", "Design", "MSE of the total", "Relative", "Relative, lags summed", "Coverage", "Waves"]
    return markdown(header, rows)


def counterfactuals(runs):
    rows = []
    for name, treated in (("2 (placebos)", 2), ("16 (jackknife)", 16)):
        rows.append([name, *shown(counterfactual_coverage(treated, runs).values())])
    return markdown(["Treated units of 40", "`did`", "`sc`", "`sdid`", "`mc`"], rows)


def main(design_runs=2000, counterfactual_runs=150):
    yield "rollouts", designs(design_runs)
    yield "counterfactuals", counterfactuals(counterfactual_runs)
