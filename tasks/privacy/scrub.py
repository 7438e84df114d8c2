"""One file without the erased people in it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.mentions import REDACTED, Mentions
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import SPREADSHEETS, TYPED_FILES, read_table
from fieldwave.storage.tables.table import Table, plain
from fieldwave.storage.tables.writers import rewritten
from fieldwave.study.session import Session
from fieldwave.study.state import ERASED
from fieldwave.tasks.roster.opt_outs import named_ids

TABLE_FILES = (*SPREADSHEETS, *TYPED_FILES, ".csv", ".tsv")


def identifying(session: Session, people: Table, units: Ints) -> pd.Series:
    """These units' ids, names, addresses and numbers, now or in a past list, that are nobody else's."""
    theirs = np.isin(np.arange(len(people)), units)
    name = session.design.roster.id
    tables = [people.keep(theirs)]
    ids = identities.normalised(people.text_at(0)[theirs])
    if ids.str.startswith(identities.PLACEHOLDER).all():
        return ids[:0]
    for path in session.folder.outbox.glob(f"*/{outbox.LIST}"):
        table = read_table(read_bytes(path), str(path), [name])
        tables.append(table.keep(identities.normalised(table.text(name)).isin(ids).to_numpy()))
    cells = [table.text(title) for table in tables for title in table.header if title not in outbox.LOGGED]
    values = pd.concat(cells, ignore_index=True).drop_duplicates()
    keys = contacts.keys(values)
    others = people.keep(~theirs)
    own = contacts.own(people)
    values = values[
        values.index.isin(keys.index)
        | values.isin(people.text_at(0)[theirs])
        | values.str.contains(r"[^\d\s] +[^\d\s]")
    ]
    shared = [values.index.isin(keys.index[identities.among(keys, own[~theirs[own.index]])])]
    for title in people.header:  # what others have in the same column, such as their town, is no one person's
        common = people.text(title)[theirs]
        shared.append(values.isin(common[identities.among(common, others.text(title))]).to_numpy())
    return values[~np.any(shared, axis=0) & ~values.str.startswith(identities.PLACEHOLDER)]


class Scrubber:
    def __init__(self, session: Session) -> None:
        study = session.study
        self.folder, self.secret, self.study = session.folder, session.secret, study
        self.units = np.flatnonzero(study.units["standing"] == ERASED)
        known = study.ledger.table("roster")
        theirs = np.isin(known["unit"], self.units)
        self.tags = np.concatenate([known["tag"][theirs], known["address"][theirs]])
        self.others = pd.Index(np.concatenate([known["tag"][~theirs], known["address"][~theirs]])).unique()
        self.designs = [study.before(entry.seq + 1).design for entry in study.ledger.of_kind("design")]
        self.roster = self.folder.root / study.design.roster.file
        self.opt_outs = self.folder.root / study.design.roster.opt_out_file
        # What they are called is known only until the first scrub is over. After that, only the tags are.
        self.people = identities.read_people(self.folder)
        self.mentions = Mentions(identifying(session, self.people, self.units))

    def scrubbed(self, path: Path, data: bytes, *, disposable: bool) -> bytes:
        """Raises InputError for a file that names the person and cannot be rewritten."""
        archived = path.is_relative_to(self.folder.archive)
        outcomes = archived or path.is_relative_to(self.folder.inbox)
        ours = outcomes or path in (self.roster, self.opt_outs) or path.is_relative_to(self.folder.outbox)
        table = self._table(path, data, ours=ours) if ours or path.suffix.lower() in TABLE_FILES else None
        if table is not None:
            before = table.frame.copy()
            rows, stand_ins = self._their_rows(table, by_id=ours, sent=path.parent.name == "send")
            if path == self.opt_outs:
                ids = named_ids(table, self.study.design.roster.id)[0]
                rows |= self.study.erased_alias(identities.tags(self.secret, ids, "contact")) >= 0
                rows |= np.isin(identities.tags(self.secret, ids), self.tags)
            if outcomes or path.name == outbox.LIST:
                table = self._blanked(table, rows, stand_ins)
            else:
                table = self._blanked(table.keep(~rows), rows[~rows], {})
            if table.frame.equals(before) and not self.mentions.occur_in(data):
                return data
            if table.sheets > 1 and not (archived or disposable):
                raise InputError("rewriting would lose the other sheets")
            return rewritten(table)
        if not self.mentions.occur_in(data):
            return data
        if b"\0" in data:
            raise InputError("not a text file")
        for encoding in ("utf-8", "cp1252"):  # either way, every other byte stays as it is
            data = self.mentions.redacted(data.decode(encoding, "surrogateescape")).encode(encoding, "surrogateescape")
        return data

    def _table(self, path: Path, data: bytes, *, ours: bool) -> Table | None:
        """Under its header if it is the study's own and names people by a known column; otherwise cell by cell."""
        for column in self._naming() if ours and path != self.opt_outs else ():
            with suppress(InputError):
                return read_table(data, path.name, [column])
        with suppress(InputError):
            return next(iter(read_grids(data, path.name)), None)
        return None

    def _naming(self) -> dict[str, tuple[str, str | None]]:
        """The columns that name a person under any of the study's designs, and how they are spelt.

        Those of exports come first: an export's second header row may spell out the name of an upload's column.
        """
        exported = {design.export_id_column: (design.mapping.kind, design.mapping.region) for design in self.designs}
        ids = [design.roster.id for design in self.designs]
        for design in self.designs:
            ids += [title for title, own in design.lists.columns.items() if own in (ROSTER_ID, design.roster.id)]
        return exported | {column: ("text", None) for column in ids if column not in exported}

    def _their_rows(self, table: Table, *, by_id: bool, sent: bool) -> tuple[Bools, dict[int, pd.Series]]:
        """The rows, and for each id or event column the placeholders of their tags, which is all that the audit needs.

        An `id` column in a file that is not the study's own may be anything, so there only contacts and names count.
        """
        rows = contacts.holding(self.secret, contacts.anywhere(table), self.study.erased_contacts, len(table))
        stand_ins = {}
        if sent or not by_id:
            for position in range(len(table.header)):
                rows |= (self.mentions.redacted_cells(table.text_at(position).str.strip()) == REDACTED).to_numpy()
        for column, (kind, region) in self._naming().items():
            if column in table and by_id:
                text = table.text(column)
                tags = identities.tags(self.secret, identities.normalised(text, kind, region))
                unit = self.study.erased_alias(identities.tags(self.secret, identities.loosened(text), "contact"))
                tags = np.where((unit >= 0) & ~self._of_others(tags), self.study.units["address"][unit], tags)
                own = np.isin(tags, self.tags)
                rows = own | rows & ~self._of_others(tags)  # someone else's row only mentions the person
                stand_ins[table.position(column)] = pd.Series(tags[own], np.flatnonzero(own))
        for event in {design.mapping.event for design in self.designs}:
            if event and event in table:
                stand_ins[table.position(event)] = pd.Series(
                    identities.tags(self.secret, table.text(event)[rows], "event"), np.flatnonzero(rows)
                )
        return rows, stand_ins

    def _of_others(self, tags: Words) -> Bools:
        return np.asarray(self.others.get_indexer(tags) >= 0)

    def _blanked(self, table: Table, rows: Bools, stand_ins: dict[int, pd.Series]) -> Table:
        kept = {*outbox.LOGGED, "deliveredarm"}
        for design in self.designs:
            mapping, outcome = design.mapping, design.outcome
            read = [mapping.column, mapping.time, mapping.delivered, outcome.column, *outcome.sum, *outcome.secondary]
            kept |= {plain(name) for name in [*read, *mapping.require, *mapping.ignore] if name}
        for position, title in enumerate(table.header):
            if plain(title) not in kept:
                text = table.text_at(position)
                new = self.mentions.redacted_cells(text.mask(rows, ""))
                for row, tag in stand_ins.get(position, {}).items():
                    new[row] = identities.placeholder(tag)
                if not new.equals(text):
                    table.frame[position] = new
                    table.labels.pop(position, None)
        return table
