"""Rollout designs on a simulated past panel, and the coverage of the counterfactual methods."""

from collections import defaultdict

import numpy as np

from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel import counterfactuals, resampling
from fieldwave.methods.panel.twoway import Panel
from fieldwave.methods.simulation.performance import mean_and_error
from fieldwave.methods.simulation.rollouts import Job


def past_panel(units=3000, periods=60, seed=0):
    """Unit and period effects, one common factor, and serially correlated noise."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal((units, periods))
    for period in range(1, periods):
        noise[:, period] += 0.3 * noise[:, period - 1]
    factor = 0.5 * random.standard_normal((units, 1)) * random.standard_normal(periods)
    return 2 * random.standard_normal((units, 1)) + 0.5 * random.standard_normal(periods) + factor + noise


def design_means(past, name, lags, runs, target_se=0.2):
    """Each measure's mean, for a rollout over 100 units and 12 periods of `past` with a total effect of 0.5."""
    job = Job(
        design=name,
        past=past,
        units=100,
        periods=12,
        lags=lags,
        effect=0.5,
        target_se=target_se,
        level=0.95,
        replicates=runs,
        seed=(1,),
    )
    return {measure: mean_and_error(sums).mean for measure, sums in job.run().items()}


def counterfactual_coverage(treated, runs):
    """By method. Of 40 units over 12 periods, `treated` start in one of two late periods, and the effect is 1."""
    unit = np.arange(40)
    start = np.where(unit < treated, 8 + unit % 2 * 2, 99)
    on = np.arange(12) >= start[:, None]
    held = defaultdict(list)
    for seed in range(runs):
        panel = Panel(past_panel(40, 12, seed) + on, on)
        resampled = resampling.resamples(panel)
        for method, (fit, impute) in counterfactuals.imputers(panel).items():
            found = resampling.estimate(panel, fit, impute, resampled).infer(Question())
            held[method].append(found.ci_low.item() <= 1 <= found.ci_high.item())
    return {method: np.mean(each) for method, each in held.items()}
