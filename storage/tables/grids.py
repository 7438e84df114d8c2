"""Files whose columns nobody has declared, such as opt-out lists and notes. Every row is kept, the first too."""

import csv
import io
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.storage.files import as_text
from fieldwave.storage.tables.readers import (
    DELIMITERS,
    MAX_COLUMNS,
    SPREADSHEETS,
    TYPED_FILES,
    read_sheets,
    read_table,
    reading,
)
from fieldwave.storage.tables.table import Table, to_text


def read_grids(data: bytes, name: str) -> list[Table]:
    """A table with blank titles for each sheet. Formats that store their column names give a table with those."""
    suffix = PurePath(name).suffix.lower()
    if suffix in TYPED_FILES:
        return [read_table(data, name, [])]
    with reading(name):
        if suffix not in SPREADSHEETS:
            text = as_text(data, name)
            return [_delimited(text, name)] if text.strip() else []
        sheets = [sheet for sheet in read_sheets(data, name).values() if not sheet.empty]
        grids = [_grid(name, sheet.apply(to_text), range(1, len(sheet) + 1)) for sheet in sheets]
    for grid in grids:
        grid.sheets = len(grids)
    return grids


def _delimited(text: str, name: str) -> Table:
    """The delimiter is the one that most lines have."""
    lines = text.splitlines()
    mark = max(DELIMITERS, key=lambda each: sum(each in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark, strict=True)
    try:
        rows = [(reader.line_num, cells or [""]) for cells in reader]
    except csv.Error:
        raise InputError(f"{name}, line {reader.line_num}: a quotation mark is not properly closed.") from None
    if max((len(cells) for _, cells in rows), default=0) > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS} columns.")
    grid = _grid(name, pd.DataFrame([cells for _, cells in rows]), [line for line, _ in rows])
    grid.delimiter, grid.word = mark, "line"
    return grid


def _grid(name: str, cells: pd.DataFrame, lines: Sequence[int]) -> Table:
    return Table(name, [""] * cells.shape[1], cells.fillna("").astype("str"), np.array(lines, np.int64))
