"""Which of a person's cells identify them."""

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Ints
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session

TWO_WORDS = r"[^\d\s] +[^\d\s]"  # as a name has


def identifying(session: Session, people: Table, units: Ints) -> pd.Series:
    """These units' ids, names, addresses and numbers, now or in a past list, that are nobody else's."""
    theirs = np.isin(np.arange(len(people)), units)
    own_ids = people.text_at(0)[theirs]
    ids = identities.normalised(own_ids)
    if ids.str.startswith(identities.PLACEHOLDER).all():
        return ids[:0]
    tables = [people.keep(theirs), *_rows_in_lists(session, ids)]
    cells = [table.text(title) for table in tables for title in table.header if title not in outbox.LOGGED]
    values = pd.concat(cells, ignore_index=True).drop_duplicates()
    keys = contacts.in_cells(values)
    values = values[values.index.isin(keys.index) | values.isin(own_ids) | values.str.contains(TWO_WORDS)]

    everyones_contacts = contacts.own(people)
    others_contacts = everyones_contacts[~theirs[everyones_contacts.index]]
    shared = values.index.isin(keys.index[contacts.among(keys, others_contacts)])
    others = people.keep(~theirs)
    for title in people.header:  # what others have in the same column, such as their town, is no one person's
        own = people.text(title)[theirs]
        shared |= values.isin(own[identities.among(own, others.text(title))]).to_numpy()
    return values[~shared & ~values.str.startswith(identities.PLACEHOLDER)]


def _rows_in_lists(session: Session, ids: pd.Series) -> list[Table]:
    id_column = session.design.roster.id
    found = []
    for path in session.folder.outbox.glob(f"*/{outbox.LIST}"):
        table = read_table(read_bytes(path), str(path), [id_column])
        found.append(table.keep(identities.normalised(table.text(id_column)).isin(ids).to_numpy()))
    return found
