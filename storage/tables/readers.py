"""Files to Tables. The declared column names find the header row and the delimiter; nothing is sniffed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError, MissingColumns
from fieldwave.methods.arrays import Bools
from fieldwave.storage.files import read_bytes, suffix_of
from fieldwave.storage.packed import PACKED, members
from fieldwave.storage.tables.delimited import read_delimited
from fieldwave.storage.tables.foreign import require_text
from fieldwave.storage.tables.headers import missing_columns, the_one_table
from fieldwave.storage.tables.r_files import read_r
from fieldwave.storage.tables.spreadsheets import read_spreadsheet
from fieldwave.storage.tables.spss import read_spss
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.typed import read_json, read_parquet, read_stata

FileOrFrame: TypeAlias = str | Path | pd.DataFrame
JSON_FILES = (".json", ".jsonl", ".ndjson")
SPSS_FILES = (".sav", ".zsav")
R_FILES = (".rds", ".rdata", ".rda")
TYPED_FILES = (".dta", ".parquet", *JSON_FILES)
SELF_TITLED = (*TYPED_FILES, *SPSS_FILES, *R_FILES)  # the formats that store their column names
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_READERS = {  # any other file is read as delimited text
    ".dta": read_stata,
    ".parquet": read_parquet,
    **dict.fromkeys(SPSS_FILES, read_spss),
    **dict.fromkeys(R_FILES, read_r),
    **dict.fromkeys(JSON_FILES, read_json),
    **dict.fromkeys(SPREADSHEETS, read_spreadsheet),
}
_ONLY_TABLES = {".csv", ".tsv", *_READERS} - {".json"}  # a .txt or .json file beside a table may describe it


class File(NamedTuple):
    name: str  # what errors call it
    suffix: str  # which gives the format
    data: bytes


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
    files = unpacked(data, name)
    if len(files) == 1:
        return read_file(files[0], required)
    tables = {}
    failures = []
    for file in files:
        try:
            tables[file.name] = read_file(file, required)
        except MissingColumns as error:
            failures.append(error)
        except InputError:
            if file.suffix in _ONLY_TABLES and file.data.strip():  # it may be the table that was meant
                raise
    if tables:
        return the_one_table(name, tables, required, "files")
    if failures:
        raise min(failures, key=lambda error: len(error.columns))
    raise InputError(f"{name} holds no table.", "Put a CSV file in it.")


def unpacked(data: bytes, name: str) -> list[File]:
    """The file itself, or the files in it if it is a pack. Those go by their places, as a name could be a person's."""
    if suffix_of(name) not in PACKED or not data:
        return [File(name, suffix_of(name), data)]
    inside = members(data, name)
    if len(inside) == 1:
        return [File(name, suffix_of(inside[0].name), inside[0].data)]
    return [File(f"File {place} in {name}", suffix_of(each.name), each.data) for place, each in enumerate(inside, 1)]


def read_file(file: File, required: Sequence[str]) -> Table:
    """`read_table` for a file that is no pack."""
    if not file.data or file.data.isspace():
        raise InputError(f"{file.name} is empty.", "If it is still being copied, run again when it is whole.")
    if file.suffix not in _READERS:
        require_text(file.data, file.name, file.suffix)
    reader = _READERS.get(file.suffix, read_delimited)
    with reading(file):
        return _checked(reader(file.data, file.name, required), required)


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turn whatever a format's library raises for a damaged file into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{file.name} is not a readable {file.suffix or 'text'} file.",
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
