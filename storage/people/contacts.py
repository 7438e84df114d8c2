"""Email addresses and phone numbers, found wherever they stand in a table.

A contact's key is the form in which it is compared: an address in lower case, or the last digits of a number.
Its tag is a keyed hash of that, which the ledger may hold.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools
from fieldwave.storage.people import identities, phones
from fieldwave.storage.tables.table import Table

SAMPLE = 2000  # rows that are looked at to tell what a column holds
_ADDRESS_SIGN = re.compile(r"\S@\S")


def keys(text: pd.Series) -> pd.Series:
    """The key of each cell that is an email address or a phone number, by row. Other cells are left out."""
    emails = text[text.str.contains("@", regex=False)]
    return pd.concat([emails.str.strip().str.lower(), phones.keys(text)])


def named_in(text: str) -> bool:
    """Whether running text holds something like an email address or a phone number."""
    return _ADDRESS_SIGN.search(text) is not None or phones.any_in(text)


def anywhere(table: Table) -> pd.Series:
    """The keys in all columns, indexed by row."""
    return pd.concat([keys(column) for column in table.text_columns()])


def own(table: Table) -> pd.Series:
    """The keys in columns that hold each row's own contact, indexed by row.

    Such a column has a different key for at least a third of its rows. A column of managers' addresses has fewer
    because they repeat, and one of referrers' because it is mostly blank.
    """
    stride = len(table) // SAMPLE + 1
    sample = table.keep(np.arange(0, len(table), stride))
    enough = max(len(sample) / 3, 1)
    found = [pd.Series(dtype="str")]
    for position, column in enumerate(sample.text_columns()):
        if keys(column).nunique() >= enough:
            found.append(keys(table.text_at(position)))
    return pd.concat(found)


def tags(secret: bytes, found: pd.Series) -> list[str]:
    """Each key's tag, in hexadecimal digits."""
    return [f"{tag:016x}" for tag in identities.tags(secret, found, "contact")]


def holding(secret: bytes, found: pd.Series, wanted: Iterable[str], rows: int) -> Bools:
    """Which of a table's `rows` have a key, among those `found` in it, whose tag is wanted."""
    wanted_tags = np.array([int(tag, 16) for tag in wanted], np.uint64)
    is_wanted = np.isin(identities.tags(secret, found, "contact"), wanted_tags)
    hits = np.zeros(rows, bool)
    hits[found.index[is_wanted]] = True
    return hits
