"""Read an outcome file under the design's mapping: whose rows these are, and what they say.

A change here, or in storage/tables, that reads any file differently needs a new READER in storage/ledger/entries.py.
"""

from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import FILE_NAME, plain_file
from fieldwave.design.model import Outcome
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.people import identities
from fieldwave.storage.tables.measures import declared_codes, outcome_numbers
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.study.people import read_people
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.outcomes.recipients import AddressBook

CORRECTIONS = "inbox/corrections/"
UNREADABLE = np.inf
PENDING = -np.inf
CLOCK_SLACK = 86400  # seconds by which an export's local times may seem to precede the wave


class Reading:
    """What a file says. A correction is always a plain file: the roster's id column and the outcome's own columns.

    `table` has the rows that the mapping does not ignore, and `unit`, `assignment` and `time` have a value for each;
    −1 marks a row that is nobody's. A row with a shared address is about several assignments: `assignment` has one of
    them, and `recipients` all. `columns` and `values` are by measure, for those that the file has. Among the values
    NaN is missing, and UNREADABLE and PENDING are what they say.
    """

    def __init__(self, session: Session, study: Study, name: str, data: bytes | Table) -> None:
        design = study.design
        self.study = study
        self.name = name
        self.secret = session.secret
        self._session = session
        self.correction = name.lower().startswith(CORRECTIONS)
        self.mapping = plain_file(study.defaults) if self.correction else design.export
        self.id_column = design.roster.id if self.correction else design.export_id_column

        mapping = self.mapping
        required = [self.id_column, *filter(None, [mapping.time, mapping.event, mapping.delivered])]
        whole = data if isinstance(data, Table) else read_table(data, name, required)
        if study.began_in_format_1:
            whole = whole.as_format_1()
        self.columns = self._measure_columns(whole)
        self.ignored = self._ignored(whole)
        self.table = whole.keep(~self.ignored) if self.ignored.any() else whole
        self.time = self.table.times(mapping.time, mapping.day_first) if mapping.time else np.zeros(len(self.table))
        book = self._address_book()
        self.unit = book.unit
        self.assignment = self._assignments(book)
        self.recipients = book.recipients(self.assignment)
        self.values = {measure: self._values(measure) for measure in self.columns}

    @property
    def strays(self) -> Bools:
        return self.assignment < 0

    @property
    def primary(self) -> Floats:
        """The first measure's values; all PENDING if the file holds only other measures."""
        return self.values.get(0, np.full(len(self.table), PENDING))

    def _measure_columns(self, table: Table) -> dict[int, str]:
        """A file may hold secondary outcomes alone. One that has any part of the outcome must have them all."""
        outcome = self.study.design.outcome
        titles = list(self.study.measures)
        if not outcome.sum:
            titles[0] = self.mapping.column or outcome.column
        present = {measure: title for measure, title in enumerate(titles) if title in table or title == FILE_NAME}
        parts = titles[: len(outcome.parts)]
        if not present or any(title in table for title in parts):
            for title in parts:
                table.position(title)
        return present

    def _ignored(self, table: Table) -> Bools:
        ignored = np.zeros(len(table), bool)
        for column, condition in self.mapping.ignore.items():
            if column in table:
                ignored |= table.meets(column, condition)
        return ignored

    def _address_book(self) -> AddressBook:
        mapping = self.mapping
        text = self.table.text(self.id_column) if mapping.kind == "email" else self.table.ids(self.id_column)
        column = "tag" if self.correction else "address"
        tags = identities.tags(self.secret, identities.normalised(text, mapping.kind, mapping.region))
        book = AddressBook(self.study, column, tags)
        lost = (book.unit < 0) & (text != "").to_numpy()
        if mapping.kind != "text" or not lost.any():
            return book
        tags[lost] = self._as_on_roster(text[lost], tags[lost], column)
        return AddressBook(self.study, column, tags)

    def _as_on_roster(self, text: pd.Series, tags: Words, column: str) -> Words:
        """The tags of ids that a spreadsheet has changed, wherever only one of the roster's ids is spelt so."""
        people = read_people(self._session).text(self.mapping.match or self.study.design.roster.id)
        ids = identities.normalised(people[: self.study.unit_count]).drop_duplicates()
        ours = identities.loosened(ids).drop_duplicates(keep=False)
        theirs = identities.loosened(text)
        erased = self.study.erased_alias(identities.tags(self.secret, theirs, "contact"))
        tags = np.where(erased >= 0, self.study.units[column][erased], tags)
        place = pd.Index(ours).get_indexer(theirs)
        tags[place >= 0] = identities.tags(self.secret, ids[ours.index[place[place >= 0]]])
        return tags

    def _assignments(self, book: AddressBook) -> Ints:
        """An address that is in several waves is placed by the row's wave, or else by its time."""
        study = self.study
        table = self.table
        stated_wave = self._stated_waves(book)
        by_time = np.isnan(stated_wave) & bool(self.mapping.time)
        found = np.full(len(table), -1)
        for wave in study.waves:
            assignment = book.in_wave(wave.number)
            another_wave = ~np.isnan(stated_wave) & (stated_wave != wave.number)
            slack = np.where(found < 0, CLOCK_SLACK, 0)
            too_early = by_time & (self.time < study.clock.earliest(wave.entry).timestamp() - slack)
            here = (assignment >= 0) & ~another_wave & ~too_early
            found[here] = assignment[here]
        void = [wave.number for wave in study.all_waves if wave.void]
        if void and "wave" in table:
            numbers, _ = table.loose_numbers("wave")
            found[np.isin(numbers, void)] = -1
        return found

    def _stated_waves(self, book: AddressBook) -> Floats:
        """Each row's wave, where that is needed and the file gives it; otherwise NaN."""
        table = self.table
        repeat = self.study.design.roster.repeat
        needed = np.ones(len(table), bool) if repeat else book.in_several_waves
        waves = np.full(len(table), np.nan)
        if "wave" in table and needed.any():
            waves[needed] = table.keep(needed).numbers("wave", blanks=False)
        elif repeat and not self.mapping.time:
            raise InputError(f"{table.name} needs a column 'wave' (or export.time), as units are contacted repeatedly.")
        elif needed.any() and not self.mapping.time:
            cause = f"this '{self.id_column}' belonged to different units in different waves"
            table.refuse(needed, cause, "Add a column 'wave' that says which is meant, or set export.time and amend.")
        return waves

    def _values(self, measure: int) -> Floats:
        table = self.table
        title = self.columns[measure]
        if title == FILE_NAME:
            file_name = Table.from_frame(self.name, pd.DataFrame({title: [PurePosixPath(self.name).name]}))
            values = np.full(len(table), self._mapped(file_name, title)[0])
        elif measure == 0 and self.mapping.values:
            values = self._mapped(table, title)
        else:
            values = self._numbers(title)
        if measure == 0:
            for column, condition in self.mapping.require.items():
                falls_short = ~table.meets(column, condition) & np.isfinite(values)
                values = np.where(falls_short, 0, values)
        return np.where(self.strays, PENDING, values)

    @property
    def _outcome(self) -> Outcome:
        return self.study.design.outcome

    def _numbers(self, title: str) -> Floats:
        primary = self.columns.get(0) == title
        numbers, unreadable = outcome_numbers(self.table, title, declared_codes(self._outcome, primary=primary))
        values = np.where(unreadable, UNREADABLE, numbers)
        if self.correction:  # a blank corrects nothing, and the word "missing" removes a value
            values[np.isnan(values)] = PENDING
            values[(self.table.text(title).str.lower() == "missing").to_numpy()] = np.nan
        return values

    def _mapped(self, table: Table, title: str) -> Floats:
        """Exact keys come first, then keys with * or ? in the order written. An unlisted blank is missing."""
        special = {"missing": np.nan, "pending": PENDING}
        meanings = [special[value] if isinstance(value, str) else value for value in self.mapping.values.values()]
        key = table.lookup(title, list(self.mapping.values), patterns=True)
        unlisted = np.where(table.text(title) == "", np.nan, UNREADABLE)
        return np.where(key >= 0, np.array(meanings, float)[key], unlisted)

    @property
    def _arm_column(self) -> str | None:
        """The column that says which arm was sent, if there is one."""
        usual_titles = [title for title in ("delivered_arm", "arm") if title in self.table]
        return self.mapping.delivered or next(iter(usual_titles), None)

    def waves_with_arm_sent(self) -> list[int]:
        """The waves for which some row says which arm was sent."""
        if self._arm_column is None:
            return []
        stated = self.assignment[(self.table.text(self._arm_column) != "").to_numpy()]
        return [wave.number for wave in self.study.waves if wave.holds(stated).any()]

    def misdelivered(self) -> Floats:
        """The arm that was sent (−1 if it is none of ours) where that is not the assigned one, else PENDING."""
        title = self._arm_column
        if title is None:
            return np.full(len(self.table), PENDING)
        arms = self.study.design.arms
        exact = {name: arm for arm, name in enumerate(arms)}
        loose = {name: arm for arm, name in enumerate(identities.loosened(pd.Series(arms, dtype="str")))}
        of_row, code, label = self.table.values(title)
        by_label = label.map(exact).fillna(identities.loosened(label).map(loose))
        by_code = code.map(exact).fillna(identities.loosened(code).map(loose))
        sent = by_label.fillna(by_code).fillna(-1).to_numpy(float)[of_row]
        differs = ~self.strays & (self.table.text(title) != "").to_numpy()
        differs[differs] = sent[differs] != self.study.assignments["arm"][self.assignment[differs]]
        return np.where(differs, sent, PENDING)
