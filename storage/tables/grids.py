"""Files whose columns nobody has declared, such as opt-out lists and notes.

A grid is a Table that keeps every row of such a file, the first too, under blank titles.
"""

from fieldwave.storage.files import as_text
from fieldwave.storage.tables.delimited import read_delimited_grid
from fieldwave.storage.tables.foreign import require_text
from fieldwave.storage.tables.readers import SELF_TITLED, SPREADSHEETS, File, read_file, reading, unpacked
from fieldwave.storage.tables.spreadsheets import read_spreadsheet_grids
from fieldwave.storage.tables.table import Table


def read_grids(data: bytes, name: str) -> list[Table]:
    """A grid for each sheet and each packed file that is not empty. Formats that store column names keep those."""
    return [grid for file in unpacked(data, name) for grid in _grids(file)]


def _grids(file: File) -> list[Table]:
    if file.suffix in SELF_TITLED:
        return [read_file(file, [])]
    with reading(file):
        if file.suffix in SPREADSHEETS:
            return read_spreadsheet_grids(file.data, file.name)
        require_text(file.data, file.name, file.suffix)
        text = as_text(file.data, file.name)
        if not text.strip():
            return []
        return [read_delimited_grid(text, file.name)]
