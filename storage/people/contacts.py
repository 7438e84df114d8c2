"""How people are reached: the email addresses and phone numbers in a table, and which of them are the same.

Contacts are held in a frame that is indexed by row, and may have several for one row. Its `key` is the form in which a
contact is compared, and `country` the country's code of a number, or 0. A key's tag is a keyed hash of it, which the
ledger may hold.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.people import emails, identities, phones
from fieldwave.storage.tables.table import Table

_FORMAT_1_DIGITS = 9  # its erasures recorded a number by so many last digits


def in_cells(cells: pd.Series) -> pd.DataFrame:
    """Every contact in the cells, alone or among other text."""
    return of(emails.keys(emails.signed(cells)), phones.written(cells))


def of(addresses: pd.Series, numbers: pd.Series) -> pd.DataFrame:
    """From addresses' keys, and numbers as they are written."""
    return pd.concat([pd.DataFrame({"key": addresses, "country": phones.UNKNOWN_COUNTRY}), phones.readings(numbers)])


def in_columns(table: Table, titles: Iterable[str]) -> pd.DataFrame:
    return joined(in_cells(table.text(title)) for title in titles)


def anywhere(table: Table) -> pd.DataFrame:
    return joined(map(in_cells, table.text_columns()))


def joined(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    none = pd.DataFrame({"key": pd.Series(dtype="str"), "country": pd.Series(dtype="int64")})
    return pd.concat([none, *parts])


def tags(secret: bytes, keys: pd.Series) -> Words:
    return identities.tags(secret, keys, "contact")


def spelt_tags(secret: bytes, keys: pd.Series) -> list[str]:
    """In hexadecimal digits, as an entry's text holds them."""
    return [f"{tag:016x}" for tag in tags(secret, keys)]


def holding(secret: bytes, found: pd.DataFrame, wanted: Iterable[str], rows: int) -> Bools:
    """Which of a table's `rows` have a contact, among those `found` in it, whose spelt tag is wanted."""
    numbers = found[~found["key"].str.contains("@", regex=False)]
    in_full = numbers["country"].astype("str") + numbers["key"]
    keys = pd.concat([found["key"], in_full.str[-_FORMAT_1_DIGITS:]])
    wanted_tags = np.array([int(tag, 16) for tag in wanted], np.uint64)
    hits = np.zeros(rows, bool)
    hits[keys.index[np.isin(tags(secret, keys), wanted_tags)]] = True
    return hits


def sameness(key: Words | pd.Series, country: Ints) -> Ints:
    """A code for each contact, which equal contacts share. `key` holds their keys, or the keys' tags.

    Numbers with one key differ only if each names its country, and those differ.
    """
    code, distinct = pd.factorize(key)
    lacks_country = np.zeros(len(distinct), bool)
    lacks_country[code[country == phones.UNKNOWN_COUNTRY]] = True
    return np.asarray(code * 1000 + np.where(lacks_country[code], 0, country))


def groups(owner: Ints, code: Ints, count: int) -> Ints:
    """For each of `count` owners, the lowest one that it is linked with by shared contacts, directly or through others.

    `owner` and `code` have a value for each contact: whose it is, and its `sameness`.
    """
    first_owner = pd.Series(owner).groupby(code, sort=False).transform("first").to_numpy()
    links = first_owner != owner
    if not links.any():
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(links.sum(), bool), (owner[links], first_owner[links])), (count, count))
    _, group = connected_components(graph, directed=False)
    _, lowest = np.unique(group, return_index=True)
    return np.asarray(lowest[group])


def among(found: pd.DataFrame, others: pd.DataFrame) -> Bools:
    """Which of the contacts that were `found` are among the others."""
    near = identities.among(found["key"], others["key"])
    both = pd.concat([found[near], others[identities.among(others["key"], found["key"][near])]])
    ours, theirs = np.split(sameness(both["key"], both["country"].to_numpy()), [near.sum()])
    same = np.zeros(len(found), bool)
    same[near] = np.isin(ours, theirs)
    return same
