"""Anyone's panel, as matrices."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.panel.twoway import Panel
from fieldwave.storage.tables.measures import OutcomeCodes, label_notes, outcome_sum
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.spacing import Spacing, spacing
from fieldwave.storage.tables.table import Table

MAX_CELLS = 2_000_000
MAX_PERIODS = 1000


class PanelFile(NamedTuple):
    name: str
    panel: Panel
    periods: list[str]
    spacing: Spacing
    recorded: Bools  # (unit, period): the file says whether the unit was treated
    notes: list[str]  # on how the outcome was read


def read_panel(
    source: FileOrFrame, unit: str, period: str, outcome: str, treated: str | None, codes: OutcomeCodes
) -> PanelFile:
    """A table with a row for each unit and period, as matrices of units × periods.

    `codes` explains numbers such as −99, and the other arguments name its columns.
    `treated` holds 0 or 1, and a unit counts as treated from the first period
    in which it is 1. Without that column, no unit is treated. A row that gives neither of the two is passed over.
    """
    required = [unit, period, outcome]
    if treated:
        required.append(treated)
    whole = open_table(source, required)
    measured = outcome_sum(whole, {outcome: 1}, codes)
    informative = _informative_rows(whole, measured, outcome, treated)
    table = whole if informative.all() else whole.keep(informative)
    row, units = table.categories(unit)
    _refuse_respelt(table, unit, row, units)
    column, periods, readings = table.timeline(period)
    if len(units) * len(periods) > MAX_CELLS or len(periods) > MAX_PERIODS:
        raise InputError(
            f"{table.name} has {len(units):,} units and {len(periods):,} periods; "
            f"the limits are {MAX_CELLS:,} cells and {MAX_PERIODS:,} periods.",
            "Merge periods, or analyse a part of the panel.",
        )
    cell = row * len(periods) + column
    repeated = pd.Series(cell).duplicated(keep=False).to_numpy()
    if repeated.any():
        table.refuse(repeated, f"one '{unit}' has several rows for the same '{period}'", "Keep one, or average them.")
    shape = len(units), len(periods)
    values = np.full(shape, np.nan)
    values[row, column] = measured[informative]
    recorded = np.zeros(shape, bool)
    recorded[row, column] = True
    on = _treatment(table, treated, row, column, shape)
    return PanelFile(table.name, Panel(values, on), periods, spacing(readings), recorded, label_notes(whole, outcome))


def _informative_rows(table: Table, measured: Floats, outcome: str, treated: str | None) -> Bools:
    if not len(table):
        raise InputError(f"{table.name} has a header and no rows.", "Export it again with its rows.")
    blank = np.isnan(measured)
    if blank.all():
        raise InputError(f"{table.name}: '{outcome}' is blank in every row.", "Is it the right column?")
    if treated and blank.any():
        blank &= np.isnan(table.numbers(treated))
    return ~blank


def _refuse_respelt(table: Table, unit: str, row: Ints, units: list[str]) -> None:
    """A second spelling would count as a new unit. They are not merged, as some systems' ids do differ only in case."""
    spellings = pd.DataFrame({"bare": list(map(_bare, units)), "rows": np.bincount(row)})
    commonest_first = spellings.sort_values("rows", ascending=False, kind="stable")
    respelt = commonest_first["bare"].duplicated().sort_index().to_numpy()
    if respelt.any():
        twins = np.flatnonzero(spellings["bare"] == spellings["bare"][respelt.argmax()])
        cause = f"two values of '{unit}' differ only in case, spaces or the way a number is written"
        remedy = "Spell each unit one way. If they are different units, give them different names."
        table.refuse(respelt[row], cause, remedy, seen=[units[index] for index in twins])


def _bare(name: str) -> str:
    """What the spellings of one name share. A space between digits stays, as in "1 12" and "11 2"."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    spaced = re.sub(r"[\s\x00\u200b\ufeff]+", " ", folded)
    joined = re.sub(r"(?<!\d) | (?!\d)", "", spaced)
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", joined)


def _treatment(table: Table, treated: str | None, row: Ints, column: Ints, shape: tuple[int, int]) -> Bools:
    """Whether each unit is treated in each period. `row` and `column` place the table's rows in that matrix."""
    on = np.zeros(shape, bool)
    if not treated:
        return on
    flag = table.numbers(treated, blanks=False)
    neither = (flag != 0) & (flag != 1)
    if neither.any():
        remedy = "Write 0 before a unit starts treatment, and 1 from then on."
        table.refuse(neither, f"'{treated}' must be 0 or 1", remedy, seen=table.examples(treated, neither))
    on[row, column] = flag
    on = np.maximum.accumulate(on, axis=1)
    off_again = on[row, column] & (flag == 0)
    if off_again.any():
        remedy = "These methods need a treatment that stays on; cut the panel before that."
        table.refuse(off_again, f"'{treated}' switches off again", remedy)
    return on
