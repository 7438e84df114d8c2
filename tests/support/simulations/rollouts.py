"""Rollout designs on a simulated past panel, and the coverage of the counterfactual methods."""

import numpy as np

from benchmarks.studies import markdown
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel import counterfactuals
from fieldwave.methods.panel.twoway import Panel
from fieldwave.methods.simulation.performance import mean_and_error
from fieldwave.methods.simulation.rollouts import DESIGNS, STOPPING, Job


def past_panel(units=3000, periods=60, seed=0):
    """Unit and period effects, one common factor, and serially correlated noise."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal((units, periods))
    for period in range(1, periods):
        noise[:, period] += 0.3 * noise[:, period - 1]
    factor = 0.5 * random.standard_normal((units, 1)) * random.standard_normal(periods)
    return 2 * random.standard_normal((units, 1)) + 0.5 * random.standard_normal(periods) + factor + noise


def design_row(name, lags, runs, periods=12, target=0.2):
    sums = Job(name, past_panel(), (100, periods), lags, 0.5, target, 0.95, runs, (1,)).run()
    return [mean_and_error(sums[measure])[0] for measure in ("squared_error", "coverage", "waves", "lag_error")]


def counterfactual_coverage(treated, runs):
    held = []
    for seed in range(runs):
        start = np.where(np.arange(40) < treated, 8 + np.arange(40) % 2 * 2, 99)[:, None]
        panel = Panel(past_panel(40, 12, seed) + (on := np.arange(12) >= start), on)
        resampled = counterfactuals.resamples(panel)
        found = {
            name: counterfactuals.estimate(panel, *each, resampled).infer(Question())
            for name, each in counterfactuals.imputers(panel).items()
        }
        held.append([each.ci_low[0] <= 1 <= each.ci_high[0] for each in found.values()])
    return np.mean(held, 0)


def main():
    rows = []
    for lags in (0, 2):
        found = {name: design_row(name, lags, 2000, target=0.2 if lags == 0 else 0.3) for name in (*DESIGNS, STOPPING)}
        for name, (error, held, waves, by_lag) in found.items():
            relative = [
                f"{value / found[DESIGNS[0]][place]:.2f}".replace("nan", "–")
                for value, place in ((error, 0), (by_lag, 3))
            ]
            rows.append([lags, name, f"{error:.4f}", *relative, f"{held:.3f}", f"{waves:.1f}"])
    yield (
        "rollouts",
        markdown(
            ["Lags", "Design", "MSE of the total", "Relative", "Relative, lags summed", "Coverage", "Waves"], rows
        ),
    )
    rows = [
        [name, *(f"{each:.3f}" for each in counterfactual_coverage(treated, 150))]
        for name, treated in (("2 (placebos)", 2), ("16 (jackknife)", 16))
    ]
    yield "counterfactuals", markdown(["Treated units of 40", "`did`", "`sc`", "`sdid`", "`mc`"], rows)
