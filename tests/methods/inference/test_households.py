"""Households under capacity and repeated contact. benchmarks/households.py runs more, on other seeds."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.statistic import Question
from fieldwave.study.unit_data import unit_data
from tests.support.simulations import households
from tests.support.simulations.bounds import nominal, slack
from tests.support.simulations.households import SCENARIOS, Village, analysed, fielded

RUNS = 500
RESTING = SCENARIOS["Repeat with rest, capacity, by stratum"]
TARGETED = SCENARIOS["`targeted`, repeat, capacity, unavailable"]


def simulated(scenario, seed=0, **options):
    random = np.random.default_rng(seed)
    village = Village(scenario, random, equal_arms=False)
    study = fielded(scenario, village, random, **options)
    data = unit_data(study, {})
    return village, study, data.assign(home=village.home[data["unit"]])


@pytest.mark.parametrize("name", SCENARIOS)
def test_households_are_whole_with_one_arm_and_every_limit_counts_them(name):
    scenario = SCENARIOS[name]
    repeat = scenario.roster.get("repeat", {"max_contacts": 1})
    for seed in range(5):
        village, _, data = simulated(scenario, seed)
        calls = data.groupby(["home", "wave"], as_index=False).agg(
            arm=("arm", "first"), arms=("arm", "nunique"), chances=("propensity", "nunique"), members=("unit", "size")
        )
        assert set(calls["arms"]) == set(calls["chances"]) == {1}
        assert calls["members"].tolist() == np.bincount(village.home)[calls["home"]].tolist()
        assert calls.groupby("wave").size().tolist() == [scenario.size] * scenario.waves
        for arm, limit in (scenario.capacity or {}).items():
            assert calls[calls["arm"] == arm].groupby("wave").size().max() <= limit
        for _, waves in calls.groupby("home")["wave"]:
            assert len(waves) <= repeat.get("max_contacts", scenario.waves)
            assert all(later - earlier > repeat.get("rest", 0) for earlier, later in pairwise(waves))
        assert not village.barred[data.loc[data["arm"] == "c", "unit"]].any()


@pytest.mark.parametrize("name", SCENARIOS)
def test_households_of_one_are_drawn_and_analysed_as_people_are(name):
    scenario = SCENARIOS[name]._replace(sizes=(1,))
    (_, study, data), (_, plain, plain_data) = (simulated(scenario, clustered=each) for each in (True, False))
    pd.testing.assert_frame_equal(data[plain_data.columns], plain_data)
    pd.testing.assert_frame_equal(analysed(study).contrasts, analysed(plain).contrasts)


def test_the_estimates_are_those_of_a_loop_over_waves_and_households():
    _, study, data = simulated(SCENARIOS["Capacity"])
    differences, weights, per_person, people = [], [], [], []
    for _, wave in data.groupby("wave"):
        homes = wave.groupby("home").agg(arm=("arm", "first"), mean=("outcome", "mean"), size=("unit", "size"))
        own, base = (homes[homes["arm"] == arm] for arm in "ca")
        differences.append(own["mean"].mean() - base["mean"].mean())
        weights.append(np.sqrt(len(homes) * len(own) * len(base) / (len(own) + len(base))))
        by_arm = wave.groupby("arm")["outcome"].mean()
        per_person.append(by_arm["c"] - by_arm["a"])
        people.append(len(wave))
    found = analysed(study).contrasts.query("arm == 'c'").set_index("method")
    assert found["estimate"]["bols"] == pytest.approx(np.average(differences, weights=weights), rel=1e-9)
    # Scaling by size and pooling the members are two estimates of one effect, from the same outcomes.
    gap = found["estimate"]["over_people"] - np.average(per_person, weights=people)
    assert abs(gap) < found["se"]["over_people"] / 2


@pytest.mark.parametrize("rule", [households.THOMPSON, households.TARGETED])
def test_the_effect_per_person_is_of_those_who_could_have_the_arm(rule):
    """Large households are often barred, so those that are compared are smaller than the average one."""
    scenario = TARGETED._replace(
        households=3000, size=3000, rule=rule, capacity=None, outcome="continuous", swing=0, effects=(0, 0, 1)
    )
    _, study, _ = simulated(scenario)
    assert analysed(study).estimators.over_people().estimate[-1] == pytest.approx(1, abs=0.05)


def test_households_rates_are_analysed_as_binary_only_where_few_lie_between_0_and_1():
    for sizes, binary in ((households.NEARLY_SINGLE, True), (households.UNEQUAL, False)):
        log = analysed(simulated(SCENARIOS["Capacity"]._replace(sizes=sizes))[1]).log
        assert 0.5 in log.outcome.mean
        assert log.binary == binary


def test_arms_that_are_compared_on_different_households_get_one_kind_of_interval():
    """Only the households that cannot have the last arm have rates between 0 and 1."""
    log = analysed(simulated(TARGETED)[1]).log
    barred = log.vectors[log.profile, -1] == 0
    rates = np.where(barred, 0.5, log.outcome.mean.round())
    estimators = Estimators(log.with_outcome(Cells.of(rates)), reference=0)
    for statistic in (estimators.statistic, estimators.values()["aw_aipw"]):
        found = statistic.infer(Question())
        assert not statistic.binary
        assert (found.ci_low < found.ci_high)[1:].all()


def test_a_household_has_one_past():
    _, _, data = simulated(SCENARIOS["Repeat, everyone in every wave"])
    calls = data.groupby(["home", "wave"])[["earlier outcomes", "earlier contacts"]]
    assert (calls.nunique() == 1).all(axis=None)
    first = data[data["wave"] == 1].groupby("home")["outcome"].mean()
    surprise = (first - first.mean()) / first.std(ddof=0) / 2
    levels = ["far below average", "below", "average", "above", "far above"]
    expected = pd.cut(surprise, [-np.inf, -0.5, -0.15, 0.15, 0.5, np.inf], labels=levels)
    second = calls.first().xs(2, level="wave")
    assert second["earlier outcomes"].tolist() == expected.tolist()
    assert set(second["earlier contacts"]) == {"1"}


@pytest.mark.slow
def test_intervals_cover_with_lasting_household_effects_drift_and_unequal_sizes():
    found = households.coverage(RESTING._replace(waves=3), RUNS, seed=1)
    assert np.array([found.household, found.person, found.subgroup]) == nominal(RUNS)


@pytest.mark.slow
def test_equal_arms_are_seldom_called_better():
    scenario = SCENARIOS["Repeat, everyone in every wave"]
    assert households.false_better(scenario, RUNS, seed=1) <= 0.025 + slack(RUNS)
