"""Whom the entries of an opt-out file name, and which of its lines cannot be trusted to name nobody."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import contacts, phones
from fieldwave.storage.people.identities import among
from fieldwave.study.contacts import Tagged
from fieldwave.tasks.roster import sharing
from fieldwave.tasks.roster.opt_out_known import Known
from fieldwave.tasks.roster.opt_out_sheet import Sheet

_ASIDE = 4  # digits beside a number, such as a year or a count
_WORDING = {
    "torn": (
        "'{id}' and the address name different people",
        "Put each on a line of its own, or remove the column that is not ours.",
    ),
    "unclear": (
        "it is not clear who has opted out",
        "Write the person's id, email address or whole phone number there, or remove the line. In a table, put '{id}' "
        "at the top of the column of ids.",
    ),
    "crowded": (
        "several rows of the roster have this contact, in a column that is not taken for their own",
        "List the columns that people are reached by in roster.contacts.",
    ),
    "unknown id": ("no '{id}' on the roster is spelt so", "Correct it."),
    "namesake": ("someone on the roster has this name, with another id or address", "If it is they, add their id."),
}


class Fault(NamedTuple):
    """Rows that hold the lists. They can be confirmed as naming nobody if they have `keys`, which then pass."""

    rows: Bools
    cause: str
    remedy: str
    keys: pd.Series | None = None


class Match:
    """One sheet against the roster.

    Attributes:
        units: Those that it names.
        contacts: All that it holds, whether or not they are on the roster.
        named: Its rows that name someone.
        strangers: Its rows that are understood and name nobody.
    """

    def __init__(self, sheet: Sheet, known: Known) -> None:
        self.sheet = sheet
        self.known = known
        ever = known.history.ever
        self.contacts = known.tagged(sheet.contacts)
        on_roster = sharing.among(self.contacts, ever)
        by_contact = ever.unit[sharing.among(ever, self.contacts)]
        self._reaching = sheet.having(self.contacts.unit[on_roster])
        within, self._has_more_digits = self._within_longer_runs()
        by_contact = np.append(by_contact, ever.unit[sharing.among(ever, within)])
        self._accounted = sheet.having(within.unit)  # the parts whose digits are explained in another way
        self._reaching |= self._accounted
        has_own = sheet.rows_with(self._reaching)

        in_phone = (self._reaching & ~sheet.has_address)[sheet.ids.index] & sheet.ids.str.isdecimal().to_numpy()
        ids = sheet.ids[~in_phone]  # the groups of digits in a phone number are no ids
        is_known = among(ids, known.ids)
        self._unknown_ids = ids[~is_known]
        ids = ids[is_known]
        self._torn = self._torn_rows(ids, known.ids[by_contact], has_own)
        if self._torn.any():
            ids = ids[~sheet.rows_with(sheet.has_contact)[sheet.row[ids.index]]]
        self._accounted |= sheet.having(ids.index[ids.str.isdecimal()])
        self.named = has_own | sheet.rows_with(ids.index)

        by_detail, self._crowded = self._by_other_details(sheet.contacts[~on_roster])
        self.units = np.unique(np.concatenate([by_contact, np.flatnonzero(among(known.ids, ids)), by_detail]))
        self._unreal = self._unreal_numbers()
        is_meant = sheet.has_address | ~sheet.under_title | sheet.in_contact_column | sheet.in_id_column
        self.strangers = sheet.rows_with(sheet.has_contact & is_meant & ~self._unreal) & ~self.named

    def _within_longer_runs(self) -> tuple[Tagged, Bools]:
        """Numbers of the roster's that stand whole beside other digits, as in "3. 0712 345 678 - 2 calls".

        Returns them by part, and the parts whose other digits are enough for a further number.
        """
        sheet = self.sheet
        parts = sheet.parts[~self._reaching & ~sheet.has_address]
        parts = parts[parts.str.contains(r"\d[.:]?\s+(?:-\s+)?[+(]*\d")]
        numbers = sheet.numbers[sheet.numbers.index.isin(parts.index)]
        parts = parts.drop(numbers.index[self._are_like_ours(numbers)].unique())
        runs = phones.runs(parts)
        found = self.known.tagged(phones.readings(runs.reset_index(drop=True)))
        found = found.keep(sharing.among(found, self.known.history.ever))
        used = runs.iloc[np.unique(found.unit)]
        digits = parts.str.replace(phones.DATE, "", regex=True).str.count(r"\d")
        spare = digits[used.index.unique()] - used.str.lstrip("+").str.len().groupby(level=0).sum()
        return found._replace(unit=runs.index.to_numpy(np.int64)[found.unit]), sheet.having(spare.index[spare > _ASIDE])

    def _are_like_ours(self, numbers: pd.Series) -> Bools:
        """Whether each is as long as the roster's numbers, and of no other country than theirs."""
        ours = self.known.sample_numbers
        readings = phones.readings(numbers.reset_index(drop=True))
        lengths = ours["key"].str.len().value_counts(normalize=True)
        is_like = readings["key"].str.len().isin(lengths.index[lengths > 0.01])
        has_plus = numbers.str.startswith("+").to_numpy()[readings.index] & (ours["country"] == 0).any()
        is_like &= has_plus | readings["country"].isin([phones.UNKNOWN_COUNTRY, *ours["country"].unique()])
        return np.isin(np.arange(len(numbers)), readings.index[is_like])

    def _torn_rows(self, ids: pd.Series, reached_ids: pd.Series, has_own: Bools) -> Bools:
        """Rows whose contact is on the roster, beside a number that is the id of someone whom no contact names.

        Without a title such a number may just count the rows.
        """
        sheet = self.sheet
        titled = ids[sheet.in_id_column[ids.index]]
        torn = sheet.rows_with(titled.index[~among(titled, reached_ids)]) & has_own
        bare = sheet.bare_numbers
        counts_rows = len(bare) > 1 and (np.diff(bare.map(int)) == np.diff(sheet.row[bare.index])).all()
        if not counts_rows:
            torn |= sheet.rows_with(bare.index[~among(bare, reached_ids)])
        return np.asarray(torn)

    def _by_other_details(self, open_contacts: pd.DataFrame) -> tuple[Ints, Bools]:
        """A contact that is nobody's own names whoever alone has it in another column.

        Returns those units, and the rows whose contact several have there, as they may have their manager's.
        """
        sheet = self.sheet
        if open_contacts.empty:
            return np.empty(0, np.int64), np.zeros(len(sheet.table), bool)
        details = self.known.other_details
        details = details[contacts.among(details, open_contacts)]
        holders = pd.Series(details.index).groupby(details["key"].to_numpy()).transform("nunique").to_numpy()
        single = details[holders == 1]
        matched = sheet.having(open_contacts.index[contacts.among(open_contacts, single)])
        self._accounted |= matched
        self._reaching |= matched
        self.named |= sheet.rows_with(self._reaching)
        crowded = sheet.rows_with(open_contacts.index[contacts.among(open_contacts, details[holders > 1])])
        return single.index.to_numpy(np.int64), crowded & ~self.named & (not self.known.declares_contacts)

    def _unreal_numbers(self) -> Bools:
        """The parts with a number that is on no roster and could not be anyone's, as when a digit is missing."""
        sheet = self.sheet
        numbers = sheet.numbers[~self._accounted[sheet.numbers.index]]
        found = self.known.tagged(phones.readings(numbers.reset_index(drop=True)))
        on_roster = found.unit[sharing.among(found, self.known.history.ever)]
        numbers = numbers[~np.isin(np.arange(len(numbers)), on_roster)]
        part = numbers.index.to_numpy()
        numbers = numbers.reset_index(drop=True)
        if numbers.empty:
            return np.zeros(len(sheet.parts), bool)
        ours = self.known.sample_numbers
        if ours.empty:  # then a number names nobody, unless it is meant as an id
            return sheet.having(np.intersect1d(self._unknown_ids.index, part[~numbers.str.startswith("+")]))
        others = numbers[~self._are_like_ours(numbers)]
        international = others[others.str.startswith("+")]
        real = international.index[phones.are_real(international)]
        return sheet.having(part[others.index.difference(real)])

    def faults(self, barred: Bools) -> list[Fault]:
        """`barred` says of each unit whether it has opted out, once every file has been read."""
        sheet = self.sheet
        id_column = self.known.id_column
        unknown = self._meant_as_ids()
        has_unknown = sheet.rows_with(unknown.index)
        unconfirmed = unknown[~self.known.are_barred(unknown)]
        namesakes = self._names_of_free_units(barred)
        namesakes = namesakes[~self.known.are_barred(namesakes)]

        shares_cell = pd.Series(sheet.cell).duplicated(keep=False).to_numpy()
        matters = (
            ~sheet.under_title | sheet.in_id_column | (sheet.in_contact_column & (shares_cell | ~self.named[sheet.row]))
        )
        spoilt = matters & (sheet.broken | self._has_more_digits | (self._unreal & ~sheet.having(unknown.index)))
        understood = self.named | self.strangers | has_unknown
        unclear = (sheet.rows_with(spoilt) | (sheet.filled & ~understood)) & ~self._torn
        found = {
            "torn": (self._torn, None),
            "unclear": (unclear, None),
            "crowded": (self._crowded, None),
            "unknown id": (sheet.rows_with(unconfirmed.index), unconfirmed),
            "namesake": (np.isin(np.arange(len(sheet.table)), namesakes.index), namesakes),
        }
        faults = []
        for kind, (rows, keys) in found.items():
            cause, remedy = (text.format(id=id_column) for text in _WORDING[kind])
            if rows.any():
                faults.append(Fault(rows, cause, remedy, keys))
        return faults

    def _meant_as_ids(self) -> pd.Series:
        """What looks like an id that the roster lacks, unless it is a phone number or another system's id."""
        sheet = self.sheet
        unknown = self._unknown_ids
        part = unknown.index.to_numpy()
        as_long = unknown.str.len().isin(self.known.sample_ids.str.len().unique()).to_numpy()
        could_be_id = (as_long | sheet.in_id_column[part]) & (self.known.id_column not in self.known.own_columns)
        is_phone = sheet.having(sheet.numbers.index)[part] & ~self._unreal[part] & ~could_be_id
        is_foreign = sheet.in_id_column[part] & sheet.rows_with(self._reaching)[sheet.row[part]]
        return unknown[~is_phone & ~is_foreign]

    def _names_of_free_units(self, barred: Bools) -> pd.Series:
        """The names, by row, that someone on the roster has and that nobody who has opted out has."""
        names = self.sheet.names
        if names.empty:
            return names
        names = pd.concat([names, names.str.replace(r"^(\S+) (.*)$", r"\2 \1", regex=True)])
        ours = self.known.names
        is_barred = barred[ours.index]
        return names[among(names, ours[~is_barred]) & ~among(names, ours[is_barred])]
