"""Coverage and width of 95% intervals, in scenarios chosen to break them. A scenario is a design and a truth."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import stats

from fieldwave.methods import resolution
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.arms import fixed_counts
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference import batched, gains, verdict, winner
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.factorial import effect_coefficients
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.posterior import COARSE
from fieldwave.methods.simulation.studies import Truth, clustered, resampled, simulate
from tests.support.simulations.studies import CALLS, EMAIL, design

GRID = (np.arange(20_000) + 0.5) / 20_000
LOGNORMAL = stats.lognorm.ppf(GRID, 1)
GIFTS = np.where(GRID < 0.9, 0, stats.lognorm.ppf(np.clip((GRID - 0.9) / 0.1, 1e-9, 1), 0.7, scale=20))
BY_STRATUM = {"roster": {"strata": ["s"]}}


def rates(*means, **more):
    return Truth(np.array(means), **more)


def continuous(*args, **rule):
    return design(*args, outcome="continuous", **rule)


SCENARIOS = {
    ".5/.5, 25 × 100": (design(2, 25, 100, floor=0.05), rates(0.5, 0.5)),
    ".05/.4, 10 × 200": (design(2, 10, 200, floor=0.05), rates(0.05, 0.4)),
    "Calls, exploration, 17 × 600": (design(6, 17, 600, "exploration", floor=0.01), Truth(CALLS)),
    "Calls, default rule": (design(6, 17, 600, "control_augmented"), Truth(CALLS)),
    ".3/.35 drifting ±.1, 15 × 500": (design(2, 15, 500, floor=0.05), rates(0.3, 0.35, drift=0.1)),
    "32 arms at .042, 15 × 11,000": (design(32, 15, 11_000, floor=0.002, burn_in=4), rates(*[0.042] * 32)),
    "4 arms at .02, 10 × 400": (design(4, 10, 400, floor=0.025), rates(*[0.02] * 4)),
    "Unequal waves, 50 to 2,000": (design(3, 8, [2000, 50, 400, 100, 1500, 60, 800, 200]), rates(0.2, 0.2, 0.22)),
    "Empty cells: 5 arms, 20 × 40, floor .01": (design(5, 20, 40, floor=0.01), rates(*[0.4] * 5)),
    "Independent draws, 15 × 200": (design(3, 15, 200, top={"draw": "independent"}), rates(0.3, 0.3, 0.3)),
    "Missing 5% and 40%": (design(2, 12, 300, floor=0.05), rates(0.3, 0.35, missing=np.array([0.05, 0.4]))),
    "Outcomes two waves late": (design(3, 15, 300), rates(0.2, 0.2, 0.2, delay=2)),
    "ε-greedy, 20 × 200": (design(3, 20, 200, "epsilon_greedy"), rates(0.3, 0.3, 0.3)),
    "ε-first, 10 × 300": (design(3, 10, 300, "epsilon_first", epsilon=0.3), rates(0.3, 0.3, 0.3)),
    "Elimination, 15 × 400": (design(4, 15, 400, "elimination", threshold=0.2), rates(0.2, 0.2, 0.22, 0.18)),
    "Discount 0.7, drifting ±.1": (design(3, 15, 400, discount=0.7), rates(0.3, 0.33, 0.3, drift=0.1)),
    "Three waves of 150": (design(2, 3, 150), rates(0.3, 0.3)),
    "Normal at 50 ± 10, 10 × 100": (continuous(2, 10, 100, floor=0.05), rates(50, 50, sd=10)),
    "Normal, deviations 1 and 3, drifting": (continuous(2, 15, 200), rates(0, 0.1, sd=np.array([1, 3]), drift=1)),
    "Lognormal, 10 × 200": (continuous(3, 10, 200), resampled([LOGNORMAL] * 3)),
    "Lognormal, one arm 30% higher": (continuous(2, 10, 200), resampled([LOGNORMAL, 1.3 * LOGNORMAL])),
    "Gifts, 90% zero, 10 × 400": (continuous(4, 10, 400), resampled([GIFTS] * 4)),
    "Gifts, one arm doubled": (continuous(2, 10, 400), resampled([GIFTS, 2 * GIFTS])),
    "3 strata, shared probabilities": (design(2, 12, 300, top=BY_STRATUM), rates([0.2, 0.2], [0.3, 0.3], [0.4, 0.4])),
    "2 strata, own probabilities, opposite effects": (
        design(2, 12, 600, by_stratum=True, top=BY_STRATUM),
        rates([0.2, 0.3], [0.55, 0.5]),
    ),
    "Clusters of 10, ICC 0.2, 12 × 60": (
        design(3, 12, 60, top={"roster": {"cluster": "c"}}),
        clustered(rates(0.3, 0.3, 0.3), True, 10, 0.2),
    ),
    "Capacity for a quarter in one arm": (design(3, 12, 400, top={"capacity": {"1": 100}}), rates(0.2, 0.26, 0.22)),
}


class Intervals(NamedTuple):
    coverage: float
    width: float


def chunks(plan, truth, runs, seed):
    """Simulated studies, a thousand at a time."""
    random = np.random.default_rng(seed)
    for start in range(0, runs, 1000):
        yield simulate(plan, truth, min(1000, runs - start), random)


def covered(found, truth):
    return (found.ci_low <= truth) & (truth <= found.ci_high)


def contrast_coverage(name, runs, methods=("ols", "bols_pooled", "bols", "aw_aipw")):
    """Each method's Intervals, for the second arm against the first."""
    results = {method: [] for method in methods}
    for tally, means in chunks(*SCENARIOS[name], runs, 1):
        pairs = batched.Pairs(tally, 0, [1])
        effect = means[:, [1]] - means[:, [0]]
        for method in methods:
            found = getattr(pairs, method)().infer(Question())
            results[method].append(np.hstack([covered(found, effect), found.ci_high - found.ci_low]))
    return {method: Intervals(*np.nanmean(np.vstack(parts), 0)) for method, parts in results.items()}


def winner_coverage(plan, truth, runs):
    """Coverage of the picked arm's contrast without and with the allowance, then of the two gains."""
    results = []
    for tally, means in chunks(plan, truth, runs, 2):
        effects = means - means[:, :1]
        contrasts = batched.Pairs(tally, 0).bols()
        standing = winner.standing(tally)
        picked, _ = verdict.conclude(contrasts, standing, 0, 1, Question(test_leader=resolution.tests_leader(plan)))
        arm = picked.arm
        plain = covered(contrasts.infer(Question()), effects)
        found = gains.gains(tally, standing, 1, Question())
        earned = (tally.propensity.mean((1, 2)) * means).sum(1, keepdims=True)
        checks = [
            np.take_along_axis(plain, arm, 1),
            covered(picked, np.take_along_axis(effects, arm, 1)),
            covered(found.over_equal_shares, earned - means.mean(1, keepdims=True)),
            covered(found.over_best_arm, earned - np.take_along_axis(means, found.best_arm, 1)),
        ]
        results.append(np.hstack(checks))
    return np.vstack(results).mean(0)


def factorial_coverage(plan, truth, runs):
    """Mean coverage of the main effects, and of the interactions."""
    factors = int(np.log2(len(plan.arms)))
    levels = np.array(list(product("01", repeat=factors))).T
    _, _, coefficients = effect_coefficients({str(factor): list(column) for factor, column in enumerate(levels)})
    results = []
    for tally, means in chunks(plan, truth, runs, 3):
        found = batched.combination(tally, coefficients).infer(Question())
        results.append(covered(found, means @ coefficients))
    held = np.vstack(results)
    return held[:, :factors].mean(), held[:, factors:].mean()


def sequence_coverage(plan, truth, runs):
    """How often the truth is covered after every wave at once: by fixed BOLS intervals, then by both sequences."""
    results = []
    for tally, means in chunks(plan, truth, runs, 4):
        effect = means[:, [1]] - means[:, [0]]
        held = np.ones((len(means), 3), bool)
        for wave in range(1, plan.waves.count + 1):
            so_far = {name: getattr(tally, name)[:, :wave] for name in ("cells", "assigned", "propensity")}
            pairs = batched.Pairs(replace(tally, **so_far), 0, [1])
            intervals = [
                pairs.bols().infer(Question()),
                pairs.bols().infer(Question(anytime=True)),
                pairs.aw_aipw().infer(Question(anytime=True)),
            ]
            held &= np.hstack([covered(found, effect) for found in intervals])
        results.append(held)
    return np.vstack(results).mean(0)


def covariate_logs(runs, binary=False, waves=17, size=200):
    """Unit by unit, with five covariates that explain half the variance. The true difference is 0."""
    random = np.random.default_rng(5)
    engine = Engine(design(2, waves, size, outcome="binary" if binary else "continuous"), COARSE)
    x = random.standard_normal((runs, waves, size, 5))
    signal = x.sum(-1) / np.sqrt(5)
    noise = random.standard_normal(signal.shape)
    y = (2 * signal + noise > 0.5).astype(float) if binary else signal + noise
    past = engine.beliefs.nothing(runs, 1)
    arm = np.zeros(y.shape, int)
    table = np.zeros((runs, waves, 1, 2))
    for wave in range(waves):
        weights = engine.weights(past, wave + 1, np.full((runs, 1), size))
        counts = fixed_counts(weights, size, random.integers(TOTAL, size=(runs, 1)))
        arm[:, wave] = np.arange(size) >= counts[..., 0]
        table[:, wave] = weights / TOTAL
        cell = (2 * np.arange(runs)[:, None] + arm[:, wave]).ravel()
        past = engine.beliefs.remember(past, Cells.tabulate(cell, (runs, 1, 2), Cells.of(y[:, wave].ravel())))
    wave = np.repeat(np.arange(waves), size)
    for run in range(runs):
        arms = arm[run].ravel()
        yield Log(
            arms=["0", "1"],
            waves=list(range(waves)),
            wave=wave,
            arm=arms,
            outcome=Cells.of(y[run].ravel()),
            assigned=np.ones(len(wave)),
            propensity=table[run, wave, 0, arms],
            table=table[run],
            covariates=x[run].reshape(-1, 5),
        )


def covariate_coverage(runs, **options):
    """The Intervals of BOLS without covariates, then of BOLS and AW-AIPW with them."""
    results = []
    for log in covariate_logs(runs, **options):
        plain = Estimators(replace(log, covariates=None), 0)
        adjusted = Estimators(log, 0)
        statistics = [plain.statistic, adjusted.statistic, adjusted.pairs.aw_aipw()]
        found = [statistic.infer(Question()) for statistic in statistics]
        results.append([Intervals(covered(each, 0)[1], each.ci_high[1] - each.ci_low[1]) for each in found])
    return [Intervals(*means) for means in np.mean(results, 0)]


WINNERS = {
    "6 equal arms, default rule": (design(6, 17, 600, "control_augmented"), rates(*[0.17] * 6)),
    "6 equal arms, Thompson": (design(6, 17, 600), rates(*[0.17] * 6)),
    "6 equal arms, plain trial": (design(6, 17, 600, "uniform"), rates(*[0.17] * 6)),
    "Calls, default rule": SCENARIOS["Calls, default rule"],
    "Calls drifting ±.05, exploration": (design(6, 17, 600, "exploration"), Truth(CALLS, drift=0.05)),
    "32 equal arms, default rule": (design(32, 15, 11_000, "control_augmented"), rates(*[0.042] * 32)),
    "32 equal arms, Thompson": SCENARIOS["32 arms at .042, 15 × 11,000"],
    "Email, Thompson": (design(32, 15, 11_000, floor=0.002, burn_in=4), Truth(EMAIL)),
}
FACTORIALS = {
    "2⁵, email rates, Thompson": WINNERS["Email, Thompson"],
    "2² at .02, 10 × 400": SCENARIOS["4 arms at .02, 10 × 400"],
    "2³ normal, drifting, 12 × 400": (continuous(8, 12, 400), Truth(np.arange(8) / 30, drift=0.5)),
}
