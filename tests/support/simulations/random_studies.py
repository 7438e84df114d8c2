"""Random studies, and how the product's own conclusion fares in them. A study is drawn from its seed alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods import resolution, rules
from fieldwave.methods.inference import verdict, winner
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.usable import usable
from fieldwave.methods.simulation.studies import Truth, simulate
from tests.support.simulations import rows
from tests.support.simulations.studies import design

RULES = sorted(kind for kind in rules.kinds() if hasattr(rules.load(kind), "probabilities"))
OUTCOMES = {"binary": 0.46, "normal": 0.15, "count": 0.13, "skewed": 0.13, "zero-inflated": 0.13}
STRUCTURES = {
    "plain": 0.4,
    "strata": 0.1,
    "blocks": 0.08,
    "clusters": 0.08,
    "people keep their arm": 0.06,
    "people return": 0.04,
    "unit propensities": 0.12,
    "covariates": 0.06,
    "late rows": 0.06,
}
MOST_ROWS = 12_000  # where they are simulated one by one


@dataclass(frozen=True)
class Study:
    seed: int
    design: Design
    outcome: str
    structure: str
    base: float  # the mean outcome, before drift and effects
    tail: float  # from 0 to 1: how heavy a continuous outcome's is
    effects: np.ndarray  # by arm
    level: np.ndarray  # by wave: the factor on `base`
    widening: np.ndarray  # by wave: the factor on the spread
    missing: np.ndarray  # by arm
    delay: int  # further waves before outcomes steer

    @property
    def by_cells(self):
        """Whether each cell's statistics can be drawn without drawing its rows."""
        simple = self.outcome in ("binary", "normal") and self.structure in ("plain", "strata")
        return simple and min(self.design.waves.sizes) >= 3 * len(self.effects)

    @property
    def question(self):
        return Question(test_leader=resolution.tests_leader(self.design))

    def __str__(self):
        sizes = self.design.waves.sizes
        span = f"{min(sizes):,}" + f" to {max(sizes):,}" * (min(sizes) < max(sizes))
        outcome = f"rate {self.base:.2g}" if self.outcome == "binary" else self.outcome
        parts = [f"{len(self.effects)} arms", f"{len(sizes)} × {span}", outcome, f"`{self.design.rule.kind}`"]
        return ", ".join(parts + [self.structure] * (self.structure != "plain"))


def _between(random, low, high):
    """Evenly on the log scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _one_of(random, chances):
    return str(random.choice(list(chances), p=list(chances.values())))


def _course(random, waves):
    """A path from 0 to 1, or back, over the waves: a trend, a step, a season or a jumble."""
    time = np.linspace(0, 1, waves)
    season = (1 + np.sin(time * random.uniform(4, 20))) / 2
    path = [time, 1.0 * (time > random.uniform(0.2, 0.9)), season, random.random(waves)][random.integers(4)]
    return path if random.random() < 0.6 else 1 - path


def _drift(random, waves, most):
    """Factors by wave, of which the largest is 1 and the smallest at least 1 / `most`."""
    fold = _between(random, 1.1, most) if random.random() < 0.7 else 1.0
    path = _course(random, waves)
    return fold ** (path - path.max())


def _rule(random, arms, waves):
    kind = str(random.choice([*RULES, "control_augmented", "thompson"]))
    rule = {"kind": kind}
    if kind == "uniform":
        unequal = {"shares": {str(arm): random.uniform(1, 4) for arm in range(arms)}}
        return rule | (unequal if random.random() < 0.5 else {})
    options = {
        "floor": random.uniform(0.05, 0.5) / arms,
        "burn_in": int(random.integers(1, waves // 3 + 2)),
        "discount": random.uniform(0.7, 1),
        "beliefs": "pooled",
    }
    if kind != "control_augmented" and arms > 2:
        options["control_share"] = random.uniform(0.25, 0.4)
    return rule | {key: value for key, value in options.items() if random.random() < 0.2}


def _effects(random, arms):
    """In standard errors of a plain trial's contrast, and lowest at 0. A trial is planned to find a gain of about 3.

    The best treatment's gain is from −1 to 7. The others lie close behind it, or far.
    """
    behind = _between(random, 0.5, 8) * random.random(arms)
    effects = random.uniform(-1, 7) - (behind - behind[1:].min())
    effects[0] = 0
    return effects - effects.min()


def draw(seed):
    random = np.random.default_rng([seed, 0])
    arms = round(_between(random, 1.6, 40.4))
    waves = round(_between(random, 0.8, 100.4))
    outcome, structure = _one_of(random, OUTCOMES), _one_of(random, STRUCTURES)
    base = _between(random, 0.02, 0.5) if outcome == "binary" else 1.0
    units = arms * _between(random, 100, 5000)
    if outcome not in ("binary", "normal") or structure not in ("plain", "strata"):
        units = min(units, MOST_ROWS * random.uniform(0.4, 1)) / (3 if structure == "clusters" else 1)
    relative = _drift(random, waves, 50)
    sizes = np.maximum(np.round(units * relative / relative.sum()), 2).astype(int)

    rule = {"kind": "uniform"} if structure == "blocks" else _rule(random, arms, waves)
    if structure == "blocks":
        sizes = -(-sizes // arms) * arms
    top = {"draw": "independent" if random.random() < 0.3 else "fixed"}
    if structure == "strata":
        top["roster"] = {"strata": ["s"]}
        rule["by_stratum"] = True
    kind = "binary" if outcome == "binary" and structure != "clusters" else "continuous"
    plan = design(arms, waves, sizes.tolist(), outcome=kind, top=top, **rule)

    missing = random.uniform(0, 0.3) + random.uniform(0, 0.2, arms) * (random.random() < 0.5)
    study = Study(
        seed=seed,
        design=plan,
        outcome=outcome,
        structure=structure,
        base=base,
        tail=random.random(),
        effects=np.zeros(arms),
        level=_drift(random, waves, 5),
        widening=_drift(random, waves, 3),
        missing=missing * (random.random() < 0.4),
        delay=int(random.choice([0, 0, 0, 1, 2])),
    )
    effects = _effects(random, arms) * rows.deviation(study, random) * np.sqrt(2 * arms / sizes.sum())
    if outcome == "binary":
        effects *= min(1, 0.2 / effects.max())
    return replace(study, effects=effects)


def _from_cells(study, runs, random):
    strata = np.array([[-0.1], [0.0], [0.5]]) * study.base if study.structure == "strata" else 0
    truth = Truth(
        means=study.base + strata + study.effects,
        sd=1 + 2 * study.tail * np.random.default_rng([study.seed, 1]).random(len(study.effects)),
        drift=study.base * (study.level - 1),
        widening=study.widening,
        delay=study.delay,
        missing=study.missing,
    )
    chunk = max(500_000 // (truth.means.size * len(study.level)), 1)
    for start in range(0, runs, chunk):
        tally, _ = simulate(study.design, truth, min(chunk, runs - start), random)
        yield verdict.conclude(Pairs(tally, 0).bols(), winner.standing(tally), 0, 1, study.question)[0]


def _from_rows(study, runs, random):
    for log in rows.logs(study, runs, random):
        estimators = Estimators(usable(log).log, 0)
        if estimators.default:
            yield estimators.conclusion(1, study.question)[0]


class Score(NamedTuple):
    """Shares of the runs. Coverage is among those that gave an interval, and the others count as thin."""

    runs: int
    coverage: float
    thin: float
    better: float

    @property
    def too_thin(self):
        return self.thin > 0.5

    @property
    def falls_short(self):
        """Whether coverage is below 93% by more than two Monte Carlo errors, with no word of thin data."""
        return not self.too_thin and self.coverage < 0.93 - 2 * np.sqrt(0.93 * 0.07 / self.runs)


def score(study, runs=1000, *, equal_arms=False):
    """Studies whose rows are simulated one by one get 40% of `runs`."""
    if equal_arms:
        study = replace(study, effects=0 * study.effects)
    random = np.random.default_rng([study.seed, 2, equal_arms])
    runs = runs if study.by_cells else round(0.4 * runs)
    parts = list((_from_cells if study.by_cells else _from_rows)(study, runs, random))
    if not parts:
        return Score(runs, np.nan, 1.0, 0.0)
    found = verdict.Conclusion(
        *(np.concatenate([np.ravel(each) for each in field]) for field in zip(*parts, strict=True))
    )
    truth = study.effects[found.arm] - study.effects[0]
    stated = (found.arm >= 0) & np.isfinite(found.ci_low)
    covered = (found.ci_low <= truth) & (truth <= found.ci_high)
    return Score(
        runs=runs,
        coverage=covered[stated].mean() if stated.any() else np.nan,
        thin=1 - (stated & ~found.thin).sum() / runs,
        better=(found.verdict == verdict.BETTER).sum() / runs,
    )
