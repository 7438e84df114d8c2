"""Give each unit the slot that suits it, within capacity (after Athey, Cole, Nath and Zhu 2023).

A unit follows the targeted policy with probability 1 − explore, and otherwise gets one of its slots at random. The
exploration is the engine's floor, so the logged propensity is the marginal of both levels.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.covariates import Codes, Covariate
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.policies.cohorts import Cohort, History, Notes, Occasion, Shares
from fieldwave.methods.policies.forecast import forecast
from fieldwave.methods.policies.transport import assign_slots

VERSION = 1


class Parameters(Settings):
    explore: float = Field(0.2, ge=0.01, le=0.95)
    half_life: float = Field(8, gt=0)
    group_weights: dict[str, dict[str, Annotated[float, Field(ge=0.01, le=100)]]] = Field(default_factory=dict)


def default_floor(arms: int, earlier_units: int, parameters: Parameters) -> float:
    return parameters.explore / arms


def conflicts(design: Design, parameters: Parameters) -> list[tuple[object, str]]:
    return [
        (
            not design.roster.covariates and not design.roster.repeat,
            "needs roster.covariates or roster.repeat to predict from",
        ),
        (
            set(parameters.group_weights) - set(design.roster.covariates),
            "needs the columns of group_weights among roster.covariates",
        ),
        (design.rule.floor is not None or design.rule.floor_decay, "takes `explore` in place of a floor"),
        (design.analysis.targeting, "reports its own gain; remove analysis.targeting"),
    ]


def priorities(codebook: list[Covariate], codes: Codes, groups: dict[str, dict[str, float]]) -> Floats:
    """Each unit's weight: the product of its groups' weights."""
    weight = np.ones(len(codes))
    for covariate, code in zip(codebook, codes.T, strict=True):
        for level, factor in groups.get(covariate.name, {}).items():
            if level not in covariate.levels:
                raise InputError(
                    f"rule.group_weights: '{level}' is not a level of '{covariate.name}' that five or more units have."
                )
            weight[code == covariate.levels.index(level)] *= factor
    return weight


def best_slots(values: Floats, cohort: Cohort, capacity: Capacity, floor: float) -> Shares:
    """The targeted policy, in the room that exploration leaves. `values` is overwritten."""
    sizes = np.bincount(cohort.stratum, minlength=len(cohort.available))
    slots = values.shape[1]
    following = 1 - floor * cohort.available.sum(1)[sizes > 0]
    room = capacity.less(floor * sizes @ cohort.available).scaled((1 - 1e-9) / following.max())
    values[~cohort.available[cohort.stratum]] = -np.inf
    slot = assign_slots(values, room)
    # The few units that whole places cannot hold share the fractions that are left.
    left = np.clip(-room.excess(np.bincount(slot[slot >= 0], minlength=slots).astype(float)), 1e-9, len(slot))
    return Shares(slot % (slots + 1), np.vstack([np.eye(slots), left / left.sum()]))


def gains(expected: Floats, found: Shares, cohort: Cohort) -> Floats:
    """Each unit's predicted gain from the policy, over a slot of its own drawn uniformly."""
    usable = cohort.available[cohort.stratum]
    placed = found.profile < expected.shape[1]
    uniform = ratio(np.einsum("ik,ik->i", expected, usable), usable.sum(1))
    return np.where(placed, expected[np.arange(len(placed)), found.profile * placed] - uniform, 0)


def contextual(history: History, cohort: Cohort, occasion: Occasion, parameters: Parameters) -> Shares:
    expected = forecast(history, cohort, occasion.design, parameters.half_life)
    weight = priorities(history.codebook, cohort.codes, parameters.group_weights)
    found = best_slots(expected * weight[:, None], cohort, Capacity.of(occasion.design), occasion.floor)
    return found._replace(notes=Notes(predicted_gain=float(gains(expected, found, cohort).mean())))
