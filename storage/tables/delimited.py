"""CSV and its relatives: text in which a delimiter separates the cells.

A record is one row of cells. It takes several lines of the file if a quoted cell holds a line break.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Ints
from fieldwave.storage.files import as_text
from fieldwave.storage.tables.headers import HEADER_LINES, check_width, find_header, missing_columns
from fieldwave.storage.tables.table import Table

DELIMITERS = ",;\t|"
_MAX_RECORD = 1 << 23  # characters
_MAX_TOP = 2_000_000  # characters in which the header is looked for
_END_OF_FILE = "\x1a"  # as DOS programs mark it


class _BadQuote(Exception):
    """A quotation mark in the next record is not closed."""


def read_delimited(data: bytes, name: str, required: Sequence[str]) -> Table:
    """The rows below the header, as text. Each is numbered by the line on which it starts."""
    text = as_text(data, name).rstrip(_END_OF_FILE)
    top = list(islice(_lines(text[:_MAX_TOP]), HEADER_LINES))
    skipped, delimiter, header = _layout(top, name, required)
    start = sum(map(len, top[:skipped]))
    records, lines = _even_records(text[start:], name, delimiter, skipped, len(header))
    return Table(name, header, records.slice(1).to_pandas(), lines[1:], delimiter=delimiter, word="line")


def read_delimited_grid(text: str, name: str) -> Table:
    """Every record, however many cells it has. Each is numbered by the line on which it ends."""
    delimiter = _commonest_delimiter(text)
    rows = []
    lines = [0]
    try:
        for last_line, cells in _records(text, delimiter):
            rows.append(cells)
            lines.append(last_line)
    except _BadQuote:
        raise _unclosed(name, lines[-1] + 1) from None
    _refuse_swallowed_rows(name, rows, lines, delimiter)
    width = max([1, *map(len, rows)])
    check_width(name, width)
    for cells in rows:
        if len(cells) < width:
            cells += [""] * (width - len(cells))
    return Table.untitled(name, pd.DataFrame(rows), lines[1:], delimiter=delimiter, word="line")


def _refuse_swallowed_rows(name: str, rows: list[list[str]], ends: list[int], delimiter: str) -> None:
    """Two stray quotation marks make one cell of the rows between them. Its lines then have as many cells as rows do.

    `ends` is 0, followed by the line on which each row ends.
    """
    of_several_lines = np.flatnonzero(np.diff(ends) > 1)
    if not len(of_several_lines):
        return
    usual_widths = {len(cells) for cells in rows[1:]}  # the first row may be a title
    for row in of_several_lines:
        later_lines = [line for cell in rows[row] for line in cell.splitlines()[1:] if line.strip()]
        widths = {line.count(delimiter) + 1 for line in later_lines}
        if widths & usual_widths or len(rows[row]) in widths:
            raise InputError(
                f"{name}, line {ends[row] + 1}: a quotation mark is opened and not closed until line {ends[row + 1]}.",
                "Remove both marks or, if this is one cell, put it on one line.",
            )


def _unclosed(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}: a quotation mark is opened and not properly closed.", "Close it or remove it."
    )


def _lines(text: str) -> Iterator[str]:
    """Each line with its own line ending, as the csv module needs them."""
    return io.StringIO(text, newline="")


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's last line and its cells. Strict, because a stray quote can swallow the rows after it."""
    csv.field_size_limit(_MAX_RECORD)
    reader = csv.reader(_lines(text), delimiter=delimiter, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:
        raise _BadQuote from None


def _layout(top: list[str], name: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The number of lines above the header, the delimiter and the header: those that give the required names."""
    layouts = []
    for skipped in range(len(top)):
        for delimiter in DELIMITERS:
            cells = next(csv.reader(top[skipped:], delimiter=delimiter))
            layouts.append((skipped, delimiter, cells))
    best, lacking = find_header([cells for _, _, cells in layouts], required)
    skipped, delimiter, header = layouts[best]
    if lacking:
        raise missing_columns(name, lacking, header)
    check_width(name, len(header))
    return skipped, delimiter, header


def _commonest_delimiter(text: str) -> str:
    """The delimiter that most lines have, for a file with no known column name to go by."""
    lines = text.splitlines()

    def lines_with(delimiter: str) -> int:
        return sum(delimiter in line for line in lines)

    return max(DELIMITERS, key=lines_with)


def _even_records(text: str, name: str, delimiter: str, skipped: int, width: int) -> tuple[pa.Table, Ints]:
    """Records of `width` cells each, and the line on which each starts, for text that follows `skipped` lines.

    Arrow is quick but counts no lines, so `_first_lines` reads the text again unless each line is one record.
    """
    uneven = False

    def on_uneven(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal uneven
        uneven = True
        has_content = row.text.strip(f" \t{delimiter}")
        return "error" if has_content else "skip"

    ended = text if text.endswith("\n") else text + "\n"
    columns = [str(position) for position in range(width)]
    try:
        records = pyarrow.csv.read_csv(
            pa.BufferReader(ended.encode()),
            pyarrow.csv.ReadOptions(column_names=columns, block_size=_MAX_RECORD),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
    except pa.ArrowInvalid:
        _first_lines(text, name, delimiter, skipped, width)  # for an error that names the line
        raise
    if uneven or _quotes_hide_lines(ended, len(records)):
        return records, _first_lines(text, name, delimiter, skipped, width)
    return records, np.arange(len(records)) + skipped + 1


def _quotes_hide_lines(text: str, records: int) -> bool:
    """Whether a quoted cell may hold a line break, or be left open. The text ends with a line break."""
    if '"' not in text:
        return False
    return records != text.count("\n") or text.count('"') % 2 == 1


def _first_lines(text: str, name: str, delimiter: str, skipped: int, width: int) -> Ints:
    """The line on which each record starts. A record of another width is passed over if blank, and else refused."""
    lines = []
    line = skipped + 1
    try:
        for last_line, cells in _records(text, delimiter):
            if len(cells) in (0, width):
                lines.append(line)
            elif "".join(cells).strip():
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells where the header has {width}.",
                    "Look for an unquoted separator, a note below the table or a file that was cut off.",
                )
            line = skipped + last_line + 1
    except _BadQuote:
        raise _unclosed(name, line) from None
    return np.array(lines)
