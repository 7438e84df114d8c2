"""Each planner refuses what it cannot use, in words that any front end can show."""

from dataclasses import fields
from inspect import signature

import pytest

import fieldwave
from fieldwave.design.phrases import in_plain_words
from fieldwave.planning.contextual import plan_contextual
from fieldwave.planning.request import PlanRequest
from fieldwave.planning.rollout import plan_rollout
from fieldwave.planning.shared_rules import plan_shared
from tests.support.simulations.studies import design

RATES = [0.2, 0.2]
KINDS = {plan_shared: "thompson", plan_contextual: "linear_thompson", plan_rollout: "rollout"}


def test_a_request_has_the_options_and_defaults_of_plan():
    options = {name: each.default for name, each in signature(fieldwave.plan).parameters.items() if name != "folder"}
    assert {each.name: each.default for each in fields(PlanRequest)} == options


@pytest.mark.parametrize(
    ("planner", "options", "message"),
    [
        (plan_shared, {}, "either --truth, with one mean for each arm, or --pilot FILE"),
        (plan_shared, {"truth": RATES, "icc": 0.1}, "--icc needs --cluster-size"),
        (plan_shared, {"truth": RATES, "effect": 0}, "--effect has no use"),
        (plan_shared, {"truth": RATES, "cluster_size": 0}, "goes with a design that has clusters"),
        (plan_contextual, {"pilot": "pilot.csv", "effect": 1}, "--effect has no use"),
        (plan_contextual, {"pilot": "pilot.csv", "icc": 0.1}, "--icc has no use"),
        (plan_contextual, {"pilot": "pilot.csv", "sd": 0}, "--sd has no use"),
        (plan_rollout, {"pilot": "pilot.csv", "effect": 1, "icc": 0.1}, "--icc has no use"),
        (
            plan_rollout,
            {"pilot": "pilot.csv", "missing": [0.0], "strata_shifts": [], "icc": 0},
            "planned with --effect",
        ),
        (plan_contextual, {}, "give --pilot, and no other truth"),
        (plan_contextual, {"pilot": "pilot.csv", "aim": "best"}, "give --pilot, and no other truth"),
        (plan_rollout, {"pilot": "pilot.csv", "effect": 1, "drift": 0.1}, "give --pilot, and no other truth"),
        (plan_rollout, {"pilot": "pilot.csv"}, "planned with --effect"),
        (plan_rollout, {"pilot": "pilot.csv", "effect": 1, "compare": ["thompson"]}, "without --compare"),
    ],
)
def test_a_planner_refuses_options_and_only_the_command_line_calls_them_flags(planner, options, message):
    with pytest.raises(fieldwave.InputError, match=message) as refusal:
        planner(design(2, 4, 60, KINDS[planner]), PlanRequest(**options))
    assert "--" not in refusal.value.cause + refusal.value.remedy


def test_a_warning_that_names_an_option_can_be_worded_without_its_flag():
    (warning,) = plan_shared(design(2, 4, 60), PlanRequest(truth=RATES, replicates=50)).warnings
    assert warning == "To search a wider range of sizes, give --power 0.8."
    assert warning.worded(in_plain_words) == "To search a wider range of sizes, give power 0.8."
