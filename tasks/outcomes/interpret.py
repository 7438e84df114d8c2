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
from fieldwave.storage.people import identities
from fieldwave.storage.tables.measures import declared_codes, outcome_numbers
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Study

CORRECTIONS = "inbox/corrections/"
UNREADABLE = np.inf
PENDING = -np.inf
CLOCK_SLACK = 86400  # seconds by which an export's local times may seem to precede the wave


class Reading:
    """What a file says. A correction is always a plain file: the roster's id column and the outcome's own columns.

    `table` has the rows that the mapping does not ignore, and `unit`, `assignment` and `time` have a value for each;
    −1 marks a row that is nobody's. `columns` and `values` are by measure, for those that the file has. Among the
    values NaN is missing, and UNREADABLE and PENDING are what they say.
    """

    def __init__(self, session: Session, study: Study, name: str, data: bytes | Table) -> None:
        design = study.design
        self.study = study
        self.name = name
        self.secret = session.secret
        self.folder = session.folder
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
        self.unit = self._units()
        self.assignment = self._assignments()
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

    def _units(self) -> Ints:
        mapping = self.mapping
        text = self.table.text(self.id_column) if mapping.kind == "email" else self.table.ids(self.id_column)
        roster = self.study.ledger.table("roster")
        known = roster["tag"] if self.correction else roster["address"]
        tags = identities.tags(self.secret, identities.normalised(text, mapping.kind, mapping.region))
        found = identities.locate(known, tags)
        unit = np.where(found >= 0, roster["unit"][found], -1)
        lost = (unit < 0) & (text != "").to_numpy()
        if mapping.kind == "text" and lost.any():
            unit[lost] = self._loosely_spelt_units(text[lost])
        return unit

    def _loosely_spelt_units(self, text: pd.Series) -> Ints:
        """Match ids that a spreadsheet has changed, wherever only one unit is spelt so."""
        people = identities.read_people(self.folder).text(self.mapping.match or self.study.design.roster.id)
        ours = identities.loosened(people[: self.study.unit_count]).drop_duplicates(keep=False)
        theirs = identities.loosened(text)
        units = np.append(ours.index.to_numpy(), -1)  # the last stands for no match
        present = units[pd.Index(ours).get_indexer(theirs)]
        erased = self.study.erased_alias(identities.tags(self.secret, theirs, "contact"))
        return np.asarray(np.maximum(present, erased))

    def _assignments(self) -> Ints:
        """A unit with several assignments is placed by the row's wave, or else by its time."""
        study = self.study
        table = self.table
        stated_wave = None
        if study.design.roster.repeat and "wave" in table:
            stated_wave = table.numbers("wave", blanks=False)
        elif study.design.roster.repeat and not self.mapping.time:
            raise InputError(f"{table.name} needs a column 'wave' (or export.time), as units are contacted repeatedly.")
        found = np.full(len(table), -1)
        latest = np.full(study.unit_count + 1, -1)  # each unit's latest assignment so far; the last is for nobody
        for wave in study.waves:
            latest[study.assignments["unit"][wave.rows]] = np.arange(wave.rows.start, wave.rows.stop)
            here = latest[self.unit] >= wave.rows.start
            if stated_wave is not None:
                here &= stated_wave == wave.number
            elif self.mapping.time:
                slack = np.where(found < 0, CLOCK_SLACK, 0)
                too_early = self.time < study.clock.earliest(wave.entry).timestamp() - slack
                here &= ~too_early
            found[here] = latest[self.unit[here]]
        void = [wave.number for wave in study.all_waves if wave.void]
        if void and "wave" in table:
            numbers, _ = table.loose_numbers("wave")
            found[np.isin(numbers, void)] = -1
        return found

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
