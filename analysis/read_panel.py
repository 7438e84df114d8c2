"""Anyone's panel, as matrices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.panel.twoway import Panel
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.table import Table

MAX_CELLS = 2_000_000
MAX_PERIODS = 1000


class PanelFile(NamedTuple):
    name: str
    panel: Panel
    periods: list[str]


def read_panel(source: FileOrFrame, unit: str, period: str, outcome: str, treated: str | None) -> PanelFile:
    """A table with a row for each unit and period, as matrices of units × periods.

    The other arguments name its columns. `treated` holds 0 or 1, and a unit counts as treated from the first period
    in which it is 1. Without that column, no unit is treated.
    """
    required = [unit, period, outcome]
    if treated:
        required.append(treated)
    table = open_table(source, required)
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.", "Export it again with its rows.")
    row, units = table.categories(unit)
    column, periods = table.ordered(period)
    if len(units) * len(periods) > MAX_CELLS or len(periods) > MAX_PERIODS:
        raise InputError(
            f"{table.name} has {len(units):,} units and {len(periods):,} periods; "
            f"the limits are {MAX_CELLS:,} cells and {MAX_PERIODS:,} periods."
        )
    cell = row * len(periods) + column
    repeated = pd.Series(cell).duplicated(keep=False).to_numpy()
    if repeated.any():
        table.refuse(repeated, f"one '{unit}' has several rows for the same '{period}'", "Keep one, or average them.")
    shape = len(units), len(periods)
    values = np.full(shape, np.nan)
    values[row, column] = table.numbers(outcome)
    on = _treatment(table, treated, row, column, shape)
    return PanelFile(table.name, Panel(values, on), periods)


def _treatment(table: Table, treated: str | None, row: Ints, column: Ints, shape: tuple[int, int]) -> Bools:
    """Whether each unit is treated in each period. `row` and `column` place the table's rows in that matrix."""
    on = np.zeros(shape, bool)
    if not treated:
        return on
    flag = table.numbers(treated, blanks=False)
    neither = (flag != 0) & (flag != 1)
    if neither.any():
        table.refuse(neither, f"'{treated}' must be 0 or 1", seen=table.examples(treated, neither))
    on[row, column] = flag
    on = np.maximum.accumulate(on, axis=1)
    off_again = on[row, column] & (flag == 0)
    if off_again.any():
        remedy = "These methods need a treatment that stays on; cut the panel before that."
        table.refuse(off_again, f"'{treated}' switches off again", remedy)
    return on
