"""Slots within capacity, against a linear programme and an all-knowing scheduler."""

import numpy as np
import pytest

from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.policies.transport import assign_slots
from tests.support.simulations import scheduling
from tests.support.simulations.bounds import nominal


@pytest.mark.slow
@pytest.mark.parametrize(
    ("units", "kinds", "closed"), [(60, 60, 0.2), (2500, 2500, 0), (2500, 2500, 0.3), (2500, 7, 0)]
)
@pytest.mark.parametrize("shared", [False, True])
def test_the_assignment_is_within_half_a_percent_of_the_linear_program(units, kinds, closed, shared):
    random = np.random.default_rng(0)
    values = scheduling.slot_values(kinds, 12, random)[np.arange(units) % kinds]
    values[:, 1:][random.random((units, 11)) < closed] = -np.inf
    own, group = np.full(12, np.ceil(units / 9)), np.arange(12) // 4 * shared
    capacity = Capacity(
        list("abcdefghijkl"), own, group, np.array([units, units // 3, units // 3.3][: group.max() + 1])
    )
    slots = assign_slots(values, capacity)
    assert slots.min() >= 0
    assert capacity.excess(np.bincount(slots, minlength=12)).max() <= 0
    assert values[np.arange(units), slots].sum() >= 0.995 * scheduling.linear_program(values, capacity)


@pytest.mark.slow
def test_the_policy_wins_most_of_the_possible_gain_and_its_interval_covers():
    found = scheduling.summary(3000, 2, 6, 0.1, True, 60)
    assert found.share > 0.7
    assert found.predicted == pytest.approx(found.true, rel=0.15)
    assert found.coverage == nominal(found.intervals)
