"""Whom an opt-out file names. It may have any layout, and no row of it is passed over without a word."""

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.identities import among
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.headers import HEADER_LINES
from fieldwave.storage.tables.table import Table, plain

_ADDRESS = r"([\w.+'-]+@[\w-]+(?:\.[\w-]+)+)"


def opted_out(roster: Table, id_column: str, data: bytes, name: str) -> tuple[Bools, Ints]:
    """The roster's rows that the file names, by id, address or number, and the file's lines that name nobody."""
    known, ours = identities.loosened(roster.text(id_column)), contacts.own(roster)
    out = np.zeros(len(roster), bool)
    unmatched: list[Ints] = [np.empty(0, np.int64)]
    for sheet in read_grids(data, name):
        theirs = _contacts(sheet)
        ids, titled = named_ids(sheet, id_column)
        filled = _filled_cells(_columns(sheet))
        if not titled and theirs.empty and (filled > 1).sum() > 1:
            raise InputError(f"{name} has no column '{id_column}', and no email address or phone number.")
        shared = ours[among(ours, theirs)]
        by_contact = _rows(sheet, theirs.index[among(theirs, ours)])
        by_id = among(ids, known)
        if titled:
            pairs = pd.MultiIndex.from_arrays([ids[theirs.index], theirs])
            agreed = _rows(sheet, theirs.index[pairs.isin(pd.MultiIndex.from_arrays([known[shared.index], shared]))])
            if (torn := by_contact & by_id & ~agreed).any():
                cause = f"'{id_column}' and the address name different people. Remove the column that is not ours"
                sheet.refuse(torn, cause)
        out[shared.index] = True
        out |= among(known, ids)
        # Titles and the header end at the first row that has a contact or what looks like an id.
        names_someone = _rows(sheet, theirs.index) | by_id | ids.str.contains(r"." if titled else r"^\S*\d\S*$")
        listed = np.maximum.accumulate(names_someone.to_numpy()) & (filled > 0)
        unmatched.append(sheet.lines[listed & ~by_contact & ~by_id])
    return out, np.concatenate(unmatched)


def _rows(sheet: Table, positions: pd.Index) -> Bools:
    return np.bincount(positions.to_numpy(np.int64), minlength=len(sheet)) > 0


def _columns(sheet: Table) -> list[pd.Series]:
    return [sheet.text_at(position).str.strip() for position in range(len(sheet.header))]


def _filled_cells(columns: list[pd.Series]) -> Ints:
    return np.asarray(np.sum([column != "" for column in columns], axis=0))


def _contacts(sheet: Table) -> pd.Series:
    """Addresses count inside other text too, as in `Name <address>`."""
    found = contacts.anywhere(sheet)
    return pd.concat([found, found.str.findall(_ADDRESS).explode().dropna().astype("str")])


def named_ids(sheet: Table, id_column: str) -> tuple[pd.Series, bool]:
    """What may be an id in each row, and whether a title says so. Without one, it is the row's first cell."""
    if id_column in sheet:
        return identities.loosened(sheet.text(id_column)), True
    cells = _columns(sheet)
    for column in cells:
        if (title := column[:HEADER_LINES].map(plain) == plain(id_column)).any():
            return identities.loosened(column.mask(column.index <= title.idxmax(), "")), True
    first, *others = [column for column in cells if (column != "").any()] or [pd.Series([""] * len(sheet), dtype="str")]
    if any(len(contacts.keys(column)) for column in others):  # then the first column could be numbering the rows
        first = first.where(_filled_cells(cells) == 1, "")
    return identities.loosened(first), False
