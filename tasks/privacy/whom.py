"""Whom an erasure is of, and what they are called."""

from contextlib import suppress

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Ints
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.entries import Erased
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.mentions import Identifiers
from fieldwave.storage.tables.readers import read_table
from fieldwave.study.directory import Directory
from fieldwave.study.session import Session


def units_of(session: Session, people: Directory, person: str) -> Ints:
    """Every unit that is the person with this id, or else with this address or number. They may be erased already."""
    study = session.study
    text = pd.Series([person.strip()], dtype="str")
    by_id = np.flatnonzero(study.units["tag"] == identities.tags(session.secret, identities.normalised(text))[0])
    if len(by_id):
        return people.same_person(int(by_id[0]))
    given = contacts.in_cells(text)
    holders = np.unique(people.contacts.index[contacts.among(people.contacts, given)])
    if not len(holders):
        erased = [
            entry.unit
            for entry in session.ledger.bodies(Erased)
            if contacts.holding(session.secret, given, entry.contacts, 1)[0]
        ]
        if erased:
            return np.array(erased)
        anywhere = contacts.anywhere(people.table) if len(given) else given
        holders = np.unique(anywhere.index[contacts.among(anywhere, given)])
    if not len(holders):
        raise InputError(
            "0 people on the roster match, as it was last read.",
            "Give one person's id, email address or phone number. If their row is newer, delete it from the file.",
        )
    units = people.same_person(int(holders[0]))
    if not np.isin(holders, units).all():
        cause = f"{len(holders):,} people on the roster share that address or number."
        raise InputError(cause, "Give the person's id.", seen=people.table.text_at(0)[holders[:10]])
    return units


def identifiers_of(session: Session, people: Directory, units: Ints) -> Identifiers:
    """What the units are called in the roster's copy, in the lists that they were on, and in a roster that is held."""
    study = session.study
    id_column = session.design.roster.id
    theirs = people.part(people.table.keep(units))
    found = theirs.identifiers() | Identifiers(people.rare_surnames(units))
    ids = identities.normalised(theirs.table.text_at(0))
    waves = [wave for wave in study.waves if np.isin(study.assignments["unit"][wave.rows], units).any()]
    paths = [outbox.published(session.folder, wave.number) / outbox.LIST for wave in waves]
    for path in [*paths, session.folder.root / session.design.roster.file]:
        with suppress(InputError):  # if it is there at all, the search will name it
            data = read_bytes(path)
            if study.roster is None or sha256(data) != study.roster.sha256:
                table = read_table(data, path.name, [id_column])
                rows = identities.among(identities.normalised(table.text(id_column)), ids)
                found |= people.part(table.keep(rows)).identifiers()
    return found
