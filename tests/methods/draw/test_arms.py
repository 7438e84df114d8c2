import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldwave.design.errors import InputError
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.arms import draw_arms, fixed_counts, sample_members
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import digest, earlier_key, wave_key
from fieldwave.methods.draw.weights import TOTAL, to_weights
from fieldwave.methods.engine import Engine
from tests.support.simulations.studies import design

KEYS = [digest(str(number)) for number in range(4000)]


def frequencies(profile, weights, **options):
    drawn = np.array([draw_arms(key, np.arange(len(profile)) * 3, profile, weights, **options) for key in KEYS])
    return drawn, (drawn[..., None] == np.arange(weights.shape[1])).mean(0)


def within_chance(observed, expected):
    """Four and a half binomial errors: over a few hundred comparisons, a false alarm in one run of 500."""
    return (np.abs(observed - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / len(KEYS)) + 1e-9).all()


@pytest.mark.parametrize("fixed", [True, False])
def test_with_ten_units_each_ones_frequency_is_its_logged_propensity(fixed):
    weights = to_weights(np.array([[0.05, 0.62, 0.33]]))
    _, observed = frequencies(np.zeros(10, int), weights, fixed=fixed)
    assert within_chance(observed, weights / TOTAL)
    assert not within_chance(observed, np.array([0.1, 0.6, 0.3]))  # what largest-remainder rounding would give


def test_many_strata_of_three_keep_their_propensities():
    weights = to_weights(np.array([[0.5, 0.5], [0.2, 0.8]] * 10))
    profile = np.arange(60) % 20
    assert within_chance(frequencies(profile, weights)[1], weights[profile] / TOTAL)


def test_an_arm_with_no_probability_gets_nobody():
    drawn, _ = frequencies(np.zeros(100, int), to_weights(np.array([[1 / 3, 1 / 3, 1 / 3, 0]])))
    assert drawn.max() == 2


def test_members_are_a_simple_random_sample():
    pool = np.arange(0, 60, 2)
    picks = np.bincount(np.concatenate([sample_members(key, pool, 10) for key in KEYS]))
    assert within_chance(picks[pool] / len(KEYS), np.array(1 / 3))
    assert picks.sum() == 10 * len(KEYS)


@given(
    st.lists(st.floats(0, 1), min_size=2, max_size=40).filter(lambda p: sum(p) > 0.01),
    st.integers(1, 50_000_000),
    st.integers(0, TOTAL - 1),
)
def test_counts_are_within_one_of_their_expectation(raw, size, offset):
    weights = to_weights(np.array(raw) / sum(raw))
    counts = fixed_counts(weights, size, np.array(offset))
    assert counts.sum() == size
    assert (np.abs(counts * TOTAL - size * weights) < TOTAL).all()


def test_keys_chain_backwards_to_the_commitment():
    secret = b"s" * 32
    assert earlier_key(wave_key(secret, 17), 17) == wave_key(secret, 0)
    assert digest("ab", "c") != digest("a", "bc")


LIMITED = design(4, 2, 24, "uniform", top={"capacity": {"0": 3, "1": 6, "slot": {"arms": ["1", "3"], "limit": 9}}})


def test_under_capacity_frequencies_match_the_log_and_no_list_overflows():
    random, capacity = np.random.default_rng(1), Capacity.of(LIMITED)
    sizes, usable = np.array([1] * 9 + [5, 10]), random.random((11, 4)) < 0.8
    usable[:, 2] = True
    wanted = random.dirichlet(np.ones(4), 11) * usable * [3, 3, 0.3, 3]
    floors = 0.02 * usable
    weights = to_weights(
        capacity.fit(floors + (1 - floors.sum(1, keepdims=True)) * wanted / wanted.sum(1, keepdims=True), floors, sizes)
    )
    profile = np.repeat(np.arange(11), sizes)
    drawn, observed = frequencies(profile, weights, capacity=capacity)
    counts = (drawn[..., None] == np.arange(4)).sum(1)
    assert capacity.excess(counts).max() == 0  # the limits bind, and hold
    assert within_chance(observed, weights[profile] / TOTAL)
    assert ((weights > 0) == usable).all()


@given(st.data())
def test_capacity_is_never_exceeded_even_when_every_place_is_needed(data):
    limits = data.draw(st.lists(st.integers(2, 40), min_size=3, max_size=6))
    size = sum(limits) - data.draw(st.sampled_from([0, 0, 1, 3]))
    capacity = {str(arm): limit for arm, limit in enumerate(limits)}
    if data.draw(st.booleans()):
        capacity = {"pair": {"arms": ["0", "2"], "limit": capacity.pop("0") + capacity.pop("2")}} | capacity
    engine = Engine(design(len(limits), 2, size, floor=0.001, top={"capacity": capacity}))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    profile, rate = random.integers(0, 3, size), random.random((3, len(limits)))
    past = engine.beliefs.remember(engine.beliefs.nothing(3), Cells(rate * 0 + 30, rate, rate))
    weights = engine.weights(past, 2, np.bincount(profile, minlength=3))
    for key in KEYS[:5]:
        arms = draw_arms(key, np.arange(size), profile, weights, capacity=engine.capacity)
        assert engine.capacity.excess(np.bincount(arms, minlength=len(limits))).max() <= 0


def test_units_that_can_only_have_a_full_arm_are_refused_with_the_shortfall():
    available = np.array([[True, False, False, False], [True] * 4])
    engine = Engine(LIMITED)
    with pytest.raises(InputError, match="about 5 more places than the limit on 0"):
        engine.weights(engine.beliefs.nothing(2), 1, np.array([8, 16]), available)
