"""What the lines of an opt-out sheet say. It may have any layout, and no line of it is passed over without a word."""

from functools import cached_property

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import columns, contacts, emails, identities, names, phones
from fieldwave.storage.people.identities import among
from fieldwave.storage.people.mentions import REDACTED
from fieldwave.storage.people.typed_text import pieces, plainly_typed
from fieldwave.storage.tables.table import Table, plain
from fieldwave.tasks.roster import opt_out_headings as headings
from fieldwave.tasks.roster.opt_out_known import Known

_BETWEEN_ENTRIES = r"\s*[,;|\t\r\n]\s*"
_RANGE = r"(?i)\d\s+(?:to|through|thru|until|bis|-|\.\.+)\s+\S*\d"
_EXACT_DIGITS = 5  # a number of so many digits that equals an id is no count or day


class Sheet:
    """The entries of one sheet. A part is the text between commas or cells, and every field below is by part.

    Attributes:
        filled: By row: whether it should name someone.
        seemingly_willing: By row: whether it seems to be no opt-out. With `sure_only`, such rows are passed over.
        row: Each part's row.
        cell: A number for each part's cell.
        under_title: Whether the part's column has a title. The next two say of what.
        contacts: The email addresses and phone numbers.
        numbers: The phone numbers as they are written.
        broken: Parts that surely mean someone but cannot be read: a bad address, a rounded number, a range of ids.
        ids: What stands where an id may stand and is one, or looks like one, in its loose spelling.
        bare_numbers: Ids that stand beside a contact without a title, and so may be anything.
    """

    def __init__(self, table: Table, known: Known, *, sure_only: bool = False) -> None:
        self.table = table
        self.known = known
        cells = [plainly_typed(self._text(place)).str.strip() for place in range(len(table.header))]
        header_row = -1 if any(table.header) else headings.header(cells, known)
        self._titles = [column.iloc[header_row] for column in cells] if header_row >= 0 else table.header
        self._header_row = header_row
        passed_over = headings.declining(cells, self._titles)
        if not any(table.header):
            passed_over = passed_over | headings.headings(cells, header_row, known)
        self.seemingly_willing = headings.seemingly_willing(cells, self._titles) & ~passed_over
        if sure_only:
            passed_over = passed_over | self.seemingly_willing
        self._cells = [
            column.mask(passed_over | (column == REDACTED) | headings.is_someone_elses(title), "")
            for column, title in zip(cells, self._titles, strict=True)
        ]
        self.filled = np.any([(column != "") & (column != REDACTED) for column in cells], axis=0) & ~passed_over

        stacked = pd.concat(self._cells, ignore_index=True)
        parts = pieces(stacked[stacked != ""], _BETWEEN_ENTRIES)
        self.cell = parts.index.to_numpy()
        column, self.row = np.divmod(self.cell, len(table))
        self.parts = parts.reset_index(drop=True)
        self.under_title = np.array(list(map(bool, self._titles)))[column] & (self.row > header_row)
        self.in_id_column = self.under_title & known.id_columns(self._titles)[column]
        self.in_contact_column = self.under_title & np.array(list(map(headings.is_of_contacts, self._titles)))[column]

        signed = emails.signed(self.parts)
        addresses = emails.keys(signed)
        self.numbers = phones.written(self.parts)
        self.contacts = contacts.of(addresses, self.numbers)
        self.has_address = self.having(addresses.index)
        self.has_contact = self.having(self.contacts.index)
        self.ids, self.bare_numbers = self._ids()
        self.broken = self._count(signed.index) > self._count(addresses.index)
        self.broken |= self.parts.str.fullmatch(phones.ROUNDED).to_numpy()
        self.broken |= (self._count(self.ids.index) > 1) & self.parts.str.contains(_RANGE).to_numpy()
        self.broken |= self._odd_ones_out()

    def _text(self, position: int) -> pd.Series:
        """Where the format stores numbers, an id is its code, and neither it nor a phone number may be rounded."""
        title = self.table.header[position]
        if title and self.known.is_id_title(title):
            return self.table.ids(title)
        if title and (columns.PHONE_TITLE.search(plain(title)) or len(self.table.header) == 1):
            return columns.cells(self.table, title)
        return self.table.text_at(position)

    def rows_with(self, parts: pd.Index | Bools) -> Bools:
        return self._in_each_row(parts) > 0

    def having(self, parts: pd.Index | Ints) -> Bools:
        """True for these parts."""
        return self._count(parts) > 0

    def _count(self, parts: pd.Index | Ints) -> Ints:
        return np.bincount(np.asarray(parts, np.int64), minlength=len(self.parts))

    def _in_each_row(self, parts: pd.Index | Bools) -> Ints:
        return np.bincount(self.row[parts], minlength=len(self.table))

    def _words(self) -> pd.Series:
        """The words that are no date and no address, by part. A part that is an id as a whole is one word."""
        is_id = among(identities.loosened(self.parts), self.known.ids)
        others = self.parts[~is_id].str.replace(phones.DATE, " ", regex=True)
        words = pieces(others, headings.BETWEEN_WORDS).str.replace(r"([A-Za-z].*\d)[.!]$", r"\1", regex=True)
        return pd.concat([self.parts[is_id], words[~words.str.contains("@", regex=False)]]).sort_index(kind="stable")

    def _ids(self) -> tuple[pd.Series, pd.Series]:
        """Letters with digits are an id anywhere. Whether a bare word or number is one depends on its place."""
        words = self._words()
        loose = identities.loosened(words)
        part = words.index.to_numpy()
        row = self.row[part]
        is_id = among(loose, self.known.ids)
        is_number = loose.str.fullmatch(r"\d+").to_numpy()
        is_code = loose.str.contains(r"\d").to_numpy() & ~is_number
        alone = self._count(part)[part] == 1
        only_ids = ~self.having(part[~is_id])[part]
        in_phone = is_number & self.having(self.numbers.index)[part] & ~only_ids & ~alone

        has_id_column = any(map(self.known.is_id_title, self._titles))
        untitled = ~self.under_title[part]
        may_hold = untitled | (not has_id_column)
        as_on_roster = (words.str.len() >= _EXACT_DIGITS).to_numpy() & among(words, self.known.exact_ids)
        sure = is_code & (may_hold | is_id)
        sure |= may_hold & (as_on_roster | (only_ids & ~is_number))
        sure |= untitled & alone & ~is_number & ~self.rows_with(self.has_contact)[row]
        sure |= self.in_id_column[part] & (is_number | is_code | alone | only_ids)

        # A short number without a title counts at the start of its line or among others, but not in a table.
        unsure = is_number & untitled & ~sure & ~in_phone
        beside_contact = self.rows_with(self.has_contact)[row] & (self.has_address | ~self.has_contact)[part]
        first_of_row = ~pd.Series(row).duplicated().to_numpy()
        is_list = np.bincount(row, is_number & is_id, len(self.table))[row] > 1
        only_numbers = ~self.rows_with(part[~is_number])[row]
        parts_in_row = np.bincount(self.row, minlength=len(self.table))
        in_table = ((parts_in_row > 1).sum() > 1) & (parts_in_row[row] > 1)
        sure |= unsure & ~beside_contact & ~in_table & (first_of_row | is_list | only_numbers)
        alike = is_id | self.known.resembles(loose)
        return loose[alike & sure & ~in_phone], loose[is_id & unsure & beside_contact]

    def _odd_ones_out(self) -> Bools:
        """On a line that lists several ids or addresses without titles, a part that is neither is someone too."""
        has_id = self.having(self.ids.index)
        untitled = ~self.under_title | self.in_id_column
        is_list = (self._in_each_row(untitled & has_id) > 1) | (self._in_each_row(untitled & self.has_address) > 1)
        has_word = self.having(self._words().index) if is_list.any() else has_id
        return np.asarray(is_list[self.row] & untitled & has_word & ~has_id & ~self.has_contact)

    @cached_property
    def names(self) -> pd.Series:
        """What may be a full name, by row. Under titles it is in the columns of names, and otherwise anywhere."""
        titled = Table(self.table.name, self._titles, pd.concat(self._cells, axis=1), self.table.lines)
        loose = self.parts[~self.under_title | self.in_id_column]
        bare = names.folded(loose.str.replace(r"\S*[@\d]\S*|\(.*\)|\b(?:and|&)\b", " ", regex=True))
        under_titles = names.spellings(titled, list(filter(names.is_title, dict.fromkeys(titled.header))))
        found = pd.concat([under_titles, bare.set_axis(self.row[loose.index])])
        return found[names.are_whole(found)]
