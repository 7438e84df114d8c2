"""Erased people are known again by keyed tags, since nothing that they were called is kept."""

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.ledger.entries import Erased
from fieldwave.storage.people import contacts, identities, names
from fieldwave.storage.people.mentions import Identifiers, are_distinctive
from fieldwave.storage.people.typed_text import pieces
from fieldwave.study.contacts import ContactHistory
from fieldwave.study.directory import Directory
from fieldwave.study.session import Session
from fieldwave.study.state import Standing

_FEW_CELLS = 100_000
_BETWEEN_CELLS = '[,;|\t\r\n"<>]'
_AROUND_IDS = r"[ =?&:()\[\]{}'`/\\]+"


def entry_for(secret: bytes, unit: int, own: Identifiers, unsure: Identifiers, loose_ids: pd.Series) -> Erased:
    """What the ledger keeps of a person. A name is the tags of all its letters, and then of each of its words."""

    def contact_tags(identifiers: Identifiers) -> list[str]:
        return contacts.spelt_tags(secret, pd.Series(sorted({key for key, _ in identifiers.contacts}), dtype="str"))

    spellings = [name.split() for name in sorted(own.names | unsure.names)]
    return Erased(
        unit=unit,
        contacts=contact_tags(own),
        shared=contact_tags(unsure),
        aliases=contacts.spelt_tags(secret, loose_ids),
        names=[[f"{tag:016x}" for tag in _word_tags(secret, ["".join(words), *words])] for words in spellings],
    )


def _word_tags(secret: bytes, words: pd.Series | list[str]) -> Words:
    return identities.tags(secret, pd.Series(words, dtype="str"), "name")


class ErasedPeople:
    """Every erased unit, as the ledger knows it."""

    def __init__(self, session: Session) -> None:
        study = session.study
        self.study = study
        self.secret = session.secret
        self.units = np.flatnonzero(study.units["standing"] == Standing.ERASED)
        known = study.ledger.table("roster")
        theirs = np.isin(known["unit"], self.units)
        self._others = pd.Index(np.concatenate([known["tag"][~theirs], known["address"][~theirs]])).unique()
        tags = np.concatenate([known["tag"][theirs], known["address"][theirs]])
        self._tags = tags[~self.of_others(tags)]  # a household's address is not theirs alone
        entries = study.ledger.bodies(Erased)
        self._contacts = [tag for entry in entries for tag in (*entry.contacts, *entry.shared)]
        self._share = any(entry.shared for entry in entries)
        ever = ContactHistory(study).ever
        self._ever = ever.keep(np.isin(ever.unit, self.units))
        self._contacts += [f"{tag:016x}" for tag in self._ever.tag]
        self._names = [[int(tag, 16) for tag in name] for entry in entries for name in entry.names]

    def had_other_contacts(self, units: Ints, known: Identifiers) -> bool:
        """Whether these units have ever had an address or number besides the `known` ones."""
        tags = contacts.tags(self.secret, pd.Series([key for key, _ in known.contacts], dtype="str"))
        return not np.isin(self._ever.tag[np.isin(self._ever.unit, units)], tags).all()

    def of_others(self, tags: Words) -> Bools:
        """Whether each tag, of an id or of what exports know people by, is of someone who is not erased."""
        return np.asarray(self._others.get_indexer(tags) >= 0)

    def named_by(self, text: pd.Series, kind: str = "text", region: str | None = None) -> tuple[Words, Bools]:
        """The tags of these ids or addresses, as an outcome file's are read, and which of them are an erased unit's."""
        tags = identities.tags(self.secret, identities.normalised(text, kind, region))
        unknown = np.flatnonzero(~self.of_others(tags))
        unit = self._by_alias(text.iloc[unknown])
        respelt = unknown[unit >= 0]
        theirs = np.isin(tags, self._tags)
        tags[respelt] = np.where(theirs[respelt], tags[respelt], self.study.units["address"][unit[unit >= 0]])
        theirs[respelt] = True
        return tags, theirs

    def _by_alias(self, ids: pd.Series) -> Ints:
        return self.study.erased_alias(identities.tags(self.secret, identities.loosened(ids), "contact"))

    def found_in(self, texts: list[str], others: Directory | None = None) -> Identifiers:
        """What they are called, as far as the texts have it. The words of a name need not stand together.

        Most of the time goes into tags, so none is made of a cell that is the id, name or contact of one of `others`.
        """
        cells = _distinct(pieces(pd.Series(texts, dtype="str"), _BETWEEN_CELLS))
        unknown = cells
        if others is not None and len(cells) > _FEW_CELLS:
            titles = [others.design.roster.id, *others.name_columns, *([] if self._share else others.contact_columns)]
            living = others.table.keep(~np.isin(np.arange(len(others.table)), self.units))
            unknown = cells[~identities.among(cells, pd.concat(map(living.text, titles)))]
        return Identifiers(self._names_in(cells), self._ids_in(unknown), self._contacts_in(unknown))

    def _names_in(self, cells: pd.Series) -> frozenset[str]:
        if not self._names:
            return frozenset()
        words = _distinct(pieces(names.folded(cells), " "))
        tags = _word_tags(self.secret, words)
        wanted = np.isin(tags, np.array([tag for name in self._names for tag in name], np.uint64))
        word_of = dict(zip(tags[wanted].tolist(), words[wanted], strict=True))
        found = set()
        for whole, *parts in self._names:
            if word_of.keys() >= {*parts}:
                found.add(" ".join(word_of[part] for part in parts))
            elif whole in word_of:
                found.add(self._spaced(word_of[whole], parts))
        return frozenset(found)

    def _spaced(self, letters: str, parts: list[int]) -> str:
        """A name that was written as one word, cut into the words that have these tags."""
        words = []
        for part in parts:
            starts = [letters[:end] for end in range(len(letters) + 1)]
            words.append(starts[_word_tags(self.secret, starts).tolist().index(part)])
            letters = letters.removeprefix(words[-1])
        return " ".join(words)

    def _ids_in(self, cells: pd.Series) -> frozenset[str]:
        cells = cells[are_distinctive(cells)]
        in_text = cells[cells.str.contains(_AROUND_IDS + r"|[.!]$")]
        words = pieces(in_text, _AROUND_IDS).str.rstrip(".!")
        ids = _distinct(pd.concat([cells.str.strip(), words[are_distinctive(words)]]))
        return frozenset(ids[self.named_by(ids)[1] & ~ids.str.startswith(identities.PLACEHOLDER)])

    def _contacts_in(self, cells: pd.Series) -> frozenset[tuple[str, int]]:
        if not self._contacts:
            return frozenset()
        found = contacts.in_cells(cells).reset_index(drop=True)
        found = found[contacts.holding(self.secret, found, self._contacts, len(found))]
        return frozenset(zip(found["key"], found["country"], strict=True))


def _distinct(text: pd.Series) -> pd.Series:
    return pd.Series(text.unique(), dtype="str")
