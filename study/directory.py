"""Who is on the roster, and what each is called."""

from functools import cached_property

import numpy as np
import pandas as pd

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import columns, contacts, identities, names
from fieldwave.storage.people.mentions import Identifiers, are_distinctive
from fieldwave.storage.people.typed_text import pieces
from fieldwave.storage.tables.table import Table
from fieldwave.study.people import read_people
from fieldwave.study.session import Session


class Directory:
    """Rows under the roster's columns. Everything here is indexed by row."""

    def __init__(self, table: Table, design: Design) -> None:
        self.table = table
        self.design = design

    @classmethod
    def of(cls, session: Session) -> "Directory":
        """Of every unit, from the private copy of the roster."""
        return cls(read_people(session), session.design)

    def part(self, table: Table) -> "Directory":
        """Of a few rows, which are too few to tell what their columns hold."""
        part = Directory(table, self.design)
        part.name_columns = [title for title in self.name_columns if title in table]
        part.contact_columns = [title for title in self.contact_columns if title in table]
        return part

    @cached_property
    def name_columns(self) -> list[str]:
        return names.titles(self.table)

    @cached_property
    def contact_columns(self) -> list[str]:
        """Those that the design names, and any others that hold people's own contacts."""
        declared = list(self.design.roster.contacts or [])
        if self.design.export.kind != "text":
            declared.append(self.design.match_column)
        return list(dict.fromkeys([*filter(self.table.__contains__, declared), *columns.inferred(self.table)]))

    @cached_property
    def ids(self) -> pd.Series:
        """Also what exports know people by, where that is another id."""
        titles = [self.design.roster.id]
        if self.design.export.kind == "text" and self.design.match_column in self.table:
            titles.append(self.design.match_column)
        ids = pd.concat([identities.normalised(self.table.text(title)) for title in dict.fromkeys(titles)])
        return ids[(ids != "") & ~ids.str.startswith(identities.PLACEHOLDER)]

    @cached_property
    def names(self) -> pd.Series:
        return names.spellings(self.table, self.name_columns)

    @cached_property
    def contacts(self) -> pd.DataFrame:
        return contacts.in_columns(self.table, self.contact_columns)

    def identifiers(self) -> Identifiers:
        """Of all the rows together."""
        return Identifiers(
            names=frozenset([*self.names, *names.streets(self.table)]),
            ids=frozenset(self.ids[are_distinctive(self.ids)]),
            contacts=frozenset(zip(self.contacts["key"], self.contacts["country"], strict=True)),
        )

    def unsure(self, found: Identifiers, apart: Ints) -> Identifiers:
        """Those of the identifiers that a row which is not set `apart` has too, or that could be anyone's."""

        def of_others(values: pd.Series) -> pd.Series:
            return values[~values.index.isin(apart)]

        shared_names = set()
        if found.names:
            others = of_others(pd.concat([self.names, names.streets(self.table)]))
            shared_names = {*found.lone_names, *(name for name in found.names if _within(name, others))}
        shared_ids = set()
        if found.ids:
            ids = pd.Series(sorted(found.ids), dtype="str")
            shared_ids = set(ids[identities.among(ids.str.lower(), of_others(self.ids).str.lower())])
        shared_contacts = set()
        if found.contacts:
            keys = pd.Series([key for key, _ in found.contacts], dtype="str")
            shared_keys = set(keys[identities.among(keys, of_others(self.contacts["key"]))])
            shared_contacts = {contact for contact in found.contacts if contact[0] in shared_keys}
        return Identifiers(frozenset(shared_names), frozenset(shared_ids), frozenset(shared_contacts))

    def same_person(self, row: int) -> Ints:
        """The rows that are this row's person."""
        declared = self.design.roster.contacts
        found = self.contacts
        if declared is not None:
            found = contacts.in_columns(self.table, filter(self.table.__contains__, declared))
        if self.design.roster.shared == "person":
            code = contacts.sameness(found["key"], found["country"].to_numpy())
            group = contacts.groups(found.index.to_numpy(), code, len(self.table))
            return self._named_alike(row, np.flatnonzero(group == group[row]))
        sharing = np.unique(found.index[contacts.among(found, found[found.index == row])])
        spellings = self.names[self.names.index.isin(sharing)]
        in_any_order = spellings[names.are_whole(spellings)].map(lambda name: " ".join(sorted(name.split())))
        called = in_any_order.astype(object).groupby(level=0).agg(frozenset).to_dict()
        namesakes = np.array([other for other in called if called[other] == called.get(row)], np.int64)
        return np.union1d([row], namesakes[self._contacts_agree(row, namesakes)]).astype(np.int64)

    def _named_alike(self, row: int, rows: Ints) -> Ints:
        """Without the rows whose name has no word in common with this row's, such as others at an adviser's mailbox."""
        words = pieces(self.names[self.names.index.isin(rows)], " ")
        if row not in words.index:
            return rows
        alike = words.index[words.isin(words[[row]])]
        return np.setdiff1d(rows, words.index.difference(alike))

    def namesakes(self, rows: Ints) -> Ints:
        """The other rows that have the whole name of one of these."""
        theirs = self.names[self.names.index.isin(rows)]
        return np.setdiff1d(self.names.index[identities.among(self.names, theirs[names.are_whole(theirs)])], rows)

    def rare_surnames(self, rows: Ints) -> frozenset[str]:
        """The last words of these rows' names that no other row has. Alone in a text, such a word may be them."""
        theirs = self.names.index.isin(rows)
        whole = self.names[theirs][names.are_whole(self.names[theirs])]
        last_words = {word for name in whole for word in name.split()[-1:] if len(word) > 3}
        return frozenset(word for word in last_words if not _within(word, self.names[~theirs]))

    def _contacts_agree(self, row: int, others: Ints) -> Bools:
        """A parent and a child may have one name and one phone, but then differ in another column."""
        table = self.table.keep(np.append(row, others))
        agree = np.ones(len(table), bool)
        for title in self.contact_columns:
            found = contacts.in_cells(table.text(title))
            if 0 in found.index:
                same = found.index[contacts.among(found, found[found.index == 0])]
                agree[found.index.difference(same)] = False
        return agree[1:]


def _within(name: str, others: pd.Series) -> bool:
    """Whether it is one of the others, in either order, or a part of one."""
    words = name.split()
    turns = [" ".join(words[cut:] + words[:cut]) for cut in range(len(words))]
    return bool(others.str.contains(f"(?:^| )(?:{'|'.join(turn.replace(' ', ' ?') for turn in turns)})(?: |$)").any())
