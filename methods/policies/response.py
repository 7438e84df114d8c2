"""Missing outcomes: how much each observed one counts, and where an arm has none to speak for it."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import response_weights
from fieldwave.methods.inference.tally import THIN


class Response(NamedTuple):
    """The numbers of units that were assigned and that have an outcome, each (wave, arm)."""

    assigned: Floats
    observed: Floats

    @classmethod
    def of(cls, wave: Ints, arm: Ints, observed: Bools, arms: int) -> "Response":
        cell = wave * arms + arm
        cells = (int(wave.max()) + 1) * arms
        assigned = np.bincount(cell, minlength=cells).astype(float)
        heard = np.bincount(cell[observed], minlength=cells).astype(float)
        return cls(assigned.reshape(-1, arms), heard.reshape(-1, arms))

    @property
    def weights(self) -> Floats:
        return response_weights(self.assigned, self.observed)

    @property
    def silent(self) -> Bools:
        """(wave, arm): where an arm has no outcome, and that is no chance.

        Either its wave's rate of response would have given it several, or it has none in any wave.
        """
        size = self.assigned.sum(1, keepdims=True)
        rate = ratio(self.observed.sum(1, keepdims=True), size)
        in_wave = (self.observed == 0) & (self.assigned * rate >= THIN)
        could_respond = self.assigned * ((rate > 0) | (size == 1))
        throughout = (self.observed.sum(0) == 0) & (could_respond.sum(0) >= THIN)
        return np.asarray(in_wave | throughout)
