"""The deployed policy against its rivals."""

from dataclasses import replace

import numpy as np
import pytest

from fieldwave.methods.draw.capacity import UNLIMITED, Capacity
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.gains import Calls, Rival, compare, gain
from fieldwave.methods.policies.schedule import best_schedule
from tests.support.simulations import scheduling
from tests.support.simulations.bounds import nominal

FLOOR = 0.1
ROOMY = Capacity(list("abc"), np.full(3, UNLIMITED), np.zeros(3, int), np.array([UNLIMITED]))
MEANS = np.array([[0.5, 0.9, 0.1], [0.5, 0.1, 0.1]])  # the second slot suits only the first profile, who are 30%


def calls(seed, *, targeted=True, means=MEANS, size=2000):
    random = np.random.default_rng(seed)
    profile = (np.arange(size) % 10 >= 3) * 1
    vectors = FLOOR + 0.7 * np.eye(3)[[1, 0]] if targeted else np.full((2, 3), 1 / 3)
    slot = (random.random((size, 1)) > vectors[profile].cumsum(1)[:, :2]).sum(1)
    return Calls(vectors, profile, slot, means[profile, slot] + 0.3 * random.normal(size=size), FLOOR, ROOMY, targeted)


def overall(waves, sign=1):
    compared = compare(waves, 0, sign, 8).values()
    return [gain([rivals[rival] for rivals in compared], binary=False).row(Question()) for rival in Rival]


def test_the_schedule_fills_the_best_slots_in_the_room_that_exploration_leaves():
    capacity = Capacity(list("abc"), np.array([30, 100, 100]), np.array([1, 1, 0]), np.array([UNLIMITED, 60]))
    available = np.array([[True, True, True], [False, False, True]])
    shares = best_schedule(np.array([3.0, 2, 1]), available, np.array([100, 50]), capacity, FLOOR)
    assert shares == pytest.approx(np.array([[2 / 7, 2 / 7, 3 / 7], [0, 0, 1]]), abs=1e-5)


def test_a_slot_is_not_taken_for_the_best_because_it_went_to_those_it_suits():
    waves = [calls(0, targeted=False, size=100), *map(calls, range(1, 6))]
    plain = [np.mean([each.outcome[each.slot == slot].mean() for each in waves]) for slot in range(3)]
    assert np.argmax(plain) == 1
    assert compare(waves, None, 1, 8)[5][Rival.SCHEDULE].shares == pytest.approx(np.eye(3)[[0, 0]])


def test_the_schedule_is_chosen_from_earlier_waves_only():
    upset = calls(1, means=MEANS + np.array([0, 0, 5]))
    compared = compare([calls(0, targeted=False), upset, calls(2)], None, 1, 8)
    assert [compared[wave][Rival.SCHEDULE].shares[0].argmax() for wave in (1, 2)] == [0, 2]


@pytest.mark.parametrize("place", [0, 2, 3])
def test_a_blank_wave_changes_no_gain(place):
    waves = [calls(0, targeted=False), calls(1), calls(2)]
    for each in waves:
        each.outcome[(each.slot == 2) & (np.arange(2000) % 40 > 0)] = np.nan
    blank = calls(3, targeted=place > 0, means=MEANS * np.nan)
    assert overall([*waves[:place], blank, *waves[place:]]) == overall(waves)


def test_better_lower_mirrors():
    waves = [calls(0, targeted=False), calls(1), calls(2)]
    mirror = [replace(each, outcome=-each.outcome) for each in waves]
    higher, lower = overall(waves), overall(mirror, -1)
    assert higher[0]["ci_low"] < 0.12 < higher[0]["ci_high"]
    assert [row["ci_low"] for row in lower] == pytest.approx([-row["ci_high"] for row in higher])


@pytest.mark.slow
def test_the_gains_intervals_cover_and_targeting_is_said_to_help_only_where_it_does():
    found = {name: scheduling.rival_intervals(callers, 45) for name, callers in scheduling.CALLERS.items()}
    for held in np.vstack([each.by_wave for each in found.values()]).T:
        held = held[~np.isnan(held)]
        assert held.mean() == nominal(len(held))
    together = np.vstack([each.overall for each in found.values()])
    assert np.nanmean(together, 0).min() > 0.91
    alike = np.array([callers.means[0] == callers.means[1] for callers in scheduling.CALLERS.values()])
    helps = np.array([each.helps for each in found.values()])
    assert helps[alike].mean() <= 0.05
    assert helps[~alike].mean() > 0.5
