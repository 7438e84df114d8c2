"""How a roster file changes the ledger's units: their numbers, standing, strata and addresses."""

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import MAX_UNITS
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.connectors.outbox import LOGGED
from fieldwave.storage.ledger.chain import TABLES, Rows
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.roster.reinvitation import refuse_returning
from fieldwave.tasks.roster.strata import cluster_tags, stratify


class RosterDiff:
    """The units as the ledger has them (`old`) and as they will be (`rows`). `unit` is each table row's number."""

    def __init__(self, session: Session, table: Table, opted_out: Bools) -> None:
        study = session.study
        self.session = session
        self.table = table
        self.design = study.design
        self.old = study.units
        _check_shape(table)
        tag = self._id_tags()
        self.unit = self._numbers(tag)
        is_new = self.unit >= study.unit_count
        self.added = int(is_new.sum())
        self.rows = {name: np.pad(self.old[name], (0, self.added)) for name in TABLES["roster"]}
        self.rows["unit"] = np.arange(len(self.rows["unit"]))
        self.rows["tag"][self.unit] = tag
        self._ever_listed = np.pad(study.times_listed > 0, (0, self.added))

        eligible = np.ones(len(table), bool)
        for column, condition in self.design.roster.eligible.items():
            eligible &= table.meets(column, condition)
        self._bar(opted_out, Standing.OPTED_OUT)
        if erased := study.erased_contacts:
            returned = contacts.holding(session.secret, contacts.own(table), erased, len(table))
            self._bar(returned & is_new, Standing.ERASED)

        stratum, self.new_strata = stratify(session, table)
        self.rows["stratum"][self.unit] = stratum
        if self.design.roster.cluster:
            cluster = cluster_tags(session.secret, table, self.design.roster.cluster, stratum, eligible)
            unlisted = ~self._ever_listed[self.unit]
            self.rows["cluster"][self.unit[unlisted]] = cluster[unlisted]

        eligible &= self._set_addresses(tag, eligible & ~self._barred_rows())
        refuse_returning(session, table, self.unit, eligible & ~self._barred_rows())
        standing = np.full(len(self.rows["unit"]), Standing.INELIGIBLE, np.int8)
        standing[self.unit[eligible]] = Standing.ELIGIBLE
        self.rows["standing"] = np.where(self.rows["standing"] >= Standing.OPTED_OUT, self.rows["standing"], standing)

    def changed_rows(self) -> Rows:
        """The units that are new or differ from the ledger's."""
        known = len(self.old["unit"])
        changed = np.ones(len(self.rows["unit"]), bool)
        changed[:known] = np.any([self.rows[name][:known] != self.old[name] for name in self.rows], axis=0)
        return self.rows if changed.all() else {name: column[changed] for name, column in self.rows.items()}

    def _bar(self, table_rows: Bools, standing: Standing) -> None:
        units = self.unit[table_rows]
        self.rows["standing"][units] = np.maximum(self.rows["standing"][units], standing)

    def _barred_rows(self) -> Bools:
        """The table's rows whose units have opted out or been erased."""
        return np.asarray(self.rows["standing"][self.unit] >= Standing.OPTED_OUT)

    def _id_tags(self) -> Words:
        column = self.design.roster.id
        ids = identities.normalised(self.table.text(column))
        blank = (ids == "").to_numpy()
        if blank.any():
            self.table.refuse(blank, f"'{column}' is blank", "Give every row an id, or remove the row.")
        return identities.tags(self.session.secret, ids)

    def _numbers(self, tag: Words) -> Ints:
        """New units are numbered in the order of their tags, so the order of the file's rows decides nothing."""
        order = np.argsort(tag)
        same = np.flatnonzero(np.diff(tag[order]) == 0)
        if same.size:
            repeated = np.union1d(order[same], order[same + 1])
            self.table.refuse(repeated, f"'{self.design.roster.id}' is repeated", "Keep one row for each id.")
        known = self.old["tag"]
        unit = identities.locate(known, tag) if len(known) else np.full(len(tag), -1)
        new = order[unit[order] < 0]
        unit[new] = len(known) + np.arange(len(new))
        return unit

    def _set_addresses(self, id_tag: Words, eligible: Bools) -> Bools:
        """Record the tag that exports will name each unit by. Returns the rows that share none with a barred unit."""
        mapping = self.design.export
        by_address = bool(mapping.match) or mapping.kind != "text"
        address = id_tag
        if by_address:
            address = self._address_tags(id_tag, eligible)
            self._address_leavers()
        self.rows["address"][self.unit] = address
        barred = self.rows["standing"] >= Standing.OPTED_OUT
        fresh = ~np.isin(address, self.rows["address"][barred]) if barred.any() else np.ones(len(address), bool)
        erased_addresses = self.old["address"][self.old["standing"] == Standing.ERASED]
        self._bar(np.isin(address, erased_addresses), Standing.ERASED)
        if by_address and not self.design.roster.clustered:
            self._refuse_shared_addresses(eligible & fresh)
        return fresh

    def _address_tags(self, id_tag: Words, eligible: Bools) -> Words:
        """An ineligible row may lack an address, and then keeps its id's tag."""
        mapping = self.design.export
        column = self.design.match_column
        text = identities.normalised(self.table.text(column), mapping.kind, mapping.region)
        unusable = (text == "").to_numpy()
        if (unusable & eligible).any():
            cause = f"'{column}' is blank or no valid {mapping.kind}"
            if mapping.kind == "phone":
                cause += " (numbers without a country code need export.region)"
            self.table.refuse(unusable & eligible, cause, "Correct or remove the row.")
        return np.where(unusable, id_tag, identities.tags(self.session.secret, text))

    def _address_leavers(self) -> None:
        """People who were invited and then left the file must still be recognised under a new mapping."""
        folder = self.session.folder
        mapping = self.design.export
        gone = np.setdiff1d(np.flatnonzero(self._ever_listed), self.unit, assume_unique=True)
        if not len(gone) or not folder.people.exists():
            return
        people = identities.read_people(folder, gone)
        if self.design.match_column in people:
            text = identities.normalised(people.text(self.design.match_column), mapping.kind, mapping.region)
            self.rows["address"][gone[text != ""]] = identities.tags(self.session.secret, text[text != ""])

    def _refuse_shared_addresses(self, drawable: Bools) -> None:
        """A row that can be drawn may not share its address with another such row, or with anyone ever listed."""
        reached = self._ever_listed.copy()
        reached[self.unit[drawable]] = True
        shared = np.zeros(len(reached), bool)
        shared[reached] = pd.Series(self.rows["address"][reached]).duplicated(keep=False)
        rows = shared[self.unit] & drawable
        if rows.any():
            cause = f"'{self.design.match_column}' is shared with another unit, who would be contacted twice"
            self.table.refuse(rows, cause, "Keep one.")


def _check_shape(table: Table) -> None:
    if not 0 < len(table) <= MAX_UNITS:
        raise InputError(f"{table.name} has {len(table):,} rows; a roster has from 1 to {MAX_UNITS:,}.")
    for title in filter(None, table.header):
        table.position(title)  # refuses a title that two different columns have
        if plain(title) in LOGGED:
            raise InputError(f"{table.name} has a column '{title}', which the lists need for their own.", "Rename it.")
