"""What a contextual rule is shown, and what it gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.covariates import Codes, Covariate
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.policies.learn import Policy


@dataclass(frozen=True)
class Notes:
    """What a rule wants remembered with a wave."""

    evaluation: Policy | None = None  # the frozen policy that this wave tests
    predicted_gain: float | None = None  # of the targeted slots over random ones
    start_probabilities: list[float] | None = None  # of a rollout: the chance of starting in each wave


class History(NamedTuple):
    """Earlier assignments, one row each."""

    unit: Ints
    wave: Ints  # counted from 0
    arm: Ints
    outcome: Floats  # turned so that higher is better; NaN unless observed in a closed wave
    propensity: Floats
    codes: Codes
    codebook: list[Covariate]
    notes: list[Notes]  # what the rule noted in each wave

    @classmethod
    def empty(cls, codebook: list[Covariate]) -> "History":
        none = np.empty(0, np.int64)
        return cls(none, none, none, np.empty(0), np.empty(0), np.empty((0, len(codebook)), np.int8), codebook, [])

    def where(self, rows: Bools) -> "History":
        return self._replace(**{name: getattr(self, name)[rows] for name in self._fields[:6]})

    def then(self, cohort: "Cohort", arm: Ints, outcome: Floats, propensity: Floats, notes: Notes) -> "History":
        """With one more wave."""
        new = (cohort.unit, np.full(len(arm), len(self.notes)), arm, outcome, propensity, cohort.codes)
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), each]) for name, each in zip(self._fields, new, strict=False)
        }
        return self._replace(**columns, notes=[*self.notes, notes])


class Cohort(NamedTuple):
    """A wave's members."""

    unit: Ints
    codes: Codes
    stratum: Ints
    available: Bools  # (stratum, arm)


class Occasion(NamedTuple):
    design: Design
    wave: int  # counted from 1
    floor: float
    capacity: Capacity | None


class Shares(NamedTuple):
    """`shares[profile[i]]` are member i's, over all of the design's arms."""

    profile: Ints
    shares: Floats
    notes: Notes = Notes()


def cohort_of(codes: Codes, arms: int, unit: Ints | None = None) -> Cohort:
    """People who can be given any arm."""
    return Cohort(
        np.arange(len(codes)) if unit is None else unit, codes, np.zeros(len(codes), np.int64), np.ones((1, arms), bool)
    )
