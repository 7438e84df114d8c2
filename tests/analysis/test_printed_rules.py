"""What is printed is what predicts: a reader who follows a rule by hand gives each row the same arm."""

import re

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.methods.covariates import UNKNOWN, Covariate
from fieldwave.methods.policies.learn import in_words
from tests.support.logs import analyze


@pytest.mark.parametrize(
    "values",
    [20260301 + np.arange(28), 1 + np.arange(28) / 3e7, np.arange(28, dtype=np.float32) / 7, np.arange(28) * 1e-9 / 3],
)
def test_a_trees_printed_threshold_divides_the_rows_as_the_tree_does(values):
    late = (np.arange(28) >= 14) * 1
    frame = pd.DataFrame({"joined": values})
    tree = fieldwave.policy_tree(frame, np.eye(2)[late], depth=1)
    printed = float(re.match(r"if joined <= (\S+):\n  column 0", repr(tree))[1])
    assert list(values.astype(float) > printed) == list(tree.predict(frame)) == list(late)


SCHOOLING = pd.CategoricalDtype(["none", "primary", "secondary"], ordered=True)


@pytest.mark.parametrize(
    ("values", "arms", "condition"),
    [
        ([None, 20, 30], [0, 1, 1], "x is missing"),
        ([None, 20, 30], [0, 0, 1], "x <= 20 or x is missing"),
        (pd.Series(["none", "primary", "secondary"], dtype=SCHOOLING), [0, 0, 1], "x <= 'primary'"),
        (pd.Series([None, "none", "primary"], dtype=SCHOOLING), [0, 1, 1], "x is missing"),
        (["east", "north", "south"], [1, 0, 1], "x == 'north'"),
    ],
)
def test_a_tree_names_categories_and_says_where_missing_values_go(values, arms, condition):
    tree = fieldwave.policy_tree(pd.DataFrame({"x": values}), np.eye(2)[arms], depth=1)
    assert repr(tree) == f"if {condition}:\n  column 0\nelse:\n  column 1"


@pytest.mark.slow
def test_a_reports_rules_figure_and_subgroups_give_their_thresholds_in_full():
    random = np.random.default_rng(0)
    name = "day_on_which_the_household_joined"
    joined = 20260301 + np.arange(2800) % 28
    arm = random.choice(["a", "b"], 2800)
    outcome = ((arm == "b") == (joined > 20260314)) + 0.1 * random.normal(size=2800)
    frame = pd.DataFrame({"wave": np.arange(2800) // 700, name: joined, "arm": arm, "p": 0.5, "y": outcome})
    result = analyze(frame, propensity="p", covariates=[name], subgroups=[name], targeting=True)
    assert result.policy["rules"] == [f"If {name} is at most 20260314 or unknown: a", f"If {name} is above 20260314: b"]
    assert set(result.subgroups["subgroup"]) == {f"{name} ≤ 20260314", f"{name} > 20260314"}
    figure = next(svg for svg in result.to_html().split("<svg")[1:] if "Everyone" in svg).split("</svg>")[0]
    assert len(re.findall(r"20260314[ <]", figure)) == 2
    assert "…" not in figure


def test_a_rule_holds_for_categories_that_are_too_rare_to_name():
    town = Covariate.categorical("town", {"north": 50, "south": 50, "west": 50, "hamlet": 2})
    assert in_words(town, {UNKNOWN, 1}) == "town is not north and not west"
    assert in_words(town, {0}) == "town is north"


def test_the_value_shown_for_a_bin_lies_in_that_bin():
    days = 20260301.0 + np.arange(28)
    covariate = Covariate.numeric("joined", days)
    codes = covariate.code(days)
    assert list(covariate.code(covariate.shown(codes))) == list(codes)
