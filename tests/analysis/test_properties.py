"""What holds for any log, however small or odd."""

import re
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fieldwave import InputError
from tests.support.logs import analyze

pytestmark = pytest.mark.slow

OUTCOMES = {
    "binary": lambda random, mean: 1.0 * (random.random(len(mean)) < mean),
    "rare": lambda random, mean: 1.0 * (random.random(len(mean)) < mean / 20),
    "count": lambda random, mean: 1.0 * random.poisson(3 * mean),
    "normal": lambda random, mean: 50 + 3 * mean + random.standard_normal(len(mean)),
    "gifts": lambda random, mean: (random.random(len(mean)) < mean / 3) * random.lognormal(3, 1, len(mean)),
    "constant in each arm": lambda random, mean: 0.1 * np.round(10 * mean),
}
NUMBERS = ["estimate", "se", "p", "p_adjusted", "ci_low", "ci_high"]
SEEDS = range(150)


def drawn(seed):
    """A log with arms a, b and so on, and the options to analyse it with."""
    random = np.random.default_rng(seed)

    def one_of(options):
        return options[random.integers(len(options))]

    arms = one_of([2, 3, 4])
    sizes = random.choice([1, 2, 3, 6, 15, 40, 150][: one_of([2, 4, 5, 7, 7, 7])], random.integers(1, 8))
    wave = np.repeat(np.arange(len(sizes)), sizes)
    group = random.integers(2, size=len(wave))
    chances = random.dirichlet(np.full(arms, 4), (len(sizes), 2))
    design = one_of(["no propensities", "by wave", "by stratum", "by unit", "own only"])
    chances = chances[wave, group * (design not in ("no propensities", "by wave"))]
    arm = (random.random(len(wave))[:, None] > chances.cumsum(1)[:, :-1]).sum(1)
    outcome = OUTCOMES[one_of(list(OUTCOMES))](random, random.random(arms)[arm])
    outcome[random.random(len(wave)) < one_of([0, 0, 0.3])] = np.nan
    frame = pd.DataFrame({"wave": 2 * wave + 2, "arm": np.array(list("abcd"))[arm], "y": outcome, "group": group})
    frame = frame.assign(p=chances[np.arange(len(arm)), arm], x=random.standard_normal(len(arm)))
    frame = frame.assign(person=random.integers(len(arm), size=len(arm)))
    frame = frame.assign(**{f"p_{name}": chances[:, index] for index, name in enumerate("abcd"[:arms])})
    options = {
        "reference": "a",
        "propensity": {"no propensities": None, "own only": "p"}.get(design, "p_*"),
        "strata": ["group"] if design == "by stratum" else [],
        "covariates": one_of([[], [], ["x"]]),
        "unit": one_of([None, None, None, "person"]),
        "margin": one_of([0, 0, 0.1, -0.1]),
        "level": one_of([0.95, 0.6]),
        "stopped_early": one_of([False, False, False, True]),
    }
    return frame, options | {"test_leader": not options["stopped_early"] and one_of([False, True])}


def result_of(frame, options):
    """Any numerical warning is an error."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return analyze(frame, **options)


@cache
def examples():
    """The logs that are not refused, each with its options and its result."""
    found = []
    for seed in SEEDS:
        frame, options = drawn(seed)
        with suppress(InputError):
            found.append((frame, options, result_of(frame, options)))
    assert {result.verdict for *_, result in found} == {"better", "worse", "unclear"}
    assert {result.method for *_, result in found} == {"bols", "aw_aipw", "hajek", None}
    return found


def for_every_log(check):
    def test():
        for example in examples():
            check(*example)

    test.check = check
    return test


def assert_same(one, other, names=None):
    """`names` gives the other's name for each of the first result's arms."""
    names = names or {}
    tables = [each.contrasts.set_index(["method", "arm"]) for each in (one, other)]
    renamed = tables[0].rename(index=names, level="arm").sort_index()
    pd.testing.assert_frame_equal(renamed[NUMBERS], tables[1].sort_index()[NUMBERS], rtol=1e-5, atol=1e-7)
    assert one.verdict == other.verdict
    if one.winner and not _tied(one):
        (arm, *figures), (other_arm, *other_figures) = one.winner.values(), other.winner.values()
        assert other_arm == names.get(arm, arm)
        assert other_figures == pytest.approx(figures, rel=1e-4, abs=1e-6, nan_ok=True)


def _tied(result):
    """Arms with the very same standing can only be told apart by their order."""
    own = result.contrasts[result.contrasts["method"] == result.method]
    return own["estimate"].dropna().round(9).duplicated().any()


@for_every_log
def test_an_interval_holds_its_estimate_and_has_a_width(frame, options, result):
    rows = pd.concat([result.contrasts, result.values, pd.DataFrame([result.winner or {}])]).dropna(subset="ci_low")
    assert (rows["ci_low"] <= rows["estimate"]).all()
    assert (rows["estimate"] <= rows["ci_high"]).all()
    assert (rows["ci_high"] - rows["ci_low"] > 1e-9).all()
    if result.winner and np.isfinite(result.winner["ci_low"]):
        assert result.winner["ci_low"] <= result.winner["measured"] <= result.winner["ci_high"]
    if result.about.binary:
        assert result.values[["estimate", "ci_low", "ci_high"]].stack().dropna().between(0, 1).all()
        assert rows[["ci_low", "ci_high"]].stack().between(-1, 1).all()


@for_every_log
def test_the_verdict_agrees_with_the_table_the_interval_and_the_words(frame, options, result):
    table = result.contrasts[result.contrasts["method"] == result.method].set_index("arm")
    shown_better = (table["p_adjusted"] < 1 - result.level) & (table["estimate"] > result.margin)
    assert (result.verdict == "better") == shown_better.any()
    assert ((table["verdict"] == "better") == shown_better).all()
    if result.winner:
        assert result.verdict == table["verdict"][result.winner["arm"]]
        assert (result.verdict == "better") == (result.winner["ci_low"] > result.margin)
        assert (result.verdict == "worse") == (result.winner["ci_high"] < min(result.margin, 0))
        assert result.winner["mean"] - result.winner["reference_mean"] == pytest.approx(result.winner["measured"])
    assert (result.verdict == "worse") == ("is worse" in result.summary[0])
    assert (result.verdict == "better") == bool(
        re.search("(show|suggest) that [^.]*(is better|or better)", result.summary[0])
    )


@for_every_log
def test_no_nan_or_dash_reaches_a_sentence(frame, options, result):
    assert not re.search(r"\b(nan|inf|None)\b|–|\d{10}", " ".join(result.summary + result.warnings))


@for_every_log
def test_lower_is_better_mirrors_higher(frame, options, result):
    mirrored = frame.assign(y=1 - frame["y"])
    other = result_of(mirrored, options | {"better": "lower", "margin": -options["margin"]})
    assert other.verdict == result.verdict
    if result.winner and not _tied(result):
        assert other.winner["arm"] == result.winner["arm"]
        turned = [-other.winner[name] for name in ("estimate", "ci_high", "ci_low")]
        expected = [result.winner[name] for name in ("estimate", "ci_low", "ci_high")]
        assert turned == pytest.approx(expected, rel=1e-4, abs=1e-6, nan_ok=True)
        assert other.winner["prob_best"] == pytest.approx(result.winner["prob_best"], abs=1e-5, nan_ok=True)


@for_every_log
def test_the_order_of_rows_and_the_names_of_arms_change_nothing(frame, options, result):
    names = {"a": "zero", "b": "pay less now", "c": "Control", "d": "better"}
    other = frame.sample(frac=1, random_state=0).replace({"arm": names})
    other = other.rename(columns={f"p_{arm}": f"p_{name}" for arm, name in names.items()})
    assert_same(result, result_of(other, options | {"reference": "zero"}), names)


@for_every_log
def test_a_blank_wave_changes_nothing(frame, options, result):
    last = frame[frame["wave"] == frame["wave"].max()]
    blank = pd.concat([last] * 5).assign(wave=[1, 3, 99][len(frame) % 3], y=np.nan, x=lambda rows: rows["x"] + 3)
    one, other = result, result_of(pd.concat([frame, blank]), options)
    assert_same(one, other)
    pd.testing.assert_frame_equal(one.arms, other.arms)
    pd.testing.assert_frame_equal(one.values, other.values, rtol=1e-5, atol=1e-7)
    assert one.summary == other.summary
