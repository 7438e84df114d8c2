"""People who are back on the roster under another id, and must not be invited twice."""

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Study


def refuse_returning(session: Session, table: Table, unit: Ints, eligible: Bools) -> None:
    """Refuse rows that look like a known person under a new id. `unit` is each row's number."""
    study = session.study
    if not study.unit_count or not session.folder.people.exists():
        return
    people = identities.read_people(session.folder).keep(np.arange(study.unit_count))
    _refuse_respelt_ids(study, people, table, unit)
    _refuse_reused_contacts(study, people, table, unit, eligible)


def _refuse_respelt_ids(study: Study, people: Table, table: Table, unit: Ints) -> None:
    known = study.unit_count
    gone = np.bincount(unit, minlength=known)[:known] == 0
    new_ids = identities.loosened(table.text(study.design.roster.id)[unit >= known])
    respelt = identities.among(new_ids, identities.loosened(people.text_at(0)[gone]))
    if respelt.any():
        cause = "an earlier id has changed its case, plus sign or leading zeros"
        table.refuse(new_ids.index[respelt], cause, "Restore it.")


def _refuse_reused_contacts(study: Study, people: Table, table: Table, unit: Ints, eligible: Bools) -> None:
    before = contacts.own(people)["key"]  # indexed by unit
    now = contacts.own(table)["key"]  # indexed by row
    codes, distinct = pd.factorize(pd.concat([before, now]))
    old_code, new_code = np.split(codes, [len(before)])
    spent = (study.times_listed > 0) | (study.units["standing"] >= Standing.OPTED_OUT)
    of_spent_unit = np.isin(new_code, old_code[spent[before.index]])
    old_pairs = before.index * len(distinct) + old_code
    with_same_unit = pd.Index(unit[now.index] * len(distinct) + new_code).isin(old_pairs)
    # A household may come to share a phone. An address that appears again, or a number that changes hands, is a person.
    is_address = now.str.contains("@", regex=False).to_numpy()
    changed_hands = ~np.isin(new_code, new_code[with_same_unit])
    again = of_spent_unit & ~with_same_unit & (is_address | changed_hands)
    rows = np.unique(now.index[again & eligible[now.index]])
    if len(rows):
        cause = "this address or number was that of someone who has been invited or has opted out, under another id"
        table.refuse(rows, cause, "Restore their id, or remove the row.")
