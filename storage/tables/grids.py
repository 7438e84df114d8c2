"""Files whose columns nobody has declared, such as opt-out lists and notes.

A grid is a Table that keeps every row of such a file, the first too, under blank titles.
"""

from fieldwave.storage.files import as_text, suffix_of
from fieldwave.storage.tables.delimited import read_delimited_grid
from fieldwave.storage.tables.readers import SPREADSHEETS, TYPED_FILES, read_table, reading
from fieldwave.storage.tables.spreadsheets import read_spreadsheet_grids
from fieldwave.storage.tables.table import Table


def read_grids(data: bytes, name: str) -> list[Table]:
    """A grid for each sheet that is not empty. Formats that store their column names give a table with those."""
    suffix = suffix_of(name)
    if suffix in TYPED_FILES:
        return [read_table(data, name, [])]
    with reading(name):
        if suffix in SPREADSHEETS:
            return read_spreadsheet_grids(data, name)
        text = as_text(data, name)
        if not text.strip():
            return []
        return [read_delimited_grid(text, name)]
