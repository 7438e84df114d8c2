"""Email addresses and phone numbers, found wherever they stand in a table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools
from fieldwave.storage.people import identities
from fieldwave.storage.tables.table import Table

SAMPLE = 2000
# What people put between the digits of a phone number, and the invisible marks that come with a pasted one.
_SPACING = "\\s\u00a0\u200e\u200f\u2011\u2013\u202a\u202c\u202d\u202f().+'/-"


def keys(text: pd.Series) -> pd.Series:
    """Email addresses in lower case and the last nine digits of phone numbers, by row; other cells are left out."""
    emails = text[text.str.contains("@", regex=False)].str.strip().str.lower()
    long = text[text.str.len() >= 9]
    phones = long[long.str.contains(rf"^[\d{_SPACING}]+$")].str.lstrip("+")
    if not phones.str.isdecimal().all():
        phones = phones.str.replace(f"[{_SPACING}]", "", regex=True)
    return pd.concat([emails, phones[phones.str.len().between(9, 15)].str[-9:]])


def anywhere(table: Table) -> pd.Series:
    """The keys in all columns, indexed by row."""
    return pd.concat([keys(table.text_at(position)) for position in range(len(table.header))])


def own(table: Table) -> pd.Series:
    """The keys in columns that hold each row's own contact. A manager's repeats, and a referrer's is mostly blank."""
    sample = table.keep(np.arange(len(table))[:: len(table) // SAMPLE + 1])
    found = [pd.Series(dtype="str")]
    for position in range(len(table.header)):
        if keys(sample.text_at(position)).nunique() >= max(len(sample) / 3, 1):
            found.append(keys(table.text_at(position)))
    return pd.concat(found)


def tags(secret: bytes, found: pd.Series) -> list[str]:
    return [f"{tag:016x}" for tag in identities.tags(secret, found, "contact")]


def holding(secret: bytes, found: pd.Series, wanted: Iterable[str], rows: int) -> Bools:
    """Which rows have a key, among those `found`, whose tag is wanted."""
    sought = np.array([int(tag, 16) for tag in wanted], np.uint64)
    hits = np.zeros(rows, bool)
    hits[found.index[np.isin(identities.tags(secret, found, "contact"), sought)]] = True
    return hits
