"""How several rows about one assignment become one value."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.ledger.chain import Rows

DELIVERED = -1  # the measure that records an arm sent in place of the assigned one


class Measure(NamedTuple):
    """For each assignment: its value (NaN if none), and whether any row has reported it."""

    value: Floats
    heard: Bools


def combined(rows: Rows, measure: int, corrections: list[int], how: str, count: int) -> Measure:
    """For `count` assignments. The rows of the entries in `corrections` override every export."""
    wanted = rows["measure"] == measure
    heard = np.zeros(count, bool)
    heard[rows["assignment"][wanted]] = True
    corrected = np.zeros(len(wanted), bool)
    if corrections:
        corrected = wanted & np.isin(rows["seq"], corrections)

    counted = _in_order(rows, np.flatnonzero(wanted & ~corrected & ~np.isnan(rows["value"])), how)
    assignment = rows["assignment"][counted]
    value = rows["value"][counted]
    values = np.full(count, np.nan)
    if how == "sum":
        values[assignment] = np.bincount(assignment, value)[assignment]
    elif how == "max":
        np.fmax.at(values, assignment, value)
    elif how == "min":
        np.fmin.at(values, assignment, value)
    else:
        values[assignment] = value  # the last row wins
    values[rows["assignment"][corrected]] = rows["value"][corrected]
    return Measure(values, heard)


def _in_order(rows: Rows, positions: Ints, how: str) -> Ints:
    """The rows that count, with the one that should win last. A sum takes the latest row of each event."""
    if how == "last":
        return positions[np.argsort(rows["time"][positions], kind="stable")]
    if how == "first":
        return positions[np.argsort(-rows["time"][positions], kind="stable")]
    if how == "sum":
        newest_first = positions[::-1]
        events = np.column_stack([rows["assignment"][newest_first].astype(np.uint64), rows["event"][newest_first]])
        return newest_first[np.unique(events, axis=0, return_index=True)[1]]
    return positions
