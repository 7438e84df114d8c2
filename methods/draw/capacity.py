"""Limits on how many units an arm, or a set of arms, takes in one wave."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints, ratio

UNLIMITED = 10**9


@dataclass(frozen=True)
class Capacity:
    """Each arm has a limit of its own and belongs to one group, which has a limit too."""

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
                group[[design.arms.index(arm) for arm in limit.arms]] = len(shared)
                shared.append(limit.limit)
            else:
                own[design.arms.index(name)] = limit.limit
        return cls(design.arms, own, group, np.array(shared, float))

    def by_group(self, load: Floats) -> Floats:
        return load @ np.eye(self.shared.shape[-1])[self.group]

    def less(self, load: Floats) -> "Capacity":
        return Capacity(self.arms, self.own - load, self.group, self.shared - self.by_group(load))

    def scaled(self, factor: float) -> "Capacity":
        return Capacity(self.arms, self.own * factor, self.group, self.shared * factor)

    def total(self, usable: Floats) -> Floats:
        """The most units that the usable arms (1 or 0) can take."""
        return np.asarray(np.minimum(self.by_group(self.own * usable), self.shared).sum(-1))

    def excess(self, load: Floats) -> Floats:
        """By how much each arm, or its group, is over its limit."""
        return np.maximum(load - self.own, (self.by_group(load) - self.shared)[..., self.group])

    def refuse(self, load: Floats, what: str) -> None:
        excess = self.excess(load).reshape(-1, len(self.arms)).max(0)
        if excess.max() > 1e-4:
            names = ", ".join(arm for arm, over in zip(self.arms, excess, strict=True) if over > 1e-4)
            raise InputError(
                f"capacity: {what} needs about {np.ceil(excess.max()):,.0f} more places than the limit on {names}. "
                "Raise the limit, or lower the wave's size or the floor."
            )

    def multipliers(self, kernel: Floats, mass: Floats, start: Floats, steps: int, tolerance: float) -> Floats:
        """Sinkhorn scaling with upper limits: column factors u ≤ 1 for which rows ∝ kernel × u fit.

        `kernel` is (..., row, arm) and `mass` (..., row). An arm's factor is below 1 only where a limit binds.
        """
        u = start
        for _ in range(steps):
            totals = (kernel @ u[..., None])[..., 0]
            demand = (ratio(mass, totals)[..., None, :] @ kernel)[..., 0, :]
            last, u = u, np.maximum(self._admitted(demand), 1e-150)
            if np.abs((u - last) * demand).max() <= tolerance or u.min() <= 1e-150:  # settled, or never will be
                break
        return u

    def _admitted(self, demand: Floats) -> Floats:
        """min(own limit / demand, the group's factor), where that factor fills the group with the arms not yet full."""
        own = np.maximum(self.own, 1e-30) / np.maximum(demand, 1e-250)
        factor = np.ones(demand.shape)
        if self.shared.shape[-1] > 1:
            full = np.zeros(demand.shape, bool)
            while True:
                room = np.maximum(self.shared - self.by_group(self.own * full), 1e-30)
                factor = np.minimum(room / np.maximum(self.by_group(demand * ~full), 1e-250), 1)[..., self.group]
                if not (newly := (own < factor) & ~full).any():
                    break
                full |= newly
        return np.minimum(own, factor)

    def fit(self, probabilities: Floats, floors: Floats, sizes: Ints) -> Floats:
        """The nearest probabilities (..., profile, arm), in relative entropy, whose expected counts are within the
        limits. `floors` are kept; an arm whose floor is 0 and whose probability is 0 stays closed.
        """

        def load(values: Floats) -> Floats:
            return np.asarray((sizes[..., None] * values).sum(-2))

        # Weights are whole billionths, so leave room for their rounding unless the wave needs every place.
        units = sizes.sum(-1)
        usable = np.asarray((probabilities > 0).any(-2), float)
        margin = 1e-9 * len(self.arms) * units[..., None] * usable
        limits = self.less(margin * (self.less(margin).total(usable) >= units)[..., None])
        if (limits.excess(load(probabilities)) <= 0).all():
            return probabilities
        self.refuse(load(floors), "the floor")
        room, free = limits.less(load(floors)), 1 - floors.sum(-1)
        kernel = np.maximum(probabilities - floors, 0) + 1e-6 * (probabilities > 0)
        u = room.multipliers(kernel, sizes * free, np.ones(usable.shape), 20_000, 1e-10 * float(units.max()))
        kernel *= u[..., None, :]
        fitted = floors + free[..., None] * ratio(kernel, kernel.sum(-1, keepdims=True))
        self.refuse(load(fitted), "this wave, given the arms that its units can have,")
        return np.asarray(fitted)
