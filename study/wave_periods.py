"""Where a study's waves lie on the calendar of its schedule."""

from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fieldwave.design.calendar import Schedule
from fieldwave.methods.arrays import Ints
from fieldwave.study.state import Study

MOST_SLOTS = 1000  # that are counted between two waves


class WavePeriods(NamedTuple):
    places: Ints  # for each wave that is not void: how many periods it lies after the first
    off_schedule: bool = False  # the waves did not keep the schedule's pace, so each is one period


def wave_periods(study: Study) -> WavePeriods:
    """A period is a slot of the schedule, if at least half the waves took the very next slot. Otherwise it is a wave.

    A slot without a wave counts, whether it was skipped or missed. A void wave takes no time of its own.
    """
    consecutive = np.arange(len(study.waves))
    schedule = study.design.schedule
    if schedule is None:
        return WavePeriods(consecutive)
    unskipped = schedule.model_copy(update={"skip": []})
    times = [study.clock.latest(wave.entry) for wave in study.waves]
    gaps = np.array([_slots_between(unskipped, earlier, later) for earlier, later in pairwise(times)], int)
    if 2 * (gaps > 1).sum() > len(gaps):
        return WavePeriods(consecutive, off_schedule=True)
    return WavePeriods(np.append(0, gaps.cumsum()))


def _slots_between(schedule: Schedule, earlier: datetime, later: datetime) -> int:
    """At least one, as two waves are never one period."""
    count = 0
    slot = schedule.next_slot(earlier)
    while slot <= later and count < MOST_SLOTS:
        count += 1
        slot = schedule.next_slot(slot)
    return max(count, 1)
