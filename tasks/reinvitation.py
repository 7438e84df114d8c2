"""Who must not be invited: people who opted out, and people who are back on the roster under another id."""

import numpy as np
import pandas as pd

from fieldwave.methods.cells import Bools, Ints
from fieldwave.storage import contacts, identities
from fieldwave.storage.identities import among
from fieldwave.storage.readers import read_table
from fieldwave.storage.table import Table
from fieldwave.tasks.experiment import Experiment
from fieldwave.tasks.study import OPTED_OUT


def opted_out(roster: Table, id_column: str, data: bytes, name: str) -> tuple[Bools, Ints]:
    """The roster's rows that an opt-out file names, by id, address or number, and its lines that name nobody."""
    table, ours = read_table(data, name, []), contacts.own(roster)
    if id_column not in table and contacts.anywhere(table).empty:
        table = read_table(data, name, [id_column])
    theirs = contacts.anywhere(table)
    headless = contacts.keys(pd.Series(table.header, dtype="str"))
    out = np.zeros(len(roster), bool)
    matched = np.zeros(len(table), bool)
    out[ours.index[among(ours, pd.concat([theirs, headless]))]] = True
    matched[theirs.index[among(theirs, ours)]] = True
    if id_column in table:
        ids, known = (identities.loosened(each.text(id_column)) for each in (table, roster))
        ours = ours[among(ours, theirs)]
        agreeing = pd.MultiIndex.from_arrays([known[ours.index], ours])
        confirmed = np.zeros(len(table), bool)
        confirmed[theirs.index[pd.MultiIndex.from_arrays([ids[theirs.index], theirs]).isin(agreeing)]] = True
        if (torn := matched & ~confirmed & among(ids, known)).any():
            table.refuse(
                torn, f"'{id_column}' and the address name different people. Remove the column that is not ours"
            )
        out |= among(known, ids)
        matched |= among(ids, known)
    elif len(table.header) == 1:  # a bare list, which may mix ids with addresses and may have no header
        known = identities.loosened(roster.text(id_column))
        ids = identities.loosened(pd.Series([*table.header, *table.text(table.header[0])], dtype="str"))
        out |= among(known, ids)
        matched |= among(ids, known)[1:]
    return out, table.lines[~matched]


def refuse_returning(experiment: Experiment, table: Table, unit: Ints, eligible: Bools) -> None:
    """Refuse rows that look like a known person under a new id. `unit` is each row's number."""
    study = experiment.study
    known = len(experiment.study.units["unit"])
    if not known or not experiment.folder.people.exists():
        return
    people = identities.read_people(experiment.folder).keep(np.arange(known))
    gone = np.bincount(unit, minlength=known)[:known] == 0
    new = identities.loosened(table.text(study.design.roster.id)[unit >= known])
    if (respelt := among(new, identities.loosened(people.text_at(0)[gone]))).any():
        table.refuse(new.index[respelt], "an earlier id has changed its case, plus sign or leading zeros. Restore it")
    before, now = contacts.own(people), contacts.own(table)
    codes, distinct = pd.factorize(pd.concat([before, now]))
    was, has = np.split(codes, [len(before)])
    done = (study.contacts > 0) | (study.units["standing"] >= OPTED_OUT)
    taken = np.isin(has, was[done[before.index]])
    held = pd.Index(unit[now.index] * len(distinct) + has).isin(before.index * len(distinct) + was)
    # A household may come to share a phone. An address that appears again, or a number that changes hands, is a person.
    again = taken & ~held & (now.str.contains("@", regex=False).to_numpy() | ~np.isin(has, has[held]))
    if len(rows := np.unique(now.index[again & eligible[now.index]])):
        cause = "this address or number was that of someone who has been invited or has opted out, under another id"
        table.refuse(rows, f"{cause}. Restore their id, or remove the row")
