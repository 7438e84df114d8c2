"""Ids and contact details: how they are compared, and the one rewritable file that holds them.

A tag is a keyed hash of an id or address, which stands for it in the ledger.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw import keys
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.people import emails, phones
from fieldwave.storage.tables.readers import File, reading
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import undefused

PLACEHOLDER = "erased-"  # followed by the 16 hexadecimal digits of the person's tag
_BATCH = 100_000  # values that are held as Python objects at one time


def normalised(text: pd.Series, kind: str = "text", region: str | None = None, *, to_send: bool = False) -> pd.Series:
    """One spelling for each value. Of addresses or numbers it is the first in the cell, or "" if none is valid.

    Args:
        text: The values as they were typed.
        kind: "email", "phone", or "text" for ids. An id keeps its case unless it has an @.
        region: The country of phone numbers that have no country's code.
        to_send: Whether a number must be one that can be dialled, and not only one that can be recognised.
    """
    text = undefused(text)
    if kind == "text":
        is_address = text.str.contains("@", regex=False)
        if is_address.any():
            return text.mask(is_address, text.str.lower())
        return text
    ready = text.str.startswith(PLACEHOLDER)
    if kind == "email":
        ready |= text.str.fullmatch(emails.PLAIN)
    others = text[~ready]
    distinct = pd.Series(others.unique(), dtype="str")
    spelt = (
        emails.first_valid(distinct)
        if kind == "email"
        else phones.international(distinct, region, doubtful=not to_send)
    )
    respelt = others.map(spelt.set_axis(distinct)).astype("str")
    return text.where(ready, respelt).str.lower()


def loosened(text: pd.Series) -> pd.Series:
    """An id after a spreadsheet or a typist: no case, and no plus, leading zeros or ".0" on a number."""
    return undefused(text).str.lower().str.replace(r"^\+?0*(\d+)(\.0+)?$", r"\1", regex=True)


def among(text: pd.Series, others: pd.Series) -> Bools:
    """`isin` without pandas' Python loop over `others`."""
    ours = pa.array(text, pa.large_string())
    theirs = pa.array(others, pa.large_string())
    return np.asarray(pyarrow.compute.is_in(ours, theirs), bool)


def tags_among(found: Words, others: Words) -> Bools:
    """`isin`, with a hash table of whichever is shorter."""
    if len(others) > len(found):
        others = others[tags_among(others, found)]
    return np.asarray(pyarrow.compute.is_in(pa.array(found), pa.array(others)), bool)


def tags(secret: bytes, text: pd.Series, label: str = "person") -> Words:
    """Each value's tag. An erased person's placeholder gives the tag that it spells."""
    found = keys.tags(secret, label, _encoded(text))
    if text.str.startswith(PLACEHOLDER).any():
        erased = text.str.fullmatch(PLACEHOLDER + "[0-9a-f]{16}").to_numpy()
        spelt = [int(value.removeprefix(PLACEHOLDER), 16) for value in text[erased]]
        found[erased] = np.array(spelt, np.uint64)
    return found


def _encoded(text: pd.Series) -> Iterator[bytes]:
    for start in range(0, len(text), _BATCH):
        batch = pa.array(text.iloc[start : start + _BATCH])
        yield from batch.cast(pa.large_binary()).to_pylist()


def people_from(data: bytes, name: str, units: Ints | None = None) -> Table:
    """Some or all rows of a private copy of the roster."""
    with reading(File(name, ".parquet", data)):
        stored = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    if units is None:
        units = np.arange(len(stored))
    elif len(units) < len(stored) or (np.diff(units) < 0).any():
        stored = stored.take(units)
    return Table(name, stored.column_names, stored.to_pandas(), units + 1)


def placeholder(tag: int) -> str:
    return f"{PLACEHOLDER}{tag:016x}"


def locate(known: Words, wanted: Words) -> Ints:
    """The position in `known` of each wanted tag (the last, if it repeats), or −1."""
    codes, distinct = pd.factorize(wanted)
    code_of_known = pd.Index(distinct).get_indexer(known)
    is_wanted = code_of_known >= 0
    positions = np.full(len(distinct), -1)
    positions[code_of_known[is_wanted]] = np.flatnonzero(is_wanted)
    return np.asarray(positions[codes])
