"""Tables to bytes, in forms that keep users' text as text."""

import io
import warnings
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fieldwave.design.errors import InputError
from fieldwave.storage.tables.table import ValueLabels, to_text

SHEET_ROWS = 1_048_575
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)  # stamped into files, so that the same table gives the same bytes
_FORMULA = "[ \t\r\n]*[=+@-]"
# What starts like a formula but can call nothing: digits and punctuation, or a negative number with an exponent.
# Uploads need such cells unchanged. It says what is safe, so it must not widen with what counts as a phone number.
_HARMLESS = r"[+-]?[\d\s().,/-]*|-\d[\d.]*[eE][+-]?\d+"


def defused(text: pd.Series) -> pd.Series:
    """The text with an apostrophe before whatever a spreadsheet would run as a formula."""
    risky = text.str.match(_FORMULA).fillna(False)
    if risky.any():
        risky &= ~text.str.fullmatch(_HARMLESS)
    if not risky.any():
        return text
    return text.mask(risky, "'" + text)


def undefused(text: pd.Series) -> pd.Series:
    """The text without the apostrophes that `defused` adds."""
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def to_csv(frame: pd.DataFrame) -> bytes:
    """UTF-8, with formulas defused. Text is quoted only if some cell or title needs it."""
    names = defused(pd.Series(frame.columns, dtype="str"))
    texts = [names]
    arrays = []
    for _, column in frame.items():
        if column.dtype == object:
            column = to_text(column)
        if isinstance(column.dtype, pd.StringDtype):
            column = defused(column)
            texts.append(column)
        arrays.append(pa.array(column))
    needs_quotes = any(text.str.contains('[",\r\n]').any() for text in texts)
    quoting = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(quoting_style=quoting, quoting_header=quoting)
    sink = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(arrays, names=list(names)), sink, options)
    return sink.getvalue()


def to_xlsx(frame: pd.DataFrame, *, titled: bool = True) -> bytes:
    """Every cell is text, so nothing is run, rounded or stripped of its plus sign."""
    import xlsxwriter

    if len(frame) > SHEET_ROWS:
        raise InputError(f"A spreadsheet holds {SHEET_ROWS:,} rows, and a list has {len(frame):,}.", "Use CSV.")
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink, {"in_memory": True}) as book:
        book.set_properties({"created": _EPOCH})
        sheet = book.add_worksheet()
        text = book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for column, (title, cells) in enumerate(frame.items()):
            sheet.set_column(column, column, 22, text)
            values = cells.tolist()
            if titled:
                values.insert(0, title)
            for row, cell in enumerate(values):
                sheet.write_string(row, column, str(cell))
    return sink.getvalue()


def to_parquet(frame: pd.DataFrame) -> bytes:
    return bytes(frame.to_parquet(index=False))


def to_stata(frame: pd.DataFrame, labels: dict[str, ValueLabels] | None = None) -> bytes:
    sink = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about column names that had to become legal Stata names
        frame.to_stata(sink, write_index=False, version=118, value_labels=labels, time_stamp=_EPOCH)
    return sink.getvalue()
