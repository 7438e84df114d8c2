"""Tables to bytes, in forms that keep users' text as text."""

import io
import warnings
from datetime import UTC, datetime
from pathlib import PurePath

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fieldwave.design.errors import InputError
from fieldwave.storage.tables.readers import SPREADSHEETS
from fieldwave.storage.tables.table import Table, to_text

SHEET_ROWS = 1_048_575
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)  # stamped into files, so that the same table gives the same bytes
_FORMULA = "[ \t\r\n]*[=+@-]"
_HARMLESS = r"[+-]?[\d\s().,/-]*|-\d[\d.]*[eE][+-]?\d+"  # numbers and phone numbers, which uploads need unchanged


def defused(text: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would run as a formula."""
    risky = text.str.match(_FORMULA).fillna(False)
    if risky.any():
        risky &= ~text.str.fullmatch(_HARMLESS)
    return text.mask(risky, "'" + text) if risky.any() else text


def undefused(text: pd.Series) -> pd.Series:
    return text.str.replace(f"^'({_FORMULA})", r"\1", regex=True) if text.str.startswith("'").any() else text


def to_csv(frame: pd.DataFrame) -> bytes:
    columns = [to_text(column) if column.dtype == object else column for _, column in frame.items()]
    columns = [defused(column) if isinstance(column.dtype, pd.StringDtype) else column for column in columns]
    names = defused(pd.Series(frame.columns, dtype="str"))
    table = pa.table([pa.array(column) for column in columns], names=list(names))
    special = [c.str.contains('[",\r\n]').any() for c in [names, *columns] if isinstance(c.dtype, pd.StringDtype)]
    quoting = "needed" if any(special) else "none"
    sink = io.BytesIO()
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(quoting_style=quoting, quoting_header=quoting))
    return sink.getvalue()


def to_xlsx(frame: pd.DataFrame, *, titled: bool = True) -> bytes:
    """Every cell is text, so nothing is run, rounded or stripped of its plus sign."""
    import xlsxwriter

    if len(frame) > SHEET_ROWS:
        raise InputError(f"A spreadsheet holds {SHEET_ROWS:,} rows, and a list has {len(frame):,}. Use CSV.")
    sink = io.BytesIO()
    with xlsxwriter.Workbook(sink, {"in_memory": True}) as book:
        book.set_properties({"created": _EPOCH})
        sheet = book.add_worksheet()
        text = book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for column, (title, cells) in enumerate(frame.items()):
            sheet.set_column(column, column, 22, text)
            for row, cell in enumerate([title, *cells.tolist()] if titled else cells.tolist()):
                sheet.write_string(row, column, str(cell))
    return sink.getvalue()


def to_parquet(frame: pd.DataFrame) -> bytes:
    return bytes(frame.to_parquet(index=False))


def to_stata(frame: pd.DataFrame, labels: dict[str, dict[float, str]] | None = None) -> bytes:
    sink = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about column names that had to become legal Stata names
        frame.to_stata(sink, write_index=False, version=118, value_labels=labels, time_stamp=_EPOCH)
    return sink.getvalue()


def rewritten(table: Table) -> bytes:
    """A table in the format that its name says, with its cells as they are."""
    suffix = PurePath(table.name).suffix.lower()
    named = table.frame.set_axis(table.header, axis=1)
    if suffix == ".dta":
        return to_stata(named, {table.header[position]: labels for position, labels in table.labels.items()})
    if suffix == ".parquet":
        return to_parquet(named)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return str(table.as_text().to_json(orient="records", lines=suffix != ".json", force_ascii=False)).encode()
    titled = any(table.header)
    if suffix in SPREADSHEETS:
        return to_xlsx(table.as_text(), titled=titled)
    text = str(table.as_text().to_csv(index=False, header=titled, sep=table.delimiter, lineterminator="\n"))
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # without the mark, Excel garbles accents
