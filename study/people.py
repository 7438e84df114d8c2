"""The private copy of the roster, checked against the ledger. It has a row for every unit, in their order."""

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Ints
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.people import identities
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Study


def _stored(session: Session) -> bytes:
    path = session.folder.people
    return read_bytes(path) if path.exists() else b""


def _is_recorded(study: Study, data: bytes) -> bool:
    return study.roster is not None and sha256(data) == study.versions(study.roster.people)[-1]


def people_are_current(session: Session) -> bool:
    """Whether the file is the one that the ledger's latest roster wrote, but for erasures since."""
    return _is_recorded(session.study, _stored(session))


def read_people(session: Session, units: Ints | None = None) -> Table:
    """Some or all units' roster columns, as text. The first column is the id.

    A file that is older or from another copy gives those of its rows whose ids the ledger knows. The others are blank.
    """
    study = session.study
    data = _stored(session)
    name = str(session.folder.people)
    if units is None:
        units = np.arange(study.unit_count)
    if _is_recorded(study, data):
        return identities.people_from(data, name, units)
    try:
        found = identities.people_from(data, name).as_text()
    except InputError:
        found = pd.DataFrame({study.design.roster.id: pd.Series(dtype="str")})
    tags = identities.tags(session.secret, identities.normalised(found.iloc[:, 0]))
    rows = identities.locate(tags, study.units["tag"][units])
    people = found.reindex(rows, fill_value="").reset_index(drop=True)
    unnamed = (rows < 0) & (study.units["standing"][units] == Standing.ERASED)
    people.iloc[unnamed, 0] = [identities.placeholder(tag) for tag in study.units["tag"][units][unnamed]]
    return Table(name, list(people.columns), people, units + 1)
