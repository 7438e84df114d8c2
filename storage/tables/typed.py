"""Formats that store their column names, so that there is no header to look for: Stata, Parquet and JSON."""

import io
import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from fieldwave.design.errors import InputError
from fieldwave.storage.files import MAX_BYTES, as_text
from fieldwave.storage.packed import check_unpacked
from fieldwave.storage.tables.coding import CODE_OF_LETTERED, LETTERED
from fieldwave.storage.tables.headers import check_width
from fieldwave.storage.tables.table import Table, ValueLabels, cell_text

MAX_CELLS = 500_000_000
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)  # numbers stay as they are spelt


def read_stata(data: bytes, name: str, required: Sequence[str]) -> Table:
    """The stored numbers, with their value labels beside them."""
    with warnings.catch_warnings(), pd.io.stata.StataReader(io.BytesIO(data)) as reader:
        warnings.simplefilter("ignore")
        frame = reader.read(convert_categoricals=False)
        label_sets = reader.value_labels()
        labels = _labels_by_column(data, label_sets)
        table = Table.from_frame(name, frame, labels)
        for position, codes in _lettered_missing(data, frame, labels).items():
            table.declare_missing(position, codes)
    return table


def _lettered_missing(data: bytes, frame: pd.DataFrame, labels: dict[int, ValueLabels]) -> dict[int, pd.Series]:
    """The codes of .a to .z, which the first reading leaves blank, in the columns whose labels name any of them."""
    positions = [position for position, names in labels.items() if names.keys() & LETTERED.keys()]
    if not positions:
        return {}
    titles = list(frame.columns[positions])
    again = pd.read_stata(
        io.BytesIO(data), columns=titles, convert_categoricals=False, convert_dates=False, convert_missing=True
    )
    codes = {}
    for position, title in zip(positions, titles, strict=True):
        letters = again[title][frame[title].isna()].map(str)
        codes[position] = letters.map(CODE_OF_LETTERED).reindex(frame.index)
    return codes


def _labels_by_column(data: bytes, label_sets: dict[str, ValueLabels]) -> dict[int, ValueLabels]:
    """The labels of each column that has any, by the column's position.

    Stata stores labels in named sets, which columns may share. pandas gives the sets but does not say which one a
    column uses, so pyreadstat reads that from the file's description of its columns.
    """
    if not label_sets:
        return {}
    import pyreadstat

    # Any bytes are valid Latin-1, so no note or label in another encoding can make the file unreadable.
    _, description = pyreadstat.read_dta(io.BytesIO(data), metadataonly=True, encoding="latin1", output_format="dict")
    labels = {}
    for position, column in enumerate(description.column_names):
        as_latin1 = description.variable_to_label.get(column, "")
        as_utf8 = as_latin1.encode("latin1").decode("utf-8", "replace")  # as Stata 14 and later store names
        for set_name in (as_latin1, as_utf8):
            if set_name in label_sets:
                labels[position] = label_sets[set_name]
    return labels


def read_parquet(data: bytes, name: str, required: Sequence[str]) -> Table:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells.", "Remove the columns that are not needed.")
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    check_unpacked(name, sum(group.total_byte_size for group in groups), MAX_BYTES)
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # long ids with blanks must not become floats
    frame = file.read().to_pandas(ignore_metadata=True, types_mapper=whole.get)
    return Table.from_frame(name, frame)


def read_json(data: bytes, name: str, required: Sequence[str]) -> Table:
    """A list of records, or one record a line. A file with no records is given the required columns."""
    text = as_text(data, name)
    if text.lstrip().startswith("["):
        word = "record"
        records = [dict(record) for record in _decoded(text, name, first_line=1)]
        numbers = list(range(1, len(records) + 1))
    else:
        word = "line"
        records = []
        numbers = []
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                records.append(dict(_decoded(line, name, first_line=number)))
                numbers.append(number)
    keys = dict.fromkeys(key for record in records for key in record)
    header = list(keys or required)
    check_width(name, len(header))
    columns = {}
    for key in header:
        columns[key] = [cell_text(record.get(key)) for record in records]
    return Table(name, header, pd.DataFrame(columns, dtype="str"), np.array(numbers, np.int64), word=word)


def _decoded(text: str, name: str, first_line: int) -> Any:
    """The JSON value in `text`, which starts on `first_line` of the file."""
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{name}, line {line}: not valid JSON ({error.msg}).", "Export the file again.") from None
