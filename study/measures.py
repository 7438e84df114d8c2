"""How several rows about one assignment become one value."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats
from fieldwave.storage.ledger.chain import Rows

DELIVERED = -1  # the measure that records an arm sent in place of the assigned one


class Measure(NamedTuple):
    """For each assignment: its value (NaN if none), and whether any row has reported it."""

    value: Floats
    heard: Bools


def resolve(rows: Rows, measure: int, corrections: list[int], how: str, count: int) -> Measure:
    """For `count` assignments. A correction overrides every export."""
    values = np.full(count, np.nan)
    heard = np.zeros(count, bool)
    wanted = rows["measure"] == measure
    heard[rows["assignment"][wanted]] = True
    corrected = wanted & np.isin(rows["seq"], corrections) if corrections else np.zeros(len(wanted), bool)
    use = np.flatnonzero(wanted & ~corrected & ~np.isnan(rows["value"]))
    if how in ("first", "last"):
        use = use[np.argsort(rows["time"][use] * (1 if how == "last" else -1), kind="stable")]
    elif how == "sum":  # the latest row of each event
        events = np.column_stack([rows["assignment"][use].astype(np.uint64), rows["event"][use]])
        use = use[::-1][np.unique(events[::-1], axis=0, return_index=True)[1]]
    assignment, value = rows["assignment"][use], rows["value"][use]
    if how == "sum":
        values[assignment] = np.bincount(assignment, value)[assignment]
    elif how in ("max", "min"):
        (np.fmax if how == "max" else np.fmin).at(values, assignment, value)
    else:
        values[assignment] = value  # the last row wins
    values[rows["assignment"][corrected]] = rows["value"][corrected]
    return Measure(values, heard)
