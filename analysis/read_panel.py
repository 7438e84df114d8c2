"""Anyone's panel, as matrices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.panel.twoway import Panel
from fieldwave.storage.tables.readers import FileOrFrame, open_table

MAX_CELLS, MAX_PERIODS = 2_000_000, 1000


class PanelFile(NamedTuple):
    name: str
    panel: Panel
    periods: list[str]


def read_panel(source: FileOrFrame, unit: str, period: str, outcome: str, treated: str | None) -> PanelFile:
    """A unit counts as treated from the first row that says so."""
    table = open_table(source, [unit, period, outcome, *filter(None, [treated])])
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.")
    row, units = table.categories(unit)
    column, periods = table.ordered(period)
    if len(units) * len(periods) > MAX_CELLS or len(periods) > MAX_PERIODS:
        raise InputError(
            f"{table.name} has {len(units):,} units and {len(periods):,} periods; "
            f"the limits are {MAX_CELLS:,} cells and {MAX_PERIODS:,} periods."
        )
    if (repeated := pd.Series(row * len(periods) + column).duplicated(keep=False).to_numpy()).any():
        table.refuse(repeated, f"one '{unit}' has several rows for the same '{period}'. Keep one, or average them")
    values = np.full((len(units), len(periods)), np.nan)
    on = np.zeros((len(units), len(periods)), bool)
    values[row, column] = table.numbers(outcome)
    if treated:
        flag = table.numbers(treated, blanks=False)
        if (other := (flag != 0) & (flag != 1)).any():
            table.refuse(other, f"'{treated}' must be 0 or 1", seen=table.examples(treated, other))
        on[row, column] = flag
        on = np.maximum.accumulate(on, axis=1)
        if (off := on[row, column] & (flag == 0)).any():
            table.refuse(
                off,
                f"'{treated}' switches off again. These methods need a treatment that stays on; "
                "cut the panel before that",
            )
    return PanelFile(table.name, Panel(values, on), periods)
