"""The best schedule that treats everyone alike: the rival that targeted slots must beat.

Units of one kind have the same slots open. A schedule (kind, slot) gives each kind its shares of those slots.
"""

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons
from fieldwave.methods.draw.capacity import NEGLIGIBLE, Capacity

SLACK = 1e-8  # for each unit and slot: logged propensities are rounded, and may be this far over a limit


class SlotMeans:
    """How good each slot is for the average unit, from the waves that have been added.

    Plain means are precise, but flatter a slot that was given to those whom it suits. Means weighted by inverse
    propensity are fair, but noisy. Either fault would make the rival too easy to beat, so the plain means are moved
    toward the weighted ones as far as the two differ by more than chance.
    """

    def __init__(self, slots: int, half_life: float) -> None:
        self.decay = 0.5 ** (1 / half_life)
        self.gram = np.zeros((2, slots, slots))  # of the plain and of the weighted regression
        self.moment = np.zeros((2, slots))
        self.squares = 0.0
        self.count = 0.0

    def add(self, kind: Ints, slot: Ints, outcome: Floats, propensity: Floats) -> None:
        """One wave's rows with outcomes. Slots are compared within a wave and a kind, whose levels may differ."""
        slots = self.moment.shape[1]
        cell = kind * slots + slot
        cells = (int(kind.max()) + 1) * slots
        inverse = 1 / propensity
        as_precisions = inverse * inverse.sum() / (inverse @ inverse)
        self.gram *= self.decay
        self.moment *= self.decay
        for index, weight in enumerate((np.ones(len(slot)), as_precisions)):
            size = np.bincount(cell, weight, cells).reshape(-1, slots)
            total = np.bincount(cell, weight * outcome, cells).reshape(-1, slots)
            within_kinds = Comparisons.of(Cells(size * 1.0, ratio(total, size), np.zeros(size.shape)))
            self.gram[index] += within_kinds.information
            self.moment[index] += within_kinds.score
        self.squares += len(outcome) * float(outcome.var())
        self.count += len(outcome)

    def estimate(self) -> Floats:
        """Each slot's departure from the others. It is 0 for one that nobody has had."""
        covariance = np.linalg.inv(self.gram + np.eye(self.moment.shape[1]))
        plain, weighted = np.einsum("mjk,mk->mj", covariance, self.moment)
        gap = weighted - plain
        by_chance = ratio(self.squares, self.count) * np.trace(covariance[1] - covariance[0])
        real = np.clip(1 - ratio(by_chance, gap @ gap), 0, 1)
        return np.asarray(plain + real * gap)


def best_schedule(merit: Floats, available: Bools, sizes: Ints, capacity: Capacity, floor: float) -> Floats:
    """The shares (kind, slot) with the highest total merit, in the room that exploration leaves.

    The targeted policy has that same room, so it cannot win by having more of the good slots.

    Args:
        merit: Of each slot; higher is better.
        available: (kind, slot).
        sizes: The units of each kind.
        capacity: The wave's limits.
        floor: Each unit's chance of exploring each of its slots.
    """
    from scipy import optimize, sparse

    kind, slot = np.nonzero(available)
    following = sizes * (1 - floor * available.sum(1))
    room = capacity.less(floor * sizes @ available)

    def sums(values: Floats, index: Ints, count: int) -> sparse.csr_array:
        return sparse.csr_array((values, (index, np.arange(len(index)))), (count, len(index)))

    load = following[kind]
    loads = [sums(load, slot, len(merit)), sums(load, capacity.group[slot], len(capacity.shared))]
    limits = np.concatenate([room.own, room.shared]) + NEGLIGIBLE + SLACK * sizes.sum() * len(merit)
    solved = optimize.linprog(
        -sizes[kind] * ratio(merit, np.ptp(merit))[slot],
        A_ub=sparse.vstack(loads),
        b_ub=limits,
        A_eq=sums(np.ones(len(kind)), kind, len(sizes)),
        b_eq=np.ones(len(sizes)),
        method="highs-ds",
    )
    shares = np.zeros(available.shape)
    shares[kind, slot] = solved.x
    return shares
