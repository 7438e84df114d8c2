"""People who are back on the roster under another id, and must not be invited twice."""

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.identities import among
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import OPTED_OUT


def refuse_returning(session: Session, table: Table, unit: Ints, eligible: Bools) -> None:
    """Refuse rows that look like a known person under a new id. `unit` is each row's number."""
    study = session.study
    known = len(session.study.units["unit"])
    if not known or not session.folder.people.exists():
        return
    people = identities.read_people(session.folder).keep(np.arange(known))
    gone = np.bincount(unit, minlength=known)[:known] == 0
    new = identities.loosened(table.text(study.design.roster.id)[unit >= known])
    if (respelt := among(new, identities.loosened(people.text_at(0)[gone]))).any():
        table.refuse(new.index[respelt], "an earlier id has changed its case, plus sign or leading zeros. Restore it")
    before, now = contacts.own(people), contacts.own(table)
    codes, distinct = pd.factorize(pd.concat([before, now]))
    was, has = np.split(codes, [len(before)])
    done = (study.times_listed > 0) | (study.units["standing"] >= OPTED_OUT)
    taken = np.isin(has, was[done[before.index]])
    held = pd.Index(unit[now.index] * len(distinct) + has).isin(before.index * len(distinct) + was)
    # A household may come to share a phone. An address that appears again, or a number that changes hands, is a person.
    again = taken & ~held & (now.str.contains("@", regex=False).to_numpy() | ~np.isin(has, has[held]))
    if len(rows := np.unique(now.index[again & eligible[now.index]])):
        cause = "this address or number was that of someone who has been invited or has opted out, under another id"
        table.refuse(rows, f"{cause}. Restore their id, or remove the row")
