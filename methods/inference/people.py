"""People who appear in several rows. Their rows are alike, which changes the variance of whatever is made of them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fieldwave.methods.arrays import Floats, Ints, ratio


class Dependence(NamedTuple):
    factor: Floats  # on the variance that independent rows would give
    freedom: Floats


class People:
    """Built from each observed row's person, flat cell index, weight within its cell, and residual."""

    def __init__(self, person: Ints, cell: Ints, shape: tuple[int, ...], weight: Floats, residual: Floats) -> None:
        size = (int(person.max(initial=0)) + 1, int(np.prod(shape)))
        self._errors = sparse.csc_array((weight * residual, (person, cell)), size)
        self._weights = sparse.csc_array((weight, (person, cell)), size)
        self._squares = np.bincount(cell, (weight * residual) ** 2, size[1])
        self._shape = shape

    def dependence(self, weights: Floats) -> tuple[float, float]:
        """For the estimate that gives each row of a cell (wave, stratum, arm) this weight, times the row's own."""
        cells = np.flatnonzero(weights)
        weight = weights.ravel()[cells]
        by_person = self._errors[:, cells] @ weight
        reach = (self._weights[:, cells] @ np.abs(weight)) ** 2
        people = float(ratio(reach.sum() ** 2, reach @ reach))
        freedom = max(people - 2, 1)
        factor = ratio(by_person @ by_person, self._squares[cells] @ weight**2, 1.0)
        return float(factor * max(people / freedom, 1)), freedom

    def of_arms(self, arms: Ints, own: Floats, reference: int = 0, base: Floats | None = None) -> Dependence:
        """For each arm's mean, or its contrast with `reference`. The weights have shape (wave, stratum, estimate)."""
        found = []
        for place, arm in enumerate(arms):
            weights = np.zeros(self._shape)
            weights[..., arm] = own[..., place]
            if base is not None:
                weights[..., reference] -= base[..., place]
            found.append(self.dependence(weights))
        return Dependence(*np.array(found).T)
