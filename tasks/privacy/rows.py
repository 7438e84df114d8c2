"""The edits that take the erased people out of a table. What they are depends on what the table is for."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools
from fieldwave.storage.connectors import outbox
from fieldwave.storage.ledger.entries import DesignSet
from fieldwave.storage.people import contacts, identities, names
from fieldwave.storage.people.contents import rows_of
from fieldwave.storage.people.mentions import REDACTED, Identifiers, Mentions, are_distinctive
from fieldwave.storage.tables.rewriting import Edits, edited
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.directory import Directory
from fieldwave.study.erased import ErasedPeople
from fieldwave.study.session import Session
from fieldwave.tasks.roster.opt_out_known import Known
from fieldwave.tasks.roster.opt_out_sheet import Sheet


class Editor:
    """Knows every erased unit by its tags, and by as much of what it was called as has been `learn`ed.

    `own` finds what is theirs alone, which is removed everywhere. `unsure` finds what others have too.
    """

    def __init__(self, session: Session, people: Directory) -> None:
        self.session = session
        self.secret = session.secret
        self.design = session.design
        self.designs = [each.design for each in session.ledger.bodies(DesignSet)]
        self.people = people
        self.erased = ErasedPeople(session)
        self.naming = _naming_columns(self.designs)
        self.own = self.unsure = self._ids_and_contacts = Mentions(Identifiers())

    def learn(self, found: Identifiers) -> None:
        if new := found - self.own.sought - self.unsure.sought:
            unsure = self.unsure.sought | self.people.unsure(new, self.erased.units)
            own = (self.own.sought | new) - unsure
            self.own, self.unsure = Mentions(own), Mentions(unsure)
            self._ids_and_contacts = Mentions(own - Identifiers(own.names))

    def as_read(self, table: Table) -> Table:
        """The table as the study reads it, with its ids as text: their labels may be the very names."""
        if self.erased.study.began_in_format_1:
            table = table.as_format_1()
        for title, (kind, _) in self.naming.items():
            with suppress(InputError):  # the column is not there, or is rounded and so names nobody
                position = table.position(title)
                if kind != "email" and not isinstance(table.frame[position].dtype, pd.StringDtype):
                    table.frame[position] = table.ids(title)
                    table.labels.pop(position, None)
        return table

    def in_roster(self, table: Table, *, mentioned: bool) -> Edits:
        """Their rows go. Where they are someone else's caseworker or referrer, only that cell changes."""
        edits = self._in_others_rows(table) if mentioned else Edits()
        by_id, of_others, _ = self._by_id(table, [self.design.roster.id])
        reached = _cells_that_are(self._ids_and_contacts, table, self.people.contact_columns if mentioned else [])
        edits.dropped = _rows(by_id | (reached & ~of_others))
        return edits

    def in_people(self, table: Table) -> Edits:
        """The roster's copy keeps a row for each unit."""
        edits = self._in_others_rows(table)
        tags = self.erased.study.units["tag"]
        ids = table.text_at(0)
        for unit in self.erased.units[self.erased.units < len(table)].tolist():
            if ids[unit] != identities.placeholder(tags[unit]):
                edits.cells[unit] = dict.fromkeys(range(len(table.header)), "") | {
                    0: identities.placeholder(tags[unit])
                }
        return edits

    def _in_others_rows(self, table: Table) -> Edits:
        """Ids stay, and so does a cell that the design tests for their name: changing either could list someone."""
        roster = self.design.roster
        tested = [title for title, test in roster.eligible.items() if self.own.occur_in(test.model_dump_json())]
        theirs = [*self.people.name_columns, *self.people.contact_columns]  # of a namesake, if the row is not known yet
        edits = self._redactions(table, but=[roster.id, *tested, *theirs])
        for title in filter(table.__contains__, [*roster.covariates, *roster.strata, *filter(None, [roster.cluster])]):
            position = table.position(title)
            rows = [row for row, cells in edits.cells.items() if position in cells]
            edits.put(position, self.group_names(table.text(title)[rows]))
        return edits

    def group_names(self, labels: pd.Series) -> pd.Series:
        """What groups are called that were named after an erased person. A cluster so keeps its tag."""
        tags = identities.tags(self.secret, identities.loosened(labels), "cluster")
        return pd.Series(map(identities.placeholder, tags), labels.index, dtype="str")

    def in_list(self, table: Table, *, mentioned: bool) -> Edits:
        """A list that is sent loses their rows."""
        edits = self._redactions(table) if mentioned else Edits()
        by_id, of_others, _ = self._by_id(table, self.naming)
        if mentioned:
            sources = {*map(plain, [*self.people.contact_columns, *self.people.name_columns])}
            titles = [title for title, source in _list_columns(self.designs) if plain(source) in sources]
            titles += [title for title in table.header if plain(title) in sources]
            reached = _cells_that_are(self.own, table, titles) | self._split_rows(table)
            by_id |= reached & ~of_others
        edits.dropped = _rows(by_id)
        return edits

    def in_record(self, table: Table, *, mentioned: bool) -> Edits:
        """The audit needs the rows of outcome files and main lists, so they stay, with tags for ids and events."""
        kept = _outcome_columns(self.designs)
        edits = self._redactions(table, but=kept) if mentioned else Edits()
        rows, of_others, stand_ins = self._by_id(table, self.naming)
        if mentioned:
            rows |= _cells_that_are(self._ids_and_contacts, table, table.header) & ~of_others
            self._blank_split_names(table, edits, [title for title in table.header if plain(title) not in kept])
        theirs = table.keep(rows)
        for event in {design.export.event for design in self.designs}:
            if event and event in table:
                tags = identities.tags(self.secret, theirs.text(event), "event")
                stand_ins[table.position(event)] = dict(zip(np.flatnonzero(rows).tolist(), tags, strict=True))
        for position, cells in enumerate(theirs.text_columns()):
            tag_of = stand_ins.get(position, {})
            if tag_of or plain(table.header[position]) not in kept:
                old = cells.set_axis(np.flatnonzero(rows))
                new = pd.Series([identities.placeholder(tag_of[row]) if row in tag_of else "" for row in old.index])
                edits.put(position, new.set_axis(old.index)[new.to_numpy() != old.to_numpy()])
        return edits

    def in_outcome_columns(self, table: Table, edits: Edits) -> Edits:
        """The edits `in_record`, and the mentions that it leaves, such as one in a status."""
        more = self._redactions(table, but={*map(plain, table.header)} - _outcome_columns(self.designs))
        return Edits(
            cells={row: more.cells.get(row, {}) | edits.cells.get(row, {}) for row in {*edits.cells, *more.cells}}
        )

    def in_opt_outs(self, grid: Table) -> Edits:
        """A line goes unless it names someone else too. Nothing takes their place, which could not be understood."""
        known = Known(self.session)
        sheet = Sheet(grid, known)
        edits = self._redactions(grid, by="")
        titled = _under_first_row(grid)
        self._blank_split_names(titled, edits, filter(names.is_title, titled.header), by="")
        for part, loose_id in sheet.ids[self.erased.named_by(sheet.ids)[1]].items():
            position, row = divmod(int(sheet.cell[part]), len(grid))
            cell = edits.cells.get(row, {}).get(position, grid.text_at(position)[row])
            spelt = rf"(?<![\w.-])\+?0*{re.escape(loose_id)}(\.0+)?(?![\w-])"
            edits.put(position, pd.Series({row: re.sub(spelt, "", cell, flags=re.IGNORECASE)}))
        if edits:
            rest = Sheet(edited(grid, edits), known)
            names_someone = rest.rows_with(rest.ids.index) | rest.rows_with(rest.has_contact)
            others = known.names.drop(self.erased.units)
            names_someone[rest.names.index[identities.among(rest.names, others)]] = True
            edits.dropped = {row for row in edits.cells if not names_someone[row]}
        return edits

    def in_other(self, grid: Table) -> Edits:
        """In the user's own table a row goes if a cell is their id or contact, and no other cell is someone else's."""
        edits = self._redactions(grid)
        titled = _under_first_row(grid)
        self._blank_split_names(titled, edits, filter(names.is_title, titled.header))
        rows = np.flatnonzero(_cells_that_are(self._ids_and_contacts, titled, titled.header))
        if len(rows):
            edits.dropped = set(rows[~self._name_others(edited(grid, edits).keep(rows))].tolist())
        return edits

    def _name_others(self, table: Table) -> Bools:
        cells = pd.concat(list(table.text_columns())).str.strip()
        ids = cells[are_distinctive(cells)]
        others = self.people.names[~self.people.names.index.isin(self.erased.units)]
        reached = contacts.in_cells(cells)
        shared = [key for key, _ in self.unsure.sought.contacts]
        named = np.zeros(len(table), bool)
        named[ids.index[self.erased.of_others(identities.tags(self.secret, identities.normalised(ids)))]] = True
        named[cells.index[identities.among(names.folded(cells), others[names.are_whole(others)])]] = True
        named[reached.index[~reached.index.isin(reached.index[reached["key"].isin(shared)])]] = True
        return named

    def has_their_id(self, table: Table) -> bool:
        return bool(self._by_id(table, self.naming)[0].any())

    def _by_id(self, table: Table, titles: Iterable[str]) -> tuple[Bools, Bools, dict[int, dict[int, int]]]:
        """The rows that are theirs, those that are someone else's, and by column and row the tags of their ids."""
        theirs = np.zeros(len(table), bool)
        of_others = np.zeros(len(table), bool)
        tags_by_column = {}
        for title in filter(table.__contains__, titles):
            tags, own = self.erased.named_by(table.text(title), *self.naming[title])
            theirs |= own
            of_others |= self.erased.of_others(tags) & ~own
            tags_by_column[table.position(title)] = (tags, own)
        stand_ins = {}
        for position, (tags, own) in tags_by_column.items():
            rows = np.flatnonzero(own | (theirs & self.erased.of_others(tags)))  # also a household's address
            stand_ins[position] = dict(zip(rows.tolist(), tags[rows].tolist(), strict=True))
        return theirs, of_others, stand_ins

    def _redactions(self, table: Table, but: Collection[str] = (), by: str = REDACTED) -> Edits:
        edits = Edits()
        untouched = {*map(plain, but)}
        for position, title in enumerate(table.header):
            if plain(title) not in untouched:
                edits.put(position, self.own.redactions(table.text_at(position), by))
        return edits

    def _split_rows(self, table: Table) -> Bools:
        """The rows whose own name is theirs, in parts."""
        edits = Edits()
        sources = {*map(plain, self.people.name_columns)}
        titles = [title for title, source in _list_columns(self.designs) if plain(source) in sources]
        self._blank_split_names(table, edits, [*titles, *self.people.name_columns])
        return np.isin(np.arange(len(table)), list(edits.cells))

    def _blank_split_names(self, table: Table, edits: Edits, titles: Iterable[str], by: str = REDACTED) -> None:
        wanted = {*map(plain, titles)}
        positions = [position for position, title in enumerate(table.header) if plain(title) in wanted]
        if len(positions) < 2:
            return
        part = Table(table.name, [""] * len(positions), table.as_text().iloc[:, positions], table.lines)
        rows = np.flatnonzero(self.own.split_in(rows_of(part)))
        for position, cells in zip(positions, part.keep(rows).text_columns(), strict=True):
            is_part = [
                any(f" {cell} " in f" {name} " for name in self.own.sought.names) for cell in names.folded(cells)
            ]
            edits.put(position, pd.Series(by, rows[np.array(is_part, bool)]))


def _under_first_row(grid: Table) -> Table:
    """The same rows, with the first as their titles too unless they have some."""
    if any(grid.header):
        return grid
    return Table(grid.name, [cells[0] for cells in grid.text_columns()], grid.frame, grid.lines)


def _rows(mask: Bools) -> set[int]:
    return set(np.flatnonzero(mask).tolist())


def _cells_that_are(mentions: Mentions, table: Table, titles: Iterable[str]) -> Bools:
    """The rows in which a cell under one of these titles is a mention and nothing else."""
    wanted = {*map(plain, titles)}
    rows = np.zeros(len(table), bool)
    for position, title in enumerate(table.header):
        if plain(title) in wanted:
            rest = mentions.redactions(table.text_at(position), by="")
            rows[rest.index[rest.str.strip(" ';,/<>") == ""]] = True
    return rows


def _list_columns(designs: list[Design]) -> list[tuple[str, str]]:
    """Each title in the lists that are sent, and the roster's column that fills it."""
    return [column for design in designs for column in design.lists.columns.items()]


def _naming_columns(designs: list[Design]) -> dict[str, tuple[str, str | None]]:
    """The columns that name a person under any of the study's designs, each with its kind and region.

    Those of exports come first: an export's second header row may spell out the name of an upload's column.
    """
    columns: dict[str, tuple[str, str | None]] = {
        design.export_id_column: (design.export.kind, design.export.region) for design in designs
    }
    ids = [design.roster.id for design in designs]
    for title in ids + [title for title, source in _list_columns(designs) if source in (ROSTER_ID, *ids)]:
        columns.setdefault(title, ("text", None))
    return columns


def _outcome_columns(designs: list[Design]) -> set[str]:
    """The plain titles of the columns that the audit reads, other than ids and events."""
    titles: list[str | None] = [*outbox.LOGGED, "delivered_arm"]
    for design in designs:
        mapping = design.export
        titles += [mapping.column, mapping.time, mapping.delivered, *mapping.require, *mapping.ignore]
        titles += [design.outcome.column, *design.outcome.sum, *design.outcome.secondary]
    return {plain(title) for title in titles if title} - {*map(plain, _naming_columns(designs))}
