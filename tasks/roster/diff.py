"""How a roster file changes the ledger's units: their numbers, standing, strata and addresses."""

import json
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.messages import suggest
from fieldwave.design.model import MAX_STRATA, MAX_UNITS
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.connectors.outbox import LOGGED
from fieldwave.storage.ledger.chain import TABLES, Rows
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.identities import locate
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.session import Session
from fieldwave.study.state import ELIGIBLE, ERASED, INELIGIBLE, OPTED_OUT
from fieldwave.tasks.roster.reinvitation import refuse_returning


class RosterDiff:
    """The units as the ledger has them (`old`) and as they will be (`rows`). `unit` is each table row's number."""

    def __init__(self, session: Session, table: Table, out: Bools) -> None:
        self.session, self.table, self.design = session, table, session.design
        self.old, roster = session.study.units, self.design.roster
        self._check_shape()
        self.ids = identities.normalised(table.text(roster.id))
        if (blank := (self.ids == "").to_numpy()).any():
            table.refuse(blank, f"'{roster.id}' is blank. Give every row an id, or remove the row")
        tag = identities.tags(session.secret, self.ids)
        self.unit = self._number(tag)
        self.added = int((self.unit >= len(self.old["unit"])).sum())
        self.rows = {name: np.pad(self.old[name], (0, self.added)) for name in TABLES["roster"]}
        self.rows["unit"] = np.arange(len(self.rows["unit"]))
        self.rows["tag"][self.unit] = tag
        eligible = np.ones(len(table), bool)
        for column, condition in roster.eligible.items():
            eligible &= table.meets(column, condition)
        self.rows["standing"][self.unit[out]] = np.maximum(self.rows["standing"][self.unit[out]], OPTED_OUT)
        if erased := session.study.erased_contacts:
            returned = contacts.holding(session.secret, contacts.own(table), erased, len(table))
            self.rows["standing"][self.unit[returned & (self.unit >= len(self.old["unit"]))]] = ERASED
        self.new_strata: list[dict[str, Any]] = []
        self._place(eligible)
        eligible &= self._address(tag, eligible & (self.rows["standing"][self.unit] < OPTED_OUT))
        refuse_returning(session, table, self.unit, eligible & (self.rows["standing"][self.unit] < OPTED_OUT))
        standing = np.full(len(self.rows["unit"]), INELIGIBLE, np.int8)
        standing[self.unit[eligible]] = ELIGIBLE
        self.rows["standing"] = np.where(self.rows["standing"] >= OPTED_OUT, self.rows["standing"], standing)

    def _check_shape(self) -> None:
        table = self.table
        if not 0 < len(table) <= MAX_UNITS:
            raise InputError(f"{table.name} has {len(table):,} rows; a roster has from 1 to {MAX_UNITS:,}.")
        for title in filter(None, table.header):
            table.position(title)
            if plain(title) in LOGGED:
                raise InputError(f"{table.name} has a column '{title}', which the lists need for their own. Rename it.")

    def _number(self, tag: Words) -> Ints:
        """New units are numbered in the order of their tags, so the order of the file's rows decides nothing."""
        order = np.argsort(tag)
        if (same := np.flatnonzero(np.diff(tag[order]) == 0)).size:
            cause = f"'{self.design.roster.id}' is repeated. Keep one row for each id"
            self.table.refuse(np.union1d(order[same], order[same + 1]), cause)
        unit = locate(self.old["tag"], tag) if len(self.old["tag"]) else np.full(len(tag), -1)
        new = order[unit[order] < 0]
        unit[new] = len(self.old["tag"]) + np.arange(len(new))
        return unit

    def _address(self, tag: Words, eligible: Bools) -> Bools:
        """Record what exports will name each unit by. Returns which rows are not an erased person come back."""
        mapping, table = self.design.mapping, self.table
        if mapping.match or mapping.kind != "text":
            column = self.design.match_column
            text = identities.normalised(table.text(column), mapping.kind, mapping.region)
            if (bad := (text == "").to_numpy() & eligible).any():
                hint = " (numbers without a country code need export.region)" if mapping.kind == "phone" else ""
                table.refuse(bad, f"'{column}' is blank or no valid {mapping.kind}{hint}. Correct or remove the row")
            tag = np.where(text != "", identities.tags(self.session.secret, text), tag)
            self._address_leavers(column)
        self.rows["address"][self.unit] = tag
        barred = self.rows["standing"] >= OPTED_OUT
        fresh = ~np.isin(tag, self.rows["address"][barred]) if barred.any() else np.ones(len(tag), bool)
        self.rows["standing"][self.unit[np.isin(tag, self.old["address"][self.old["standing"] == ERASED])]] = ERASED
        if mapping.match or mapping.kind != "text":
            counted = np.pad(self.session.study.times_listed > 0, (0, self.added))
            counted[self.unit[eligible & fresh]] = True
            twice = np.zeros(len(counted), bool)
            twice[counted] = pd.Series(self.rows["address"][counted]).duplicated(keep=False)
            if (rows := twice[self.unit] & eligible & fresh).any():
                table.refuse(rows, f"'{column}' is shared with another unit, who would be contacted twice. Keep one")
        return fresh

    def _address_leavers(self, column: str) -> None:
        """People who were invited and then left the file must still be recognised under a new mapping."""
        mapping = self.design.mapping
        gone = np.setdiff1d(np.flatnonzero(self.session.study.times_listed), self.unit, assume_unique=True)
        if (
            len(gone)
            and self.session.folder.people.exists()
            and column in (people := identities.read_people(self.session.folder, gone))
        ):
            text = identities.normalised(people.text(column), mapping.kind, mapping.region)
            self.rows["address"][gone[text != ""]] = identities.tags(self.session.secret, text[text != ""])

    def _place(self, eligible: Bools) -> None:
        """Record strata and clusters. Units that cannot be given the same arms are in different strata."""
        roster, table, secret = self.design.roster, self.table, self.session.secret
        columns = [*roster.strata, *filter(None, [roster.unavailable])]
        keys = pd.DataFrame({index: table.text(column) for index, column in enumerate(columns)})
        index = keys.groupby(list(keys), sort=False).ngroup().to_numpy() if columns else np.zeros(len(table), int)
        if index.max(initial=0) >= MAX_STRATA:
            raise InputError(f"{table.name}: {', '.join(columns)} make more than {MAX_STRATA:,} strata, the limit.")
        first = np.unique(index, return_index=True)[1] if columns else np.zeros(1, int)
        labels = [list(row) for row in keys.iloc[first].to_numpy()] if columns else [[]]
        barred = [
            self._barred(row.pop(), at) if roster.unavailable else [] for row, at in zip(labels, first, strict=True)
        ]
        texts = pd.Series([json.dumps(pair) for pair in zip(labels, barred, strict=True)], dtype="str")
        tags = [f"{tag:016x}" for tag in identities.tags(secret, texts, "stratum")]
        known = [stratum["tag"] for stratum in self.session.study.strata]
        new = sorted({tag: arms for tag, arms in zip(tags, barred, strict=True) if tag not in known}.items())
        self.new_strata = [{"tag": tag, "barred": arms} for tag, arms in new]
        number = {tag: place for place, tag in enumerate([*known, *dict(new)])}
        self.rows["stratum"][self.unit] = stratum = np.array([number[tag] for tag in tags])[index]
        if roster.cluster:
            code, names = table.categories(roster.cluster)
            cluster = identities.tags(secret, identities.loosened(pd.Series(names, dtype="str")), "cluster")[code]
            contacted = np.pad(self.session.study.times_listed, (0, self.added))[self.unit] > 0
            self.rows["cluster"][self.unit[~contacted]] = cluster[~contacted]
            if (
                split := eligible & (pd.Series(stratum).where(eligible).groupby(cluster).transform("nunique") > 1)
            ).any():
                table.refuse(
                    split.to_numpy(), f"one '{roster.cluster}' lies in several strata. Stratify by its own traits"
                )

    def _barred(self, cell: str, row: int) -> list[str]:
        names = {name.strip().casefold() for name in cell.replace("|", ";").split(";")} - {""}
        arms = {arm.casefold(): arm for arm in self.design.arms}
        if unknown := names - set(arms):
            cause = f"'{self.design.roster.unavailable}' names an unknown arm; separate arms with semicolons"
            self.table.refuse([row], f"{cause}. {suggest('', self.design.arms)[:-1]}", seen=unknown)
        if names >= {arm.casefold() for arm in self.design.active}:
            self.table.refuse([row], "this unit can be given no arm at all. Remove it, or make it ineligible")
        return [arm for folded, arm in arms.items() if folded in names]

    def changes(self) -> Rows:
        changed = np.ones(len(self.rows["unit"]), bool)
        count = len(self.old["unit"])
        changed[:count] = np.any([self.rows[name][:count] != self.old[name] for name in self.rows], axis=0)
        return self.rows if changed.all() else {name: column[changed] for name, column in self.rows.items()}

    def people(self) -> pd.DataFrame:
        """One row a unit: from the file, or else as it last was. Erased people keep only a placeholder."""
        table, folder, name = self.table, self.session.folder, self.design.roster.id
        key = table.position(name)
        columns = {name: table.text(name)}
        for position, title in enumerate(table.header):
            if position != key and (title or (table.text_at(position) != "").any()):
                columns[title or f"column {position + 1}"] = table.text_at(position)
        people = pd.DataFrame(columns)
        gone = np.setdiff1d(self.old["unit"], self.unit, assume_unique=True)
        if len(gone):
            earlier = (
                identities.read_people(folder, gone).as_text() if folder.people.exists() else pd.DataFrame(index=gone)
            )
            people = pd.concat([people, earlier.reindex(columns=list(columns), fill_value="").astype("str")])
        place = np.empty(len(people), np.int64)
        place[np.concatenate([self.unit, gone])] = np.arange(len(people))
        people = people.take(place).reset_index(drop=True)
        if (erased := self.rows["standing"] == ERASED).any():
            people.loc[erased] = ""
            people.loc[erased, name] = [identities.placeholder(tag) for tag in self.rows["tag"][erased]]
        return people
