"""A table's file with some rows and cells changed, and the rest as it was."""

import csv
import io
import json
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fieldwave.storage.files import suffix_of
from fieldwave.storage.tables.readers import JSON_FILES
from fieldwave.storage.tables.table import Table, to_text

_DESCRIPTION = b"fieldwave"  # among a frozen table's metadata


@dataclass
class Edits:
    """Rows are numbered from 0, and columns by their position."""

    dropped: set[int] = field(default_factory=set)
    cells: dict[int, dict[int, str]] = field(default_factory=dict)  # by row, and then by column

    def put(self, position: int, new: pd.Series) -> None:
        """Give the column these cells, which are indexed by row."""
        for row, text in zip(new.index.tolist(), new.tolist(), strict=True):
            self.cells.setdefault(row, {})[position] = text

    def __bool__(self) -> bool:
        return bool(self.dropped or self.cells)


def codec_of(data: bytes) -> str | None:
    """One that decodes a text file and encodes it to the same bytes again, given `surrogateescape`. None if no text."""
    top = data[:4000]
    for codec, mark, high_bytes in (("utf-16-le", b"\xff\xfe", top[1::2]), ("utf-16-be", b"\xfe\xff", top[::2])):
        if top.startswith(mark) or 4 * high_bytes.count(0) > 3 * len(high_bytes):
            text = data.decode(codec, "replace")
            return None if "\0" in text or "\ufffd" in text else codec
    if b"\0" in data:
        return None
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        return None if any(control in top for control in b"\x01\x02\x03\x04\x05\x06") else "cp1252"
    return "utf-8"


def edited(table: Table, edits: Edits) -> Table:
    """A column in which a cell changes becomes text."""
    new = copy(table)
    new.frame = table.frame.copy()
    new.labels = dict(table.labels)
    new.missing = dict(table.missing)
    for position in {position for cells in edits.cells.values() for position in cells}:
        changes = {row: cells[position] for row, cells in edits.cells.items() if position in cells}
        column = table.text_at(position).copy()
        column.iloc[list(changes)] = list(changes.values())
        new.frame[position] = column
        new.labels.pop(position, None)
        new.missing.pop(position, None)
    return new.keep(~np.isin(np.arange(len(table)), list(edits.dropped)))


def rewritten(text: str, table: Table, edits: Edits, redacted: Callable[[str], str]) -> str:
    """The text of the delimited or JSON file that `table` was read from, with the edits.

    Rows that do not change keep every character. Whatever stands above the first row is `redacted`.
    """
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    if suffix_of(table.name) in JSON_FILES:
        return mark + _rewritten_json(text, table, edits)
    lines = list(io.StringIO(text, newline=""))
    top = int(table.lines[0]) - 1 if len(table) else len(lines)
    changed = sorted({*edits.dropped, *edits.cells})
    for row, cells in zip(changed, table.keep(np.array(changed, int)).as_text().to_numpy().tolist(), strict=True):
        breaks = len(list(io.StringIO(",".join([*cells, "."]), newline=""))) - 1
        start = int(table.lines[row]) - 1 - (0 if any(table.header) else breaks)  # a grid has each row's last line
        last = lines[start + breaks]
        record = io.StringIO()
        if row not in edits.dropped:
            new = [edits.cells[row].get(position, cell) for position, cell in enumerate(cells)]
            csv.writer(record, delimiter=table.delimiter).writerow(new)
        ending = "" if row in edits.dropped else last[len(last.rstrip("\r\n")) :]
        lines[start : start + breaks + 1] = [record.getvalue().removesuffix("\r\n") + ending, *[""] * breaks]
    return mark + redacted("".join(lines[:top])) + "".join(lines[top:])


def _rewritten_json(text: str, table: Table, edits: Edits) -> str:
    is_list = text.lstrip().startswith("[")
    records = [json.dumps(each, ensure_ascii=False) for each in json.loads(text)] if is_list else text.split("\n")
    for row, cells in edits.cells.items():
        place = table.lines[row] - 1
        record = json.loads(records[place])
        positions = {title: table.position(title.strip()) for title in record}
        new = {title: cells[position] for title, position in positions.items() if position in cells}
        records[place] = json.dumps(record | new, ensure_ascii=False)
    dropped = {table.lines[row] - 1 for row in edits.dropped}
    kept = [record for place, record in enumerate(records) if place not in dropped]
    return "[\n" + ",\n".join(kept) + "\n]\n" if is_list else "\n".join(kept)


def frozen(table: Table) -> bytes:
    """The table just as it was read from a file of any format, as a Parquet file that `thawed` reads."""
    columns = {"line": pd.Series(table.lines)}
    for position, column in table.frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.remove_unused_categories()
        columns[str(position)] = to_text(column) if column.dtype == object else column
    description = {
        "header": table.header,
        "delimiter": table.delimiter,
        "word": table.word,
        "labels": [(position, list(names.items())) for position, names in table.labels.items()],
        "missing": [(position, list(codes.dropna().items())) for position, codes in table.missing.items()],
    }
    stored = pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False)
    described = json.dumps(description, default=np.generic.item, ensure_ascii=False)
    metadata = stored.schema.metadata | {_DESCRIPTION: described}
    sink = io.BytesIO()
    pyarrow.parquet.write_table(stored.replace_schema_metadata(metadata), sink)
    return sink.getvalue()


def thawed(data: bytes, name: str) -> Table:
    stored = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    description = json.loads(stored.schema.metadata[_DESCRIPTION])
    frame = stored.to_pandas()
    lines = frame.pop("line").to_numpy()
    labels = {position: dict(names) for position, names in description.pop("labels")}
    missing = description.pop("missing")
    table = Table(name, frame=frame, lines=lines, labels=labels, **description)
    table.missing = {position: pd.Series(dict(codes)).reindex(frame.index) for position, codes in missing}
    return table
