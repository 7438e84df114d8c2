"""The roster, as far as it is needed to recognise an entry of an opt-out file."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from fieldwave.design.exchange import ROSTER_ID
from fieldwave.methods.arrays import Bools
from fieldwave.storage.ledger.entries import Erased
from fieldwave.storage.people import columns, contacts, identities, names
from fieldwave.storage.people.identities import among
from fieldwave.storage.tables.table import Table, plain
from fieldwave.study.contacts import BARRED, NO_CONTACT, ContactHistory, Tagged
from fieldwave.study.people import read_people
from fieldwave.study.session import Session

_LONG_CODE = 8  # characters, from which an id of letters and digits is known by its length


class Known:
    """`ids` and `names` are in their loose spelling, and like `exact_ids` indexed by unit."""

    def __init__(self, session: Session) -> None:
        self._study = session.study
        self._secret = session.secret
        self.id_column = session.design.roster.id
        self.declares_contacts = session.design.roster.contacts is not None
        self.own_columns = self._study.roster.contact_columns if self._study.roster else []
        self.history = ContactHistory(self._study)
        self.people = read_people(session)
        self.exact_ids = self.people.text_at(0)
        self.ids = identities.loosened(self.exact_ids)

    def is_id_title(self, title: str) -> bool:
        """Whether it is the roster's title, a plain "id", or what the sending tool calls the id."""
        design = self._study.design
        titles = ["id", self.id_column]
        titles += [title for title, source in design.lists.columns.items() if source in (ROSTER_ID, self.id_column)]
        if not design.matches_by_address:
            titles.append(design.export_id_column)
        return plain(title).removesuffix("s") in [plain(each).removesuffix("s") for each in titles]

    def id_columns(self, titles: list[str]) -> Bools:
        """Beside a column with the roster's own title, any other id is another system's."""
        exact = np.array([plain(title) == plain(self.id_column) for title in titles])
        return exact if exact.any() else np.array(list(map(self.is_id_title, titles)))

    @cached_property
    def _sample(self) -> Table:
        return self.people.keep(np.arange(0, len(self.people), len(self.people) // columns.SAMPLE + 1))

    @cached_property
    def sample_ids(self) -> pd.Series:
        ids = identities.loosened(self._sample.text_at(0))
        return ids[(ids != "") & ~ids.str.startswith(identities.PLACEHOLDER)]

    @cached_property
    def sample_numbers(self) -> pd.DataFrame:
        found = contacts.in_columns(self._sample, [title for title in self.own_columns if title in self.people])
        return found[~found["key"].str.contains("@", regex=False)]

    def resembles(self, words: pd.Series) -> Bools:
        """Which loosely spelt words are built like the roster's ids, as "x203" is like "u17"."""
        lengths = self.sample_ids.str.len()
        length = words.str.len()
        fits = length <= lengths.max() + 2
        same_shape = among(_shape(words), _shape(self.sample_ids)) & fits
        long_code = length.isin(lengths[lengths >= _LONG_CODE].unique()) & words.str.contains(r"\d[a-z]|[a-z]\d")
        return np.asarray(same_shape | long_code, bool)

    @cached_property
    def names(self) -> pd.Series:
        return names.spellings(self.people, names.titles(self.people))

    def has_name_word(self, words: list[str]) -> bool:
        either = "|".join(re.escape(word) for word in words if len(word) > 2)
        return bool(either) and bool(self.names.str.contains(f"(?:^| )(?:{either})(?: |$)").any())

    @cached_property
    def other_details(self) -> pd.DataFrame:
        """The contacts in columns that people are not reached by, such as a second number in a note."""
        others = [title for title in self.people.header if title not in self.own_columns]
        return contacts.in_columns(self.people, others)

    def tagged(self, found: pd.DataFrame) -> Tagged:
        """Contacts, with their index in place of a unit."""
        tags = contacts.tags(self._secret, found["key"])
        return Tagged(found.index.to_numpy(np.int64), tags, found["country"].to_numpy())

    def barring(self, keys: pd.Series) -> Tagged:
        """Ids or names, as the ledger remembers them."""
        return Tagged(np.full(len(keys), BARRED), contacts.tags(self._secret, keys), np.full(len(keys), NO_CONTACT))

    def are_barred(self, keys: pd.Series) -> Bools:
        """Which ids or names the ledger has barred already: after an opt-out or an erasure, or on someone's word."""
        remembered = self.history.barred.tag[self.history.barred.country == NO_CONTACT]
        if not len(remembered) and not self._study.ledger.of(Erased):
            return np.zeros(len(keys), bool)
        tags = self.barring(keys).tag
        return np.asarray(identities.tags_among(tags, remembered) | (self._study.erased_alias(tags) >= 0))


def _shape(ids: pd.Series) -> pd.Series:
    return ids.str.replace(r"[a-z]+", "a", regex=True).str.replace(r"\d+", "9", regex=True)
