"""Files to Tables. The declared column names find the header row and the delimiter; nothing is sniffed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools
from fieldwave.storage.files import read_bytes, suffix_of
from fieldwave.storage.tables.delimited import read_delimited
from fieldwave.storage.tables.headers import missing_columns
from fieldwave.storage.tables.spreadsheets import read_spreadsheet
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.typed import read_json, read_parquet, read_stata

FileOrFrame: TypeAlias = str | Path | pd.DataFrame
JSON_FILES = (".json", ".jsonl", ".ndjson")
TYPED_FILES = (".dta", ".parquet", *JSON_FILES)
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_READERS = {  # any other file is read as delimited text
    ".dta": read_stata,
    ".parquet": read_parquet,
    **dict.fromkeys(JSON_FILES, read_json),
    **dict.fromkeys(SPREADSHEETS, read_spreadsheet),
}


def open_table(source: FileOrFrame, required: Sequence[str]) -> Table:
    """Like `read_table`, from a path or a data frame."""
    if isinstance(source, pd.DataFrame):
        return _checked(Table.from_frame("The table", source), required)
    return read_table(read_bytes(Path(source)), str(source), required)


def read_table(data: bytes, name: str, required: Sequence[str]) -> Table:
    """Every row that is not empty. Text files and spreadsheets give text columns, so ids keep their zeros.

    Args:
        data: The file's content.
        name: What errors call the file. Its suffix gives the format.
        required: The columns that the file must have.
    """
    if not data or data.isspace():
        raise InputError(f"{name} is empty.", "If it is still being copied, run again when it is whole.")
    reader = _READERS.get(suffix_of(name), read_delimited)
    with reading(name):
        return _checked(reader(data, name, required), required)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a format's library raises for a damaged file into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        kind = suffix_of(name) or "text"
        raise InputError(
            f"{name} is not a readable {kind} file.",
            "If it is still being copied, run again when it is whole; otherwise export it again.",
            seen=[error],
        ) from None


def _checked(table: Table, required: Sequence[str]) -> Table:
    """The table's rows of data, if it has each required column."""
    lacking = [column for column in required if column not in table]
    if lacking:
        raise missing_columns(table.name, lacking, table.header)
    for column in required:
        table.position(column)  # refuses different columns of one name
    keep = _filled_rows(table)
    if _has_qualtrics_header(table):
        keep[:2] = False
    if keep.all():
        return table
    return table.keep(keep)


def _filled_rows(table: Table) -> Bools:
    """Which rows have something in any cell. Each column is searched only in the rows that are empty so far."""
    empty = np.arange(len(table))
    for _, column in table.frame.items():
        if len(empty) < len(table):
            column = column.iloc[empty]
        empty = empty[_blank(column).to_numpy()]
    filled = np.ones(len(table), bool)
    filled[empty] = False
    return filled


def _blank(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").str.strip() == ""
    return column.isna()


def _has_qualtrics_header(table: Table) -> bool:
    """Qualtrics puts two more rows under the header: the questions, and their import ids."""
    return len(table) > 1 and str(table.frame.iloc[1, 0]).startswith('{"ImportId"')
