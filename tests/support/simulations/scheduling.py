"""A simulated panel with personal habits and drift, called in slots of limited capacity."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from fieldwave.design.model import Design
from fieldwave.methods.covariates import Covariate
from fieldwave.methods.draw.arms import draw_arms
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.cohorts import History, cohort_of
from fieldwave.methods.policies.gains import Calls, Rival, compare, gain
from fieldwave.methods.rules import targeted

CODEBOOK = [Covariate.ordinal("occupation", list("abc")), Covariate.categorical("gender", {"female": 9, "male": 9})]
EXPLORED = 0.2  # the share of calls that the targeted rule spreads over all slots


class Gain(NamedTuple):
    """Of one wave's policy, over calling in a random slot."""

    true: float
    all_knowing: float  # of a scheduler that knows everyone's chances; found for the last wave only
    predicted: float
    covered: bool  # whether the wave's interval holds the true gain


class Summary(NamedTuple):
    """Means over simulated panels: of the last wave's gains, and of the coverage in all targeted waves."""

    share: float  # of the all-knowing gain
    true: float
    predicted: float
    coverage: float
    intervals: int


def panel_design(people, days, hours, waves=10, **rule):
    factors = {"day": [f"d{day}" for day in range(days)], "hour": [f"h{hour:02d}" for hour in range(hours)]}
    room = int(1.3 * people / (days * hours)) + 1
    settings = {
        "name": "simulated",
        "factors": factors,
        "capacity": {f"{day}-{hour}": room for day in factors["day"] for hour in factors["hour"]},
        "waves": {"count": waves, "size": people},
        "roster": {"covariates": ["occupation", "gender"], "repeat": {}},
        "outcome": {"type": "binary"},
        "rule": {"kind": "targeted", **rule},
    }
    return Design.model_validate(settings)


def course(people, days, hours, habit, binary, seed, waves=10):
    """The Gain of each targeted wave of one panel.

    Each person likes one time of day, which their covariates predict up to a personal `habit` (in days' lengths) that
    wanders. The level of engagement drifts too.
    """
    random = np.random.default_rng(seed)
    engine = Engine(panel_design(people, days, hours, waves))
    slots = days * hours
    floor = EXPLORED / slots
    unit = np.arange(people)
    occupation = random.integers(3, size=people)
    gender = random.integers(2, size=people)
    liked = 0.15 + 0.25 * occupation + 0.2 * gender + habit * random.standard_normal(people)
    keen = random.uniform(0, 0.15, (people, 1))
    time = np.tile(np.linspace(0, 1, hours), days)
    cohort = cohort_of(np.column_stack([occupation, gender]).astype(np.int8), slots)
    history = History.empty(CODEBOOK)
    called = []
    truths = {}
    for wave in range(waves):
        liked = np.clip(liked + 0.02 * random.standard_normal(people), 0, 1)
        means = 0.1 + 0.05 * np.sin(wave) + keen + 0.5 * liking(time, liked[:, None])
        profile, weights, notes = engine.contextual_weights(history, cohort, wave + 1)
        chances = weights / TOTAL
        arm = draw_arms(random.bytes(32), unit, profile, weights, capacity=engine.capacity)
        if binary:
            outcome = (random.random(people) < means[unit, arm]).astype(float)
        else:
            outcome = means[unit, arm] + 0.15 * random.standard_normal(people)
        if notes.predicted_gain is not None:
            true = ((chances[profile] - 1 / slots) * means).sum(1).mean() / (1 - EXPLORED)
            all_knowing = np.nan
            if wave == waves - 1:
                best = targeted.best_slots(means.copy(), cohort, engine.capacity, floor)
                all_knowing = targeted.gains(means, best, cohort).mean()
            truths[wave] = (true, all_knowing, notes.predicted_gain)
        called.append(Calls(chances, profile, arm, outcome, floor, engine.capacity, wave in truths))
        history = history.then(cohort, arm, outcome, chances[profile, arm], notes)
    compared = compare(called, None, 1, engine.parameters.half_life)
    rows = {wave: gain([compared[wave][Rival.RANDOM]], binary=binary).row(Question()) for wave in truths}
    return [Gain(*truths[wave], holds(row, truths[wave][0])) for wave, row in rows.items()]


def holds(row, truth):
    return row["ci_low"] <= truth <= row["ci_high"]


class Callers(NamedTuple):
    """People of two kinds, called in four slots, of which the first is the control."""

    means: tuple  # (kind, slot)
    limit: int | None = None  # on each slot
    surveyed: tuple = (1, 1, 1, 1)  # the share with an outcome, in each wave
    responding: tuple = (1, 1, 1, 1)  # a further share, in each slot
    people: int = 1000


ONE_BEST = ((0.45, 0.3, 0.25, 0.2),) * 2
OPPOSITE = ((0.4, 0.6, 0.2, 0.3), (0.4, 0.1, 0.5, 0.3))
CALLERS = {
    "The control is best for all": Callers(ONE_BEST),
    "The same, with places for 40% in each slot": Callers(ONE_BEST, 2080, people=5200),
    "Two slots nearly tie for all": Callers(((0.4, 0.44, 0.3, 0.3),) * 2),
    "Kinds like different slots": Callers(OPPOSITE),
    "The same, with waves blank and 1% surveyed": Callers(OPPOSITE, surveyed=(1, 0, 0.01, 1)),
    "The same, with slots that respond unequally": Callers(OPPOSITE, responding=(0.9, 0.4, 0.7, 0.9)),
}


def rival_gains(callers, random):
    """For each rival: one study's table rows, each with its true gain. The last is for all waves together."""
    people, waves = callers.people, len(callers.surveyed)
    slots = list("abcd")
    settings = {
        "name": "simulated",
        "arms": slots,
        "capacity": dict.fromkeys(slots, callers.limit) if callers.limit else {},
        "waves": {"count": waves, "size": people},
        "roster": {"covariates": ["gender"]},
        "outcome": {"type": "binary"},
        "rule": {"kind": "targeted"},
    }
    engine = Engine(Design.model_validate(settings))
    unit = np.arange(people)
    kind = unit % 2
    means = np.array(callers.means)[kind]
    cohort = cohort_of(kind[:, None].astype(np.int8), len(slots))
    history = History.empty(CODEBOOK[1:])
    called = []
    for wave, surveyed in enumerate(callers.surveyed):
        profile, weights, notes = engine.contextual_weights(history, cohort, wave + 1)
        chances = weights / TOTAL
        slot = draw_arms(random.bytes(32), unit, profile, weights, capacity=engine.capacity)
        heard = random.random(people) < surveyed * np.array(callers.responding)[slot]
        outcome = np.where(heard, random.random(people) < means[unit, slot] + 0.03 * wave, np.nan)
        floor = EXPLORED / len(slots)
        called.append(Calls(chances, profile, slot, outcome, floor, Capacity.of(engine.design), wave > 0))
        history = history.then(cohort, slot, outcome, chances[profile, slot], notes)
    compared = compare(called, 0, 1, engine.parameters.half_life)

    def true_gain(wave, rival):
        calls = called[wave]
        policy = (calls.vectors - calls.floor) / (1 - EXPLORED)
        return ((policy - compared[wave][rival].shares)[calls.profile] * means).sum(1).mean()

    found = {}
    for rival in Rival:
        parts = [rivals[rival] for rivals in compared.values()]
        outcomes = [len(part.evidence.score) if part.evidence else 0 for part in parts]
        truths = [true_gain(wave, rival) for wave in compared]
        rows = [gain(each, binary=True).row(Question()) for each in (*([part] for part in parts), parts)]
        found[rival] = list(zip(rows, [*truths, np.average(truths, weights=outcomes)], strict=True))
    return found


class RivalIntervals(NamedTuple):
    """Whether intervals hold the true gain. NaN where there is none: the wave is blank, or the policy is the rival."""

    by_wave: np.ndarray  # (wave of some study, rival)
    overall: np.ndarray  # (study, rival)
    helps: float  # how often targeting is said to help


def rival_intervals(callers, runs, seed=0):
    def held(row, truth):
        return holds(row, truth) if row["se"] > 0 else np.nan

    studies = [rival_gains(callers, np.random.default_rng([4, seed, run])) for run in range(runs)]
    table = np.array([[[held(*each) for each in rows] for rows in study.values()] for study in studies], float)
    by_row = table.transpose(0, 2, 1)
    leads = [study[Rival.SCHEDULE][-1][0] for study in studies]
    helps = np.mean([row["ci_low"] > 0 for row in leads])
    return RivalIntervals(by_row[:, :-1].reshape(-1, len(Rival)), by_row[:, -1], helps)


def summary(people, days, hours, habit, binary, runs):
    last_waves = []
    covered = []
    for seed in range(runs):
        gains = course(people, days, hours, habit, binary, seed)
        last_waves.append(gains[-1])
        covered += [gain.covered for gain in gains]
    mean = Gain(*np.mean(last_waves, 0))
    return Summary(mean.true / mean.all_knowing, mean.true, mean.predicted, np.mean(covered), len(covered))


def liking(time, liked):
    """1 at the time of day that a person likes, falling off on both sides. A day runs from 0 to 1."""
    return np.exp(-(((time - liked) / 0.25) ** 2))


def slot_values(units, slots, random):
    """Each unit's chance of answering in each slot, in days of 13 slots."""
    time = np.arange(slots) % 13 / 12
    liked = random.beta(4, 2, (units, 1))
    personal = 0.4 * liking(time, liked) * random.random((units, 1))
    return 0.1 + personal + 0.05 * random.random(slots) + 0.02 * random.random((units, slots))


def linear_program(values, capacity):
    """The greatest total value that any assignment of units to slots can have within the capacity."""
    unit, slot = np.nonzero(np.isfinite(values))

    def sums_by(index):
        return sparse.csr_array((np.ones(len(unit)), (index, np.arange(len(unit)))))

    solved = optimize.linprog(
        -values[unit, slot],
        A_ub=sparse.vstack([sums_by(slot), sums_by(capacity.group[slot])]),
        b_ub=np.concatenate([capacity.own, np.minimum(capacity.shared, len(values))]),
        A_eq=sums_by(unit),
        b_eq=np.ones(len(values)),
    )
    return -solved.fun
