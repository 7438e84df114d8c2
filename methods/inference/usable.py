"""Which waves have a say: not those without outcomes, nor recent ones whose outcomes are still coming in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.inference.log import Log

FAR_LESS = 0.8  # of the earlier waves' completeness: later waves below this are held back
LESS = 0.95  # and with them the waves just before that are below this
BEYOND_CHANCE = 4  # standard errors
TELLING = 30  # units, from which completeness can be judged


class Usable(NamedTuple):
    log: Log  # it keeps every wave's number, but only the rows that count
    blank: Ints
    held_back: Ints


def usable(log: Log, *, hold_back: bool = True) -> Usable:
    """A wave of one unit is never blank: that is just a missing outcome."""
    assigned = np.bincount(log.wave, log.assigned, len(log.waves)) * 1.0
    observed = np.bincount(log.wave, log.outcome.n, len(log.waves)) * 1.0
    blank = (observed == 0) & (assigned > 1) & observed.any()
    heard = np.flatnonzero(~blank)
    held_back = heard[_complete_waves(assigned[heard], observed[heard]) :] if hold_back else heard[:0]
    counts = ~blank
    counts[held_back] = False
    return Usable(log if counts.all() else log.subset(counts[log.wave]), np.flatnonzero(blank), held_back)


def with_recent_waves_held_back(log: Log) -> Log:
    """The log with all its rows, but without the outcomes of the waves that are held back."""
    held = np.isin(log.wave, usable(log).held_back)
    return replace(log, outcome=log.outcome.weighted(~held)) if held.any() else log


def _complete_waves(assigned: Floats, observed: Floats) -> int:
    """How many waves to keep. At least a third of the waves, or of the units, always stay."""
    waves = len(assigned)
    by_units = np.searchsorted(assigned.cumsum(), assigned.sum() / 3) + 1
    fewest = int(min(np.ceil(waves / 3), by_units))
    keep = waves
    limit = FAR_LESS
    while keep > fewest and (cut := _drop_in_completeness(assigned[:keep], observed[:keep], fewest, limit)):
        keep = cut
        limit = LESS
    return keep


def _drop_in_completeness(assigned: Floats, observed: Floats, fewest: int, limit: float) -> int | None:
    """The wave from which on completeness is most clearly below `limit` times what it was, if there is one."""
    before = assigned.cumsum()[:-1]
    after = assigned.sum() - before
    seen_before = observed.cumsum()[:-1]
    early, late = ratio(seen_before, before), ratio(observed.sum() - seen_before, after)
    overall = observed.sum() / assigned.sum()
    z = ratio(early - late, np.sqrt(overall * (1 - overall) * (ratio(1, before) + ratio(1, after))))
    best_since = np.maximum.accumulate(np.where(after >= TELLING, late, 0)[::-1])[::-1]  # it never recovers
    drops = (late < limit * early) & (best_since < LESS * early) & (z > BEYOND_CHANCE)
    drops[: fewest - 1] = False
    return int(np.where(drops, z, 0).argmax()) + 1 if drops.any() else None
