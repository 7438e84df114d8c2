"""Ids and contact details as people type and paste them."""

import unicodedata
from functools import cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute

_INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2212"


@cache
def _plain_characters() -> dict[int, str]:
    digits = {point: str(unicodedata.decimal(chr(point))) for point in range(128, 0x10000) if chr(point).isdecimal()}
    marks = dict.fromkeys(_INVISIBLE, "") | dict.fromkeys(_DASHES, "-") | {"\u2019": "'"}
    return digits | {ord(mark): plain for mark, plain in marks.items()}


def plainly_typed(cells: pd.Series) -> pd.Series:
    """The text with plain digits, spaces and dashes, and without the invisible marks that pasting brings along."""
    unusual = ~cells.str.isascii().to_numpy(bool)
    if not unusual.any():
        return cells
    cells = cells.copy()
    cells[unusual] = cells[unusual].str.normalize("NFKC").str.translate(_plain_characters()).to_numpy()
    return cells


def pieces(cells: pd.Series, separator: str) -> pd.Series:
    """The parts of each cell that are not empty, under the cell's index. `separator` is a regular expression."""
    text = pa.array(cells, pa.large_string())
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    lists = pyarrow.compute.split_pattern_regex(text, separator)
    places = pyarrow.compute.list_parent_indices(lists).to_numpy()
    parts = pd.Series(lists.flatten(), index=cells.index[places], dtype="str")
    return parts[parts != ""]
