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
_WORD_WITH_DIGIT = r"^\S*\d\S*$"


def opted_out(roster: Table, id_column: str, data: bytes, name: str) -> tuple[Bools, Ints]:
    """The roster's rows that the file names, by id, address or number, and the file's lines that name nobody."""
    roster_ids = identities.loosened(roster.text(id_column))
    roster_contacts = contacts.own(roster)["key"]
    out = np.zeros(len(roster), bool)
    unmatched: list[Ints] = [np.empty(0, np.int64)]
    for sheet in read_grids(data, name):
        named, lines = _match(sheet, id_column, roster_ids, roster_contacts)
        out |= named
        unmatched.append(lines)
    return out, np.concatenate(unmatched)


def _match(sheet: Table, id_column: str, roster_ids: pd.Series, roster_contacts: pd.Series) -> tuple[Bools, Ints]:
    """`opted_out` for one sheet. The roster's ids and contact keys are indexed by its rows."""
    sheet_contacts = _contacts(sheet)
    sheet_ids, titled = named_ids(sheet, id_column)
    filled = _filled_cells(_columns(sheet))
    is_table = (filled > 1).sum() > 1  # several rows of several cells, so not a bare list of ids
    if is_table and not titled and sheet_contacts.empty:
        raise InputError(
            f"{sheet.name} has no column '{id_column}', and no email address or phone number.",
            f"Put '{id_column}' at the top of the column of ids.",
        )

    shared = roster_contacts[among(roster_contacts, sheet_contacts)]
    by_contact = _rows(sheet, sheet_contacts.index[among(sheet_contacts, roster_contacts)])
    by_id = among(sheet_ids, roster_ids)
    if titled:
        same_person = _with_ids(sheet_contacts, sheet_ids).isin(_with_ids(shared, roster_ids))
        agreed = _rows(sheet, sheet_contacts.index[same_person])
        torn = by_contact & by_id & ~agreed
        if torn.any():
            cause = f"'{id_column}' and the address name different people"
            sheet.refuse(torn, cause, "Remove the column that is not ours.")
    named = np.zeros(len(roster_ids), bool)
    named[shared.index] = True
    named |= among(roster_ids, sheet_ids)

    # Titles and the header end at the first row that has a contact or what looks like an id.
    id_pattern = r"." if titled else _WORD_WITH_DIGIT
    like_an_id = sheet_ids.str.contains(id_pattern).to_numpy()
    names_someone = _rows(sheet, sheet_contacts.index) | by_id | like_an_id
    below_header = np.maximum.accumulate(names_someone)
    unmatched = below_header & (filled > 0) & ~by_contact & ~by_id
    return named, sheet.lines[unmatched]


def _with_ids(keys: pd.Series, ids: pd.Series) -> pd.MultiIndex:
    """Each contact key, paired with the id in its row."""
    return pd.MultiIndex.from_arrays([ids[keys.index], keys])


def _rows(sheet: Table, positions: pd.Index) -> Bools:
    """True for the sheet's rows at these positions."""
    return np.bincount(positions.to_numpy(np.int64), minlength=len(sheet)) > 0


def _columns(sheet: Table) -> list[pd.Series]:
    return [column.str.strip() for column in sheet.text_columns()]


def _filled_cells(columns: list[pd.Series]) -> Ints:
    """How many cells of each row are not blank."""
    filled = [column != "" for column in columns]
    return np.asarray(np.sum(filled, axis=0))


def _contacts(sheet: Table) -> pd.Series:
    """The contact keys, indexed by row. Addresses count inside other text too, as in `Name <address>`."""
    found = contacts.anywhere(sheet)["key"]
    inside = found.str.findall(_ADDRESS).explode().dropna()
    return pd.concat([found, inside.astype("str")])


def named_ids(sheet: Table, id_column: str) -> tuple[pd.Series, bool]:
    """What may be an id in each row, and whether a title says so. Without one, it is the row's first cell."""
    if id_column in sheet:
        return identities.loosened(sheet.text(id_column)), True
    columns = _columns(sheet)
    for column in columns:
        is_title = column[:HEADER_LINES].map(plain) == plain(id_column)
        if is_title.any():
            below_title = column.mask(column.index <= is_title.idxmax(), "")
            return identities.loosened(below_title), True
    return identities.loosened(_untitled_ids(columns, len(sheet))), False


def _untitled_ids(columns: list[pd.Series], rows: int) -> pd.Series:
    """The first column that is not empty. Beside contacts it could be numbering the rows, so only lone cells count."""
    used = [column for column in columns if (column != "").any()]
    if not used:
        return pd.Series([""] * rows, dtype="str")
    first, *others = used
    beside_contacts = any(len(contacts.in_cells(column)) for column in others)
    if beside_contacts:
        return first.where(_filled_cells(columns) == 1, "")
    return first
