"""Every contact that each unit has had, as the ledger knows them: by their tags."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.study.state import Study

BARRED = -1  # as a unit: the contact or id may not be used for anyone
NO_CONTACT = -1  # as a country: the tag is of an id or a name in an opt-out file


class Tagged(NamedTuple):
    """Contacts, with a value for each in every field."""

    unit: Ints
    tag: Words
    country: Ints

    def keep(self, rows: Bools | Ints) -> "Tagged":
        return Tagged(self.unit[rows], self.tag[rows], self.country[rows])

    def plus(self, *others: "Tagged") -> "Tagged":
        return Tagged(*map(np.concatenate, zip(self, *others, strict=True)))


class ContactHistory:
    """When a unit's contacts change, the ledger records all that it then has. These supersede its earlier ones."""

    def __init__(self, study: Study) -> None:
        rows = study.ledger.table("contacts")
        recorded = Tagged(rows["unit"], rows["tag"], rows["country"].astype(np.int64))
        is_barred = recorded.unit == BARRED
        self.barred = recorded.keep(is_barred)
        self.ever = recorded.keep(~is_barred)
        self._study = study
        self._seq = rows["seq"][~is_barred]

    @property
    def current(self) -> Tagged:
        return self.ever.keep(self._since(np.full(self._study.unit_count, np.inf)))

    @property
    def in_use(self) -> Tagged:
        """Each unit's current contacts, and any that it has had since it was first listed."""
        study = self._study
        first_listed = np.full(study.unit_count, np.inf)
        for wave in reversed(study.waves):
            first_listed[study.assignments["unit"][wave.rows]] = wave.entry.seq
        return self.ever.keep(self._since(first_listed))

    def _since(self, moment: np.ndarray) -> Bools:
        """The contacts that stood at their unit's `moment`, an entry's number, and those that came later."""
        unit = self.ever.unit
        earlier = self._seq < moment[unit]
        last_change = np.zeros(self._study.unit_count, self._seq.dtype)
        last_change[unit[earlier]] = self._seq[earlier]  # in the ledger's order, so the latest stays
        return np.asarray(self._seq >= last_change[unit])
