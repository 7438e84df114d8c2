"""SPSS files, plain or compressed."""

import io
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fieldwave.storage.files import MAX_BYTES
from fieldwave.storage.packed import check_unpacked
from fieldwave.storage.tables.headers import check_width
from fieldwave.storage.tables.table import Table

_ZLIB = b"$FL3"  # how a .zsav file starts
_NUMBER_BYTES = 8


def read_spss(data: bytes, name: str, required: Sequence[str]) -> Table:
    """The stored codes, with their labels beside them. Values that the file declares missing are blank."""
    import pyreadstat

    _, description = pyreadstat.read_sav(io.BytesIO(data), metadataonly=True, output_format="dict")
    columns = len(description.column_names)
    check_width(name, columns)
    row_bytes = _NUMBER_BYTES * columns
    if data.startswith(_ZLIB):  # then long texts too can come out of almost nothing
        row_bytes = sum(description.variable_storage_width.values())
    check_unpacked(name, row_bytes * (description.number_rows or 0), MAX_BYTES)
    one_too_many = MAX_BYTES // row_bytes + 1  # the header need not give the number of rows
    frame, description = pyreadstat.read_sav(io.BytesIO(data), user_missing=True, row_limit=one_too_many)
    check_unpacked(name, row_bytes * len(frame), MAX_BYTES)

    place = {column: position for position, column in enumerate(frame.columns)}
    labels = {place[column]: names for column, names in description.variable_value_labels.items()}
    table = Table.from_frame(name, frame, labels)
    missing_ranges: dict[str, Any] = description.missing_ranges
    for column, ranges in missing_ranges.items():
        declared = pd.Series(False, frame.index)
        for bounds in ranges:
            declared |= frame[column].between(bounds["lo"], bounds["hi"])
        table.declare_missing(place[column], frame[column].where(declared))
    return table
