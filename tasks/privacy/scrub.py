"""One file without the erased people in it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.connectors import outbox
from fieldwave.storage.ledger.entries import DesignSet
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.mentions import REDACTED, Mentions
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import SPREADSHEETS, TYPED_FILES, read_table
from fieldwave.storage.tables.table import Table, plain
from fieldwave.storage.tables.writers import rewritten
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.privacy.identifying import identifying

TABLE_FILES = (*SPREADSHEETS, *TYPED_FILES, ".csv", ".tsv")

StandIns = dict[int, pd.Series]  # by column: the tags that replace some rows' cells, which is all that the audit needs


class Scrubber:
    """Knows every erased unit: by its tags, and until the first scrub is over also by what it is called."""

    def __init__(self, session: Session) -> None:
        study = session.study
        self.study = study
        self.folder = session.folder
        self.secret = session.secret
        self.roster = self.folder.root / study.design.roster.file
        self.opt_outs = self.folder.root / study.design.roster.opt_out_file
        self.designs = [each.design for each in study.ledger.bodies(DesignSet)]
        self.units = np.flatnonzero(study.units["standing"] == Standing.ERASED)
        known = study.ledger.table("roster")
        theirs = np.isin(known["unit"], self.units)
        self.tags = np.concatenate([known["tag"][theirs], known["address"][theirs]])
        self.others = pd.Index(np.concatenate([known["tag"][~theirs], known["address"][~theirs]])).unique()
        self.people = identities.read_people(self.folder)
        self.mentions = Mentions(identifying(session, self.people, self.units))

    def scrubbed_people(self) -> pd.DataFrame | None:
        """The private copy of the roster without them; None if it is so already."""
        if self.people.text_at(0)[self.units].str.startswith(identities.PLACEHOLDER).all():
            return None
        people = self.people.as_text()
        people.loc[self.units] = ""
        people.iloc[self.units, 0] = [identities.placeholder(tag) for tag in self.study.units["tag"][self.units]]
        return people.apply(self.mentions.redacted_cells)

    def scrubbed(self, path: Path, data: bytes, *, disposable: bool) -> bytes:
        """Raises InputError for a file that names the person and cannot be rewritten.

        A `disposable` file has a copy in the archive, so it will be deleted instead.
        """
        archived = path.is_relative_to(self.folder.archive)
        has_outcomes = archived or path.is_relative_to(self.folder.inbox)
        ours = has_outcomes or path in (self.roster, self.opt_outs) or path.is_relative_to(self.folder.outbox)
        table = None
        if ours or path.suffix.lower() in TABLE_FILES:
            table = self._table(path, data, ours=ours)
        if table is None:
            return self._scrubbed_text(data)

        before = table.frame.copy()
        rows, stand_ins = self._their_rows(table, by_id=ours, sent=path.parent.name == "send")
        if path == self.opt_outs:
            rows |= self._their_opt_outs(table)
        if has_outcomes or path.name == outbox.LIST:  # the audit needs these rows, so they stay, without the person
            table = self._blanked(table, rows, stand_ins)
        else:
            table = self._blanked(table.keep(~rows), rows[~rows], {})
        if table.frame.equals(before) and not self.mentions.occur_in(data):
            return data
        if table.sheets > 1 and not (archived or disposable):
            raise InputError("rewriting would lose the other sheets")
        return rewritten(table)

    def _scrubbed_text(self, data: bytes) -> bytes:
        if not self.mentions.occur_in(data):
            return data
        if b"\0" in data:
            raise InputError("not a text file")
        for encoding in ("utf-8", "cp1252"):  # either way, every other byte stays as it is
            text = data.decode(encoding, "surrogateescape")
            data = self.mentions.redacted(text).encode(encoding, "surrogateescape")
        return data

    def _table(self, path: Path, data: bytes, *, ours: bool) -> Table | None:
        """Under its header if it is the study's own and names people by a known column; otherwise cell by cell."""
        if ours and path != self.opt_outs:
            for column in _naming_columns(self.designs):
                with suppress(InputError):
                    return read_table(data, path.name, [column])
        with suppress(InputError):
            return next(iter(read_grids(data, path.name)), None)
        return None

    def _their_rows(self, table: Table, *, by_id: bool, sent: bool) -> tuple[Bools, StandIns]:
        """In a file that is not the study's own an `id` may be anything, so only contacts and names count."""
        rows = contacts.holding(self.secret, contacts.anywhere(table), self.study.erased_contacts, len(table))
        if sent or not by_id:
            for position in range(len(table.header)):
                cells = table.text_at(position).str.strip()
                rows |= (self.mentions.redacted_cells(cells) == REDACTED).to_numpy()
        stand_ins = {}
        for column, (kind, region) in _naming_columns(self.designs).items():
            if not by_id or column not in table:
                continue
            text = table.text(column)
            tags = identities.tags(self.secret, identities.normalised(text, kind, region))
            unit = self._erased_units(identities.loosened(text))
            tags = np.where((unit >= 0) & ~self._of_others(tags), self.study.units["address"][unit], tags)
            own = np.isin(tags, self.tags)
            rows = own | (rows & ~self._of_others(tags))  # someone else's row only mentions the person
            stand_ins[table.position(column)] = pd.Series(tags[own], np.flatnonzero(own))
        for event in {design.export.event for design in self.designs}:
            if event and event in table:
                tags = identities.tags(self.secret, table.text(event)[rows], "event")
                stand_ins[table.position(event)] = pd.Series(tags, np.flatnonzero(rows))
        return rows, stand_ins

    def _their_opt_outs(self, table: Table) -> Bools:
        ids = identities.loosened(table.text_at(0))
        return np.asarray((self._erased_units(ids) >= 0) | np.isin(identities.tags(self.secret, ids), self.tags))

    def _erased_units(self, loose_ids: pd.Series) -> Ints:
        return self.study.erased_alias(identities.tags(self.secret, loose_ids, "contact"))

    def _of_others(self, tags: Words) -> Bools:
        return np.asarray(self.others.get_indexer(tags) >= 0)

    def _blanked(self, table: Table, rows: Bools, stand_ins: StandIns) -> Table:
        """Empty these rows' cells, and redact mentions in the others, in every column that no outcome is read from."""
        kept = _outcome_columns(self.designs)
        for position, title in enumerate(table.header):
            if plain(title) in kept:
                continue
            text = table.text_at(position)
            new = self.mentions.redacted_cells(text.mask(rows, ""))
            for row, tag in stand_ins.get(position, {}).items():
                new[row] = identities.placeholder(tag)
            if not new.equals(text):
                table.frame[position] = new
                table.labels.pop(position, None)
        return table


def _naming_columns(designs: list[Design]) -> dict[str, tuple[str, str | None]]:
    """The columns that name a person under any of the study's designs, each with its kind and region.

    Those of exports come first: an export's second header row may spell out the name of an upload's column.
    """
    columns: dict[str, tuple[str, str | None]] = {
        design.export_id_column: (design.export.kind, design.export.region) for design in designs
    }
    ids = [design.roster.id for design in designs]
    for design in designs:
        ids += [title for title, source in design.lists.columns.items() if source in (ROSTER_ID, design.roster.id)]
    for column in ids:
        columns.setdefault(column, ("text", None))
    return columns


def _outcome_columns(designs: list[Design]) -> set[str]:
    """The plain titles of the columns that the audit reads, other than ids and events."""
    titles: list[str | None] = [*outbox.LOGGED, "delivered_arm"]
    for design in designs:
        mapping = design.export
        titles += [mapping.column, mapping.time, mapping.delivered, *mapping.require, *mapping.ignore]
        titles += [design.outcome.column, *design.outcome.sum, *design.outcome.secondary]
    return {plain(title) for title in titles if title}
