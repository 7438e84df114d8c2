"""What the learning rules share: a last phase that tests the learned policy on fresh units."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats
from fieldwave.methods.covariates import Codes, features
from fieldwave.methods.policies.cohorts import Cohort, History, Notes, Occasion, Shares
from fieldwave.methods.policies.learn import MIN_LEAF, Policy, learn_policy
from fieldwave.methods.policies.model import doubly_robust


class Learning(Settings):
    evaluation: int = Field(0, ge=0)
    min_leaf: int = Field(MIN_LEAF, ge=1)


def conflicts(design: Design, parameters: Learning) -> list[tuple[object, str]]:
    evaluated = parameters.evaluation
    return [
        (not design.roster.covariates, "needs roster.covariates to learn from"),
        (design.roster.unavailable, "cannot be combined with roster.unavailable; `targeted` can"),
        (
            evaluated and evaluated + max(design.rule.burn_in, 1) > design.waves.count,
            "needs waves to learn in before the evaluation",
        ),
        (evaluated and design.capacity, "cannot evaluate a policy under capacity"),
        (
            evaluated and design.schedule and design.schedule.when_overdue == "reuse",
            "cannot reuse probabilities in an evaluation",
        ),
    ]


def learning_scores(history: History, arms: int) -> tuple[History, Floats]:
    """The rows whose outcomes are known, and their scores."""
    known = history.where(~np.isnan(history.outcome))
    x = features(known.codebook, known.codes)
    return known, doubly_robust(x, known.wave, known.arm, known.outcome, known.propensity, arms)


def final_policy(history: History, design: Design, min_leaf: int = MIN_LEAF) -> Policy:
    known, scores = learning_scores(history, len(design.arms))
    return learn_policy(known.codebook, known.codes, scores, known.wave, np.array(design.active_indices), min_leaf)


def learn_or_evaluate(
    history: History, cohort: Cohort, occasion: Occasion, parameters: Learning, shares: Callable[[Codes], Floats]
) -> Shares:
    """`shares` gives the active arms' shares for some covariates. In the evaluation, a third each goes to the frozen
    policy's arm, the best single arm and the reference.
    """
    design = occasion.design
    if occasion.wave <= design.waves.count - parameters.evaluation:
        distinct, profile = np.unique(cohort.codes, axis=0, return_inverse=True)
        found = np.zeros((len(distinct), len(design.arms)))
        found[:, design.active_indices] = shares(distinct)
        return Shares(profile.ravel(), found)
    frozen = [notes.evaluation for notes in history.notes if notes.evaluation]
    policy = frozen[0] if frozen else final_policy(history, design, parameters.min_leaf)
    each = np.eye(len(design.arms))
    thirds = (each + each[policy.best_arm] + each[design.reference_index]) / 3
    return Shares(policy.assign(history.codebook, cohort.codes), thirds, Notes(evaluation=policy))
