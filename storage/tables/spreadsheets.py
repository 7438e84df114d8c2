"""Excel and OpenDocument workbooks, with every cell read as text."""

import io
import zipfile
from collections.abc import Sequence

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from fieldwave.design.errors import InputError
from fieldwave.storage.files import MAX_BYTES
from fieldwave.storage.packed import check_zip
from fieldwave.storage.tables.headers import HEADER_LINES, find_header, missing_columns
from fieldwave.storage.tables.precision import EXACT_IN_DOUBLE
from fieldwave.storage.tables.table import Table, cell_text, to_text

MAX_UNPACKED = MAX_BYTES // 2
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the name of the part that holds a locked workbook


def read_spreadsheet(data: bytes, name: str, required: Sequence[str]) -> Table:
    """The rows below the header, on the one sheet that has the required columns."""
    sheets = _sheets(data, name)
    found: dict[str, Table] = {}
    failure = InputError(f"{name} is empty.")
    for title, sheet in reversed(sheets.items()):  # so that the failure which remains is the first sheet's
        top = [list(map(cell_text, row)) for row in sheet.head(HEADER_LINES).to_numpy()]
        if not top:
            continue
        header_row, lacking = find_header(top, required)
        if lacking:
            failure = missing_columns(name, lacking, top[header_row])
            continue
        below = sheet[header_row + 1 :]
        body = pd.DataFrame({position: to_text(column) for position, column in below.items()})
        found[title] = Table(name, top[header_row], body, np.arange(len(body)) + header_row + 2)
        _note_rounded(found[title], below)
    if len(found) > 1:
        raise InputError(f"{name} has these columns on {len(found)} sheets.", "Save one sheet a file.", seen=found)
    if not found:
        raise failure
    (table,) = found.values()
    return table


def read_spreadsheet_grids(data: bytes, name: str) -> list[Table]:
    """Every row of each sheet that is not empty."""
    sheets = [sheet for sheet in _sheets(data, name).values() if not sheet.empty]
    grids = []
    for sheet in sheets:
        grid = Table.untitled(name, sheet.apply(to_text), range(1, len(sheet) + 1))
        _note_rounded(grid, sheet)
        grids.append(grid)
    return grids


def _note_rounded(table: Table, cells: pd.DataFrame) -> None:
    """A workbook stores every number in double precision, and the table's text no longer shows which cells were."""
    for position, text in table.frame.items():
        long = np.flatnonzero(text.str.fullmatch(r"-?\d{16,}"))
        stored = cells[position].to_numpy()
        rows = [row for row in long if not isinstance(stored[row], str) and abs(stored[row]) >= EXACT_IN_DOUBLE]
        if rows:
            table.rounded[position] = table.lines[rows]


def _sheets(data: bytes, name: str) -> dict[str, pd.DataFrame]:
    """Each sheet's cells, by the sheet's title."""
    if zipfile.is_zipfile(io.BytesIO(data)):
        check_zip(data, name, MAX_UNPACKED)
    elif _ENCRYPTED in data:
        raise InputError(f"{name} is protected by a password.", "Save it without one.")
    try:
        sheets = pd.read_excel(
            io.BytesIO(data), sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        cause = f"{name} has a sheet that spans too many cells."
        raise InputError(cause, "Remove any cell that stands far from the table, or save it as CSV.") from None
    return dict(sheets)
