"""Files to Tables. The declared column names find the header row and the delimiter; nothing is sniffed."""

import csv
import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fieldwave.design.errors import InputError, MissingColumns
from fieldwave.methods.arrays import Ints
from fieldwave.storage.files import MAX_BYTES, as_text, read_bytes
from fieldwave.storage.tables.table import Table, cell_text, plain, to_text

HEADER_LINES = 50
MAX_COLUMNS = 5000
MAX_CELLS = 500_000_000
DELIMITERS = ",;\t|"
TYPED_FILES = (".dta", ".parquet", ".json", ".jsonl", ".ndjson")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
FileOrFrame: TypeAlias = str | Path | pd.DataFrame


def open_table(source: FileOrFrame, required: Sequence[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        return _checked(_from_frame("The table", source), required)
    return read_table(read_bytes(Path(source)), str(source), required)


def read_table(data: bytes, name: str, required: Sequence[str]) -> Table:
    """Every row that is not empty. Text files and spreadsheets give text columns, so ids keep their zeros."""
    if not data or data.isspace():
        raise InputError(f"{name} is empty. If it is still being copied, run again when it is whole.")
    suffix = PurePath(name).suffix.lower()
    reader = _spreadsheet if suffix in SPREADSHEETS else _READERS.get(suffix, _delimited)
    with reading(name):
        return _checked(reader(data, name, required), required)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Each format's library has its own errors for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not a readable {PurePath(name).suffix.lower() or 'text'} file. If it is still being copied, "
            "run again when it is whole; otherwise export it again.",
            seen=[error],
        ) from None


def _checked(table: Table, required: Sequence[str]) -> Table:
    if lacking := [column for column in required if column not in table]:
        raise _no_header(table.name, lacking, table.header)
    for column in required:
        table.position(column)
    empty = np.arange(len(table))
    for _, column in table.frame.items():
        part = column if len(empty) == len(table) else column.iloc[empty]
        text = isinstance(part.dtype, pd.StringDtype)
        empty = empty[(part.fillna("").str.strip() == "" if text else part.isna()).to_numpy()]
    keep = np.ones(len(table), bool)
    keep[empty] = False
    if len(table) > 1 and str(table.frame.iloc[1, 0]).startswith('{"ImportId"'):  # Qualtrics' two extra header rows
        keep[:2] = False
    return table if keep.all() else table.keep(keep)


def _find_header(candidates: Iterable[Sequence[str]], required: Sequence[str]) -> tuple[int, list[str]]:
    """The position of the row that lacks the fewest names (then the fullest, then the first), and what it lacks."""
    scored = []
    for index, cells in enumerate(candidates):
        present = {plain(cell) for cell in cells[:MAX_COLUMNS]} - {""}
        lacking = [name for name in required if plain(name) not in present]
        scored.append((len(lacking), -len(present), index, lacking))
    return min(scored)[2:] if scored else (0, list(required))


def _no_header(name: str, lacking: list[str], cells: Sequence[str]) -> InputError:
    names = ", ".join(f"'{column}'" for column in dict.fromkeys(lacking))
    error = MissingColumns(
        f"{name} has no column {names} in its header row. Check the spelling there.", seen=cells[:30]
    )
    error.columns = lacking
    return error


def _delimited(data: bytes, name: str, required: Sequence[str]) -> Table:
    text = as_text(data, name).rstrip("\x1a")
    top = list(islice(io.StringIO(text[:2_000_000], newline=""), HEADER_LINES))
    options = [(line, mark) for line in range(len(top)) for mark in DELIMITERS]
    rows = [next(csv.reader(top[line:], delimiter=mark)) for line, mark in options]
    best, lacking = _find_header(rows, required)
    (skip, mark), header = options[best], rows[best]
    if lacking or len(header) > MAX_COLUMNS:
        raise _no_header(name, lacking, header) if lacking else InputError(f"{name} has over {MAX_COLUMNS} columns.")
    start = sum(map(len, top[:skip]))
    text = text[start:]
    uneven: list[int] = []

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(1)
        return "error" if row.text.strip(f" \t{mark}") else "skip"

    names = [str(index) for index in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader((text if text.endswith("\n") else text + "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(
                delimiter=mark, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        _record_lines(text, name, mark, skip, len(header))
        raise
    lines: Ints = np.arange(len(table)) + skip + 1
    if uneven or ('"' in text and (len(table) != _line_count(text) or text.count('"') % 2)):
        lines = _record_lines(text, name, mark, skip, len(header))
    return Table(name, header, table.slice(1).to_pandas(), lines[1:], delimiter=mark, word="line")


def _line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def _record_lines(text: str, name: str, mark: str, skip: int, width: int) -> Ints:
    """The line on which each record starts. Strict, because a stray quote can swallow the rows after it."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark, strict=True)
    lines = []
    line = skip + 1
    csv.field_size_limit(1 << 23)
    try:
        for cells in reader:
            if len(cells) in (0, width):
                lines.append(line)
            elif "".join(cells).strip():
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells where the header has {width}. "
                    "Look for an unquoted separator, a note below the table or a file that was cut off."
                )
            line = skip + reader.line_num + 1
    except csv.Error:
        raise InputError(f"{name}, line {line}: a quotation mark is opened and not properly closed.") from None
    return np.array(lines)


def read_sheets(data: bytes, name: str) -> dict[str, pd.DataFrame]:
    parts = zipfile.ZipFile(buffer).infolist() if zipfile.is_zipfile(buffer := io.BytesIO(data)) else []
    if sum(part.file_size for part in parts) > MAX_BYTES // 2:
        raise InputError(f"{name} unpacks to more than {MAX_BYTES // 2_000_000} MB. Save it as CSV.")
    return dict(pd.read_excel(io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"))


def _spreadsheet(data: bytes, name: str, required: Sequence[str]) -> Table:
    sheets = read_sheets(data, name)
    found: dict[str, Table] = {}
    closest = InputError(f"{name} is empty.")
    for title, sheet in reversed(sheets.items()):
        rows = [[cell_text(cell) for cell in row] for row in sheet.head(HEADER_LINES).to_numpy()]
        best, lacking = _find_header(rows, required)
        if rows and lacking:
            closest = _no_header(name, lacking, rows[best])
        elif rows:
            body = pd.DataFrame({index: to_text(column) for index, column in sheet[best + 1 :].items()})
            found[title] = Table(name, rows[best], body, np.arange(len(body)) + best + 2)
            found[title].sheets = sum(not each.empty for each in sheets.values())
    if len(found) > 1:
        raise InputError(f"{name} has these columns on {len(found)} sheets. Save one sheet a file.", seen=found)
    if not found:
        raise closest
    return found.popitem()[1]


def _from_frame(name: str, frame: pd.DataFrame, labels: dict[int, dict[float, str]] | None = None) -> Table:
    return Table(name, list(map(str, frame.columns)), frame, np.arange(1, len(frame) + 1), labels=labels)


def _stata(data: bytes, name: str, required: Sequence[str]) -> Table:
    with warnings.catch_warnings(), pd.io.stata.StataReader(io.BytesIO(data)) as reader:
        warnings.simplefilter("ignore")
        frame = reader.read(convert_categoricals=False)
        sets = reader.value_labels()
        # pandas has no public record of which label set a variable uses, and its own conversion loses the numbers.
        labels = {index: sets[title] for index, title in enumerate(reader._lbllist) if title in sets}
    return _from_frame(name, frame, labels)


def _parquet(data: bytes, name: str, required: Sequence[str]) -> Table:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells.")
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # long ids with blanks must not become floats
    return _from_frame(name, file.read().to_pandas(ignore_metadata=True, types_mapper=whole.get))


def _json(data: bytes, name: str, required: Sequence[str]) -> Table:
    """A list of records, or one record a line."""
    text = as_text(data, name)
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    listed = text.lstrip().startswith("[")
    records, lines = list[dict[str, Any]](), list[int]()
    for line, part in enumerate([text] if listed else text.split("\n"), 1):
        try:
            found = decode(part) if listed else [decode(part)] if part.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}).") from None
        records += [dict(record) for record in found]
        lines += range(1, len(found) + 1) if listed else [line] * len(found)
    header = list(dict.fromkeys(key for record in records for key in record)) or list(required)
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS} columns.")
    frame = pd.DataFrame({key: [cell_text(record.get(key)) for record in records] for key in header}, dtype="str")
    return Table(name, header, frame, np.array(lines, np.int64), word="record" if listed else "line")


_READERS = {".dta": _stata, ".parquet": _parquet, ".json": _json, ".jsonl": _json, ".ndjson": _json}
