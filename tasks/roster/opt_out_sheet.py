"""What the lines of an opt-out file say. It may have any layout, and no line of it is passed over without a word."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools
from fieldwave.storage.people import columns, contacts, emails, identities, phones
from fieldwave.storage.people.identities import among
from fieldwave.storage.people.opt_out_files import OPTING_OUT
from fieldwave.storage.people.typed_text import pieces, plainly_typed
from fieldwave.storage.tables.headers import HEADER_LINES
from fieldwave.storage.tables.table import Table, plain

_BETWEEN_ENTRIES = r"\s*[,;|\t\r\n]\s*"
_BETWEEN_WORDS = r'[\s/()\[\]<>":#]+'
_CONTACT_TITLE = re.compile(r"e-?mail|correo|courriel|^(address|number)(es|s)?$")
_TITLE_WORDS = re.compile(  # all that a title without a header row under it may consist of
    r"opt(ed|ing|s)?|(opt)?outs?|unsubscri\w*|suppression|withdraw\w*|refus\w*|stop|dnc|do|not|call|contact|text|e?mail"
    r"|list|erased|requests?|people|who|as|of|on|at|to|or|and|the|for|from|updated|study|survey|wave|week|\d+"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_EXACT_DIGITS = 5  # a number of so many digits that equals an id is no count or day


class Known:
    """The roster, as far as it is needed to recognise an entry. `ids` and `names` are indexed by unit."""

    def __init__(self, people: Table, id_column: str) -> None:
        self.people = people
        self.id_column = id_column
        self.exact_ids = people.text_at(0)
        self.ids = identities.loosened(self.exact_ids)

    def resembles(self, words: pd.Series) -> Bools:
        """Which words are built like the roster's ids, as "x203" is like "u17". Both are in their loose spelling."""
        sample = self.ids.iloc[:: len(self.ids) // columns.SAMPLE + 1]
        sample = sample[sample.str.contains(r"\d") & ~sample.str.startswith(identities.PLACEHOLDER)]
        lengths = sample.str.len()
        same_shape = among(_shape(words), _shape(sample))
        same_shape = same_shape & (words.str.len() <= lengths.max() + 2) | words.str.fullmatch(r"\d+")
        long_code = words.str.len().isin(lengths[lengths >= 8].unique()) & words.str.contains(r"\d[a-z]|[a-z]\d")
        return np.asarray(same_shape | long_code, bool)

    @cached_property
    def names(self) -> pd.Series:
        return columns.names(self.people)

    def has_name_word(self, words: list[str]) -> bool:
        either = "|".join(re.escape(word) for word in words if len(word) > 2)
        return bool(either) and bool(self.names.str.contains(f"(?:^| )(?:{either})(?: |$)").any())


def _shape(ids: pd.Series) -> pd.Series:
    return ids.str.replace(r"[a-z]+", "a", regex=True).str.replace(r"\d+", "9", regex=True)


class Sheet:
    """The entries of one sheet. A part is the text between commas or cells, and every field below is indexed by part.

    Attributes:
        row: Each part's row.
        cell: A number for each part's cell.
        contacts: The email addresses and phone numbers.
        numbers: The phone numbers as they are written.
        broken: Parts with an address that is none, or a number that a spreadsheet has rounded.
        ids: What stands where an id may stand and is one, or looks like one, in its loose spelling.
        bare_numbers: Ids that stand beside a contact without a title, and so may be anything.
        names: What may be a person's name.
    """

    def __init__(self, table: Table, known: Known) -> None:
        self.table = table
        self.known = known
        self._cells = [plainly_typed(self._text(place)).str.strip() for place in range(len(table.header))]
        self.header_row, self.titles = self._header()
        self.id_position = next((place for place, title in enumerate(self.titles) if self._is_id_title(title)), None)

        stacked = pd.concat(self._cells, ignore_index=True)
        parts = pieces(stacked[stacked != ""], _BETWEEN_ENTRIES)
        self.cell = parts.index.to_numpy()
        self.column, self.row = np.divmod(self.cell, max(len(table), 1))
        self.parts = parts.reset_index(drop=True)
        self.under_title = np.array([bool(title) for title in self.titles])[self.column] & (self.row > self.header_row)
        self.in_id_column = self.under_title & (self.column == self.id_position)

        signed = emails.signed(self.parts)
        addresses = emails.keys(signed)
        self.numbers = phones.written(self.parts)
        self.contacts = contacts.of(addresses, self.numbers)
        self.broken = self._count(signed.index) > self._count(addresses.index)
        self.broken |= self.parts.str.fullmatch(phones.ROUNDED).to_numpy()
        self.has_contact = self._count(self.contacts.index) > 0
        self.ids, self.bare_numbers = self._ids()

    def _text(self, position: int) -> pd.Series:
        """Where the format stores numbers, an id is its code, and neither it nor a phone number may be rounded."""
        title = self.table.header[position]
        if title and self._is_id_title(title):
            return self.table.ids(title)
        if title and (columns.PHONE_TITLE.search(plain(title)) or len(self.table.header) == 1):
            return columns.cells(self.table, title)
        return self.table.text_at(position)

    def rows_with(self, parts: pd.Index | Bools) -> Bools:
        return np.bincount(self.row[parts], minlength=len(self.table)) > 0

    def _count(self, parts: pd.Index) -> np.ndarray:
        return np.bincount(parts.to_numpy(np.int64), minlength=len(self.parts))

    def _is_id_title(self, title: str) -> bool:
        return plain(title).removesuffix("s") == plain(self.known.id_column).removesuffix("s")

    def _is_title(self, cell: str) -> bool:
        if not cell or len(cell) > 40 or re.search(r"@|\d{3}", cell):
            return bool(cell) and self._is_id_title(cell)
        of_contact = _CONTACT_TITLE.search(plain(cell)) or columns.PHONE_TITLE.search(plain(cell))
        is_short = len(cell.split()) <= 3 and not OPTING_OUT.search(cell)
        return (
            self._is_id_title(cell)
            or cell in self.known.people
            or columns.is_name(cell)
            or bool(of_contact and is_short)
        )

    def _header(self) -> tuple[int, list[str]]:
        """The first row that has a title that we know and no entry, and its cells. Without one, −1 and blanks."""
        if any(self.table.header):
            return -1, self.table.header
        for row in range(min(len(self.table), HEADER_LINES)):
            cells = pd.Series([column.iloc[row] for column in self._cells], dtype="str")
            if any(map(self._is_title, cells)) and self._has_no_entry(cells):
                return row, cells.tolist()
        return -1, self.table.header

    def _has_no_entry(self, cells: pd.Series) -> bool:
        cells = cells[[not self._is_id_title(cell) and cell not in self.known.people for cell in cells]]
        words = identities.loosened(pieces(cells, f"{_BETWEEN_ENTRIES}|{_BETWEEN_WORDS}"))
        distinctive = words[~words.str.fullmatch(r"\d{1,4}") | among(words, identities.loosened(cells))]
        if len(contacts.in_cells(cells)) or among(distinctive, self.known.ids).any():
            return False
        unknown_words = [word for word in " ".join(columns.folded(cells)).split() if not self._is_heading_word(word)]
        return not self.known.has_name_word(unknown_words)

    def _is_heading_word(self, word: str) -> bool:
        return bool(_TITLE_WORDS.fullmatch(word)) or self._is_title(word) or word in ("first", "last", "full", "person")

    @cached_property
    def headings(self) -> Bools:
        """The header and any repeat of it, and the titles above the entries."""
        found = np.zeros(len(self.table), bool)
        if self.header_row >= 0:
            found = np.all([column == column.iloc[self.header_row] for column in self._cells], axis=0)
        for row in range(min(len(self.table), HEADER_LINES)):
            cells = pd.Series([column.iloc[row] for column in self._cells], dtype="str")
            words = " ".join(columns.folded(cells.str.replace(r"[#/*]", " ", regex=True))).split()
            is_title = all(map(_TITLE_WORDS.fullmatch, words)) and not all(map(str.isdecimal, words))
            if is_title or (row < self.header_row and self._has_no_entry(cells)):
                found[row] = True
            elif words and row > self.header_row:
                break
        return np.asarray(found)

    def _ids(self) -> tuple[pd.Series, pd.Series]:
        """A short number is an id only in the id column, or without titles where nothing suggests otherwise."""
        may_hold = ~self.headings[self.row] & (self.in_id_column | ~self.under_title | (self.id_position is None))
        parts = self.parts[may_hold]
        is_whole = among(identities.loosened(parts), self.known.ids)
        undated = parts[~is_whole].str.replace(phones.DATE_OR_TIME, " ", regex=True)
        words = pd.concat([parts[is_whole], pieces(undated, _BETWEEN_WORDS)])
        words = words[among(identities.loosened(words), self.known.ids) | ~words.str.contains("@", regex=False)]
        words = words.mask(words.str.contains(r"[A-Za-z].*\d[.!]$"), words.str.rstrip(".!"))
        part = words.index.to_numpy()
        loose = identities.loosened(words)
        is_id = among(loose, self.known.ids)
        alike = is_id | self.known.resembles(loose)

        alone = self._count(words.index)[part] == 1
        only_ids = self._count(words.index[~is_id])[part] == 0
        is_number = loose.str.fullmatch(r"\d+").to_numpy()
        has_digit = loose.str.contains(r"\d").to_numpy()
        as_on_roster = (words.str.len() >= _EXACT_DIGITS).to_numpy() & among(words, self.known.exact_ids)
        in_phone = is_number & self.has_contact[part] & ~only_ids & ~alone
        sure = ((has_digit & ~is_number) | only_ids & (~is_number | as_on_roster) | as_on_roster) & ~in_phone
        sure |= self.in_id_column[part] & ~in_phone & (alone | only_ids | ~words.index.duplicated())

        unsure = is_number & ~sure & ~in_phone & ~self.under_title[part]
        beside_contact = self.rows_with(self.has_contact)[self.row[part]] & ~self.has_contact[part]
        is_list = ~self.rows_with(words.index[~is_number])[self.row[part]]
        leads = self._leads(words)
        is_table = (np.bincount(self.row[~self.headings[self.row]], minlength=1) > 1).sum() > 1
        fills_row = np.bincount(self.row, minlength=1)[self.row[part]] == 1
        sure |= unsure & ~beside_contact & (is_list | leads) & (fills_row | (not is_table))
        return loose[alike & sure], loose[is_id & unsure & ~sure & beside_contact & alone]

    def _leads(self, words: pd.Series) -> Bools:
        """Whether each word is the first of its row."""
        first_part = np.full(len(self.table), len(self.parts))
        np.minimum.at(first_part, self.row, np.arange(len(self.parts)))
        part = words.index.to_numpy()
        return np.asarray((first_part[self.row[part]] == part) & ~words.index.duplicated())

    @cached_property
    def names(self) -> pd.Series:
        """Indexed by row. Under titles they are in the columns of names, and otherwise anywhere."""
        titled = Table(self.table.name, self.titles, self.table.as_text(), self.table.lines)
        found = [columns.names(titled)[self.header_row + 1 :]]
        loose = self.parts[~self.under_title | self.in_id_column]
        bare = columns.folded(loose.str.replace(r"\S*[@\d]\S*|\(.*\)", " ", regex=True))
        found.append(bare.set_axis(self.row[loose.index]))
        names = pd.concat(found)
        return names[names.str.contains(" ", regex=False)]
