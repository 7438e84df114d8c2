import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldwave.methods import rules
from fieldwave.methods.cells import Cells
from fieldwave.methods.engine import Engine, with_floor
from fieldwave.methods.posterior import beta_prob_best
from tests.support.simulations.studies import design

SHARED = [kind for kind in rules.kinds() if hasattr(rules.load(kind), "probabilities")]


def seen(successes, n):
    n, rate = np.broadcast_to(np.asarray(n, float), np.shape(successes)), np.divide(successes, np.maximum(n, 1))
    return Cells(*(np.atleast_2d(each) for each in (n, rate, n * rate * (1 - rate))))


def after(engine, *waves):
    past = engine.beliefs.nothing(*waves[0].n.shape[:-1])
    for wave in waves:
        past = engine.beliefs.remember(past, wave)
    return past


def shares(first, kind, wave=2, **rule):
    engine = Engine(design(first.n.shape[-1], 10, 1000, kind, **{"floor": 1e-9, "beliefs": "pooled"} | rule))
    return np.squeeze(engine.weights(after(engine, first), wave, np.full(len(first.n), 1000)) / 1e9)


@pytest.mark.parametrize("kind", SHARED)
@pytest.mark.parametrize("outcome", ["binary", "continuous"])
@given(data=st.data(), beliefs=st.sampled_from(["wave_effects", "pooled"]))
def test_every_rule_keeps_the_contract(kind, outcome, data, beliefs):
    n = np.array(data.draw(st.lists(st.sampled_from([0, 1, 7, 500, 10**6]), min_size=2, max_size=7)))
    past = seen([data.draw(st.integers(0, int(each))) for each in n], n)
    engine = Engine(design(len(n), 10, 1000, kind, outcome=outcome, floor=0.02, beliefs=beliefs))
    weights = engine.weights(after(engine, past), 7, np.array([1000]))
    assert weights.sum() == 10**9
    assert weights.min() >= 0.02e9
    replicated = engine.weights(
        after(engine, Cells(*(np.stack([each] * 2) for each in vars(past).values()))), 7, np.full((2, 1), 1000)
    )
    assert np.abs(replicated - weights).max() < 1000
    order = [0, *range(len(n) - 1, 0, -1)]  # the control keeps its place
    assert np.abs(engine.weights(after(engine, past[:, order]), 7, np.array([1000])) - weights[:, order]).max() < 1000
    assert np.ptp(engine.weights(after(engine, past), 1, np.array([1000]))) < 10


def test_the_floor_lifts_every_arm_and_keeps_the_order():
    floored = with_floor(np.array([0.9, 0.051, 0.049, 0, 0, 0]), np.asarray(0.05))
    assert floored.min() >= 0.05
    assert floored.sum() == pytest.approx(1)
    assert (np.diff(floored) <= 0).all()


def test_rules_follow_their_formulas():
    past = seen([20, 30, 26, 24], 100)
    best = beta_prob_best(1 + past.n * past.mean, 1 + past.n * (1 - past.mean))[0]
    treatments = beta_prob_best(np.array([31.0, 27, 25]), np.array([71.0, 75, 77]))
    augmented = np.append((treatments * (1 - treatments)).max(), treatments * (1 - treatments))
    expected = {"thompson": best, "exploration": best * (1 - best), "control_augmented": augmented}
    for kind, weights in expected.items():
        assert shares(past, kind) == pytest.approx(weights / weights.sum(), abs=1e-7)
    assert shares(past, "thompson", temper=0.5) == pytest.approx(best**0.5 / (best**0.5).sum(), abs=1e-7)
    assert shares(past, "epsilon_greedy", epsilon=0.4, decay=1) == pytest.approx([0.05, 0.85, 0.05, 0.05])
    assert shares(past, "epsilon_first", wave=5) == pytest.approx([0.25] * 4)
    assert shares(past, "epsilon_first", wave=6) == pytest.approx([0, 1, 0, 0], abs=1e-8)
    assert shares(past, "elimination", threshold=0.1, floor=0.01) == pytest.approx([0.01, 0.33, 0.33, 0.33])
    assert shares(past, "uniform", wave=1, shares=dict(zip("0123", [2, 1, 1, 1], strict=True))) == pytest.approx(
        [0.4, 0.2, 0.2, 0.2]
    )
    assert shares(past, "thompson", control_share=0.3) == pytest.approx([0.3, *0.7 * treatments], abs=1e-7)
    assert shares(past, "thompson", floor=0.2, floor_decay=0.5, wave=4).min() == pytest.approx(0.1)


def test_a_certain_leader_and_a_single_treatment_have_stated_shares():
    assert shares(seen([10, 9000, 10], 10_000), "exploration") == pytest.approx([0.25, 0.5, 0.25], abs=1e-4)
    assert shares(seen([10, 90], 100), "control_augmented") == pytest.approx([0.5, 0.5])


def test_priors_and_costs_move_the_shares():
    tied = seen([30, 30], 100)
    primed = shares(tied, "thompson", prior={"1": {"mean": 0.6, "n": 50}})
    assert primed == pytest.approx(beta_prob_best(np.array([31.0, 61]), np.array([71.0, 91])), abs=1e-7)
    assert shares(tied, "thompson", costs={"1": 0.1})[1] < 0.1


@pytest.mark.parametrize(("discount", "low", "high"), [(1, 0.999, 1), (0.01, 0.5, 0.6)])
def test_a_tied_wave_does_not_erase_an_earlier_lead_unless_discounted(discount, low, high):
    engine = Engine(design(2, 3, 200, floor=1e-9, discount=discount))
    past = after(engine, seen([90, 10], 100), seen([50, 50], 100))
    assert low < engine.weights(past, 3, np.array([200]))[0, 0] / 1e9 <= high


@pytest.mark.parametrize("beliefs", ["wave_effects", "pooled"])
def test_strata_follow_their_own_data_and_a_small_one_borrows(beliefs):
    past = seen([[100, 200], [200, 150], [1, 1]], [[1000, 1000], [500, 500], [4, 4]])
    own = shares(past, "thompson", by_stratum=True, beliefs=beliefs, top={"roster": {"strata": ["s"]}})
    assert own[0, 1] > 0.95
    assert own[1, 0] > 0.95
    assert 0.55 < own[2, 1] < 0.9


@pytest.mark.parametrize(
    "prior", [{"1": {"mean": 0.6, "n": 50}}, {"0": {"mean": 0.1, "n": 50}, "1": {"mean": 0.4, "n": 50}}]
)
def test_priors_and_costs_move_the_shares_under_wave_effects_too(prior):
    tied = seen([30, 30], 100)
    assert shares(tied, "thompson", beliefs="wave_effects", prior=prior)[1] > 0.9
    assert shares(tied, "thompson", beliefs="wave_effects", costs={"1": 0.1})[1] < 0.1
