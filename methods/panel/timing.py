"""Time since each unit's start of treatment, in periods of the calendar."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints


class Timing(NamedTuple):
    """A unit whose start was not seen has been treated for at least `since_start`, and perhaps for longer."""

    since_start: Floats  # (unit, period): 0 in the first period that is known to be treated; −inf if there is none
    start_seen: Bools  # for each unit

    def part(self, units: Bools, periods: Bools) -> "Timing":
        return Timing(self.since_start[units][:, periods], self.start_seen[units])

    def exposure(self, lags: int) -> Floats:
        """(lag, unit, period): 1 where the unit started at least that many periods before."""
        return np.array([self.since_start >= lag for lag in range(lags + 1)], float)

    def in_doubt(self, lags: int) -> Bools:
        """The treated cells that may or may not have reached one of the lags."""
        early = (self.since_start >= 0) & (self.since_start < lags)
        return np.asarray(early & ~self.start_seen[:, None])


def assigned_timing(treated: Bools, places: Ints) -> Timing:
    """For starts that we assigned, and so know. `places` puts the periods on the calendar."""
    ever = np.asarray(treated.any(1))
    start = np.where(ever, places[treated.argmax(1)], np.inf)
    return Timing(places.astype(float) - start[:, None], ever)


def observed_timing(treated: Bools, places: Ints, recorded: Bools) -> Timing:
    """A start is seen if the unit is `recorded` as untreated in the calendar's period just before it."""
    since_start, _ = assigned_timing(treated, places)
    just_before = since_start == -1
    return Timing(since_start, (just_before & recorded).any(1))
