"""What the policy that the rule `targeted` deployed has gained over its rivals, wave by wave."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.inference.tally import THIN
from fieldwave.methods.policies.evidence import Evidence, Measured, measure, stakes
from fieldwave.methods.policies.response import Response
from fieldwave.methods.policies.schedule import SlotMeans, best_schedule

ROUNDING = 1e-5  # shares that differ by less are the same


class Rival(Enum):
    SCHEDULE = "best untargeted schedule"
    CONTROL = "control for everyone"
    RANDOM = "random slots"


@dataclass(frozen=True)
class Calls:
    """One wave. Each unit has a profile, which is its row of the logged propensities `vectors` (profile, slot)."""

    vectors: Floats
    profile: Ints
    slot: Ints
    outcome: Floats  # NaN if missing. What covariates explain may have been taken out
    floor: float
    capacity: Capacity
    targeted: bool  # False while the rule had nothing to learn from

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.outcome)

    @cached_property
    def available(self) -> Bools:
        return self.vectors > 0

    @cached_property
    def kinds(self) -> tuple[Bools, Ints]:
        """The distinct sets of open slots (kind, slot), and each profile's kind."""
        distinct, kind = np.unique(self.available, axis=0, return_inverse=True)
        return distinct, kind.ravel()

    @cached_property
    def propensity(self) -> Floats:
        return self.vectors[self.profile, self.slot]

    @cached_property
    def random(self) -> Floats:
        return ratio(self.available, self.available.sum(1, keepdims=True))

    @cached_property
    def policy(self) -> Floats:
        """(profile, slot). The propensities are the policy mixed with `floor` on each open slot, so they reveal it."""
        above_floor = np.maximum(self.vectors - self.floor, 0)
        return ratio(above_floor, above_floor.sum(1, keepdims=True), self.random)

    @property
    def followed(self) -> Bools:
        """Which units got a slot that the policy favours for them."""
        return np.asarray((self.policy > self.random + ROUNDING)[self.profile, self.slot])


class Compared(NamedTuple):
    """One wave's policy against one rival."""

    shares: Floats  # the rival's (profile, slot); all 0 for a profile that cannot follow it
    evidence: Evidence | None  # None if the wave's outcomes do not allow the comparison


def compare(waves: list[Calls], control: int | None, sign: int, half_life: float) -> dict[int, dict[Rival, Compared]]:
    """Each targeted wave, by its position, against each rival. `sign` is −1 if lower outcomes are better."""
    slots = waves[0].vectors.shape[1]
    position = np.repeat(np.arange(len(waves)), [len(calls.slot) for calls in waves])
    slot = np.concatenate([calls.slot for calls in waves])
    observed = np.concatenate([calls.observed for calls in waves])
    silent = Response.of(position, slot, observed, slots).silent
    # Those whom a slot suits may respond more often than those who explore it.
    cells = [2 * calls.slot + calls.followed for calls in waves]
    response = Response.of(position, np.concatenate(cells), observed, 2 * slots).weights

    earlier = SlotMeans(slots, half_life)
    compared = {}
    for place, calls in enumerate(waves):
        if calls.targeted:
            weight = response[place, cells[place]]
            compared[place] = {
                rival: Compared(shares, _evidence(calls, place, shares, weight, silent[place]))
                for rival, shares in _rivals(calls, sign * earlier.estimate(), control).items()
            }
        if calls.observed.any():
            rows = calls.observed
            _, kind = calls.kinds
            earlier.add(kind[calls.profile[rows]], calls.slot[rows], calls.outcome[rows], calls.propensity[rows])
    return compared


def gain(parts: list[Compared], *, binary: bool) -> Measured:
    """The mean gain of the units with outcomes, in one wave or in several."""
    known = [part.evidence for part in parts if part.evidence is not None]
    if not known:
        return Measured.nothing()
    evidence = Evidence.joined(known)
    return measure(evidence, np.ones(len(evidence.score)), binary=binary, bounds=(-1, 1))


def _rivals(calls: Calls, merit: Floats, control: int | None) -> dict[Rival, Floats]:
    available, kind = calls.kinds
    sizes = np.bincount(kind[calls.profile], minlength=len(available))
    rivals = {Rival.SCHEDULE: best_schedule(merit, available, sizes, calls.capacity, calls.floor)[kind]}
    if control is not None:
        rivals[Rival.CONTROL] = calls.available * np.eye(len(merit))[control]
    return rivals | {Rival.RANDOM: calls.random}


def _evidence(calls: Calls, place: int, rival: Floats, response: Floats, silent: Bools) -> Evidence | None:
    """Inverse propensity scores for the policy less the rival, among the units that can follow both."""
    comparable = np.asarray(rival.any(1))
    contrast = (calls.policy - rival) * comparable[:, None]
    contrast[np.abs(contrast) < ROUNDING] = 0
    rows = calls.observed & comparable[calls.profile]
    if rows.sum() < 2 or contrast[:, silent].any():
        return None
    profile, outcome = calls.profile[rows], calls.outcome[rows]
    pulls = ratio(contrast, calls.vectors)
    pull = pulls[profile, calls.slot[rows]]
    level = _level_of_others(outcome, pull**2, float(np.square(pulls).max()))
    return Evidence(
        score=pull * (outcome - level),
        pull=pull,
        stake=stakes(contrast)[profile],
        response=response[rows],
        outcome=outcome,
        wave=np.full(len(outcome), place),
    )


def _level_of_others(outcome: Floats, weight: Floats, heaviest: float) -> Floats:
    """For each row, the other rows' weighted mean outcome, drawn toward their plain mean if few weigh much.

    Scores vary least around the level of the rows with the largest pulls. A row's own outcome would bias its score.
    """
    plain = (outcome.sum() - outcome) / (len(outcome) - 1)
    steadying = THIN * heaviest
    total = weight @ outcome - weight * outcome + steadying * plain
    return ratio(total, weight.sum() - weight + steadying)
