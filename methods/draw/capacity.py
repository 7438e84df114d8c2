"""Limits on how many units an arm, or a set of arms, takes in one wave."""

from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints, ratio

UNLIMITED = 10**9
NEGLIGIBLE = 1e-4  # of a unit: an excess this small is rounding
LEAST_FACTOR = 1e-150  # a factor that falls this far belongs to a limit that cannot be kept


@dataclass(frozen=True)
class Capacity:
    """Each arm has a limit of its own and belongs to one group, which has a limit too.

    Group 0 holds the arms that share no limit. A load is a number of units for each arm, (..., arm).
    """

    arms: list[str]
    own: Floats  # (..., arm)
    group: Ints  # (arm,)
    shared: Floats  # (..., group)

    @classmethod
    def of(cls, design: Design) -> Self:
        own = np.full(len(design.arms), float(UNLIMITED))
        group = np.zeros(len(design.arms), int)
        shared = [UNLIMITED]
        for name, limit in design.capacity.items():
            if limit.arms:
                members = [design.arms.index(arm) for arm in limit.arms]
                group[members] = len(shared)
                shared.append(limit.limit)
            else:
                own[design.arms.index(name)] = limit.limit
        return cls(design.arms, own, group, np.array(shared, float))

    def by_group(self, load: Floats) -> Floats:
        """The load summed within each group."""
        membership = np.eye(self.shared.shape[-1])[self.group]
        return load @ membership

    def less(self, load: Floats) -> "Capacity":
        """The room that is left beside `load`."""
        return Capacity(self.arms, self.own - load, self.group, self.shared - self.by_group(load))

    def scaled(self, factor: float) -> "Capacity":
        return Capacity(self.arms, self.own * factor, self.group, self.shared * factor)

    def total(self, usable: Floats) -> Floats:
        """The most units that the usable arms (1 or 0) can take."""
        room_in_arms = self.by_group(self.own * usable)
        return np.asarray(np.minimum(room_in_arms, self.shared).sum(-1))

    def excess(self, load: Floats) -> Floats:
        """By how much each arm, or its group, is over its limit."""
        group_excess = self.by_group(load) - self.shared
        return np.maximum(load - self.own, group_excess[..., self.group])

    def refuse(self, load: Floats, what: str) -> None:
        """Raise an InputError if `load` is over a limit. `what` names the load in the message."""
        excess = self.excess(load).reshape(-1, len(self.arms)).max(0)
        if excess.max() > NEGLIGIBLE:
            names = ", ".join(compress(self.arms, excess > NEGLIGIBLE))
            places = np.ceil(excess.max())
            raise InputError(
                f"capacity: {what} needs about {places:,.0f} more places than the limit on {names}.",
                "Raise the limit, or lower the wave's size or the floor.",
            )

    def multipliers(self, kernel: Floats, mass: Floats, start: Floats, steps: int, tolerance: float) -> Floats:
        """A factor of at most 1 for each arm, by Sinkhorn scaling with upper limits.

        If each row spreads its units over the arms in proportion to kernel × factor, the limits are kept. An arm's
        factor is below 1 only where a limit binds.

        Args:
            kernel: (..., row, arm), how strongly each row is drawn to each arm.
            mass: (..., row), the units in each row.
            start: (..., arm), the first guess at the factors.
            steps: The most steps to take.
            tolerance: The search ends once a step moves no arm's load by more units than this.
        """
        factors = start
        for _ in range(steps):
            row_totals = (kernel @ factors[..., None])[..., 0]
            row_scales = ratio(mass, row_totals)
            demand = (row_scales[..., None, :] @ kernel)[..., 0, :]
            previous = factors
            factors = np.maximum(self._admitted(demand), LEAST_FACTOR)
            moved = np.abs((factors - previous) * demand).max()
            if moved <= tolerance or factors.min() <= LEAST_FACTOR:
                break
        return factors

    def _admitted(self, demand: Floats) -> Floats:
        """The share of each arm's demand that fits: the lesser of what its own limit and its group's allow."""
        own_share = np.maximum(self.own, 1e-30) / np.maximum(demand, 1e-250)
        if self.shared.shape[-1] == 1:
            return np.minimum(own_share, 1.0)
        # An arm is full if its own limit binds first. The other arms of its group share the room that it leaves.
        full = np.zeros(demand.shape, bool)
        while True:
            room = np.maximum(self.shared - self.by_group(self.own * full), 1e-30)
            wanted = np.maximum(self.by_group(demand * ~full), 1e-250)
            group_share = np.minimum(room / wanted, 1)[..., self.group]
            newly_full = (own_share < group_share) & ~full
            if not newly_full.any():
                return np.minimum(own_share, group_share)
            full |= newly_full

    def fit(self, probabilities: Floats, floors: Floats, sizes: Ints) -> Floats:
        """The nearest probabilities, in relative entropy, whose expected counts are within the limits.

        Args:
            probabilities: (..., profile, arm). An arm whose probability and floor are 0 stays closed.
            floors: The least probabilities, which are kept.
            sizes: (..., profile), the units that share each row of probabilities.
        """

        def load(shares: Floats) -> Floats:
            return np.asarray((sizes[..., None] * shares).sum(-2))

        units = sizes.sum(-1)
        is_open = probabilities > 0
        usable = np.asarray(is_open.any(-2), float)
        limits = self._less_rounding(units, usable)
        if (limits.excess(load(probabilities)) <= 0).all():
            return probabilities
        self.refuse(load(floors), "the floor")

        # Only what lies above the floors is moved between arms.
        room = limits.less(load(floors))
        movable = 1 - floors.sum(-1)
        kernel = np.maximum(probabilities - floors, 0) + 1e-6 * is_open
        tolerance = 1e-10 * float(units.max())
        factors = room.multipliers(kernel, sizes * movable, np.ones(usable.shape), 20_000, tolerance)
        kernel *= factors[..., None, :]
        fitted = floors + movable[..., None] * ratio(kernel, kernel.sum(-1, keepdims=True))
        self.refuse(load(fitted), "this wave, given the arms that its units can have,")
        return np.asarray(fitted)

    def _less_rounding(self, units: Ints, usable: Floats) -> "Capacity":
        """Weights are whole billionths, so leave room for their rounding, unless the wave needs every place."""
        margin = 1e-9 * len(self.arms) * units[..., None] * usable
        can_spare = self.less(margin).total(usable) >= units
        return self.less(margin * can_spare[..., None])
