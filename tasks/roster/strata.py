"""Each roster row's stratum and cluster. Units that cannot be given the same arms are in different strata."""

import json

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.messages import suggest
from fieldwave.design.model import MAX_STRATA, Design
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.ledger.entries import Stratum
from fieldwave.storage.people import identities
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session


def stratify(session: Session, table: Table) -> tuple[Ints, list[Stratum]]:
    """Each row's stratum, and the strata that are new. These are numbered in the order of their tags."""
    design = session.design
    roster = design.roster
    columns = [*roster.strata, *filter(None, [roster.unavailable])]
    cells = pd.DataFrame({place: table.text(column) for place, column in enumerate(columns)}, range(len(table)))
    group = np.zeros(len(table), int)
    first_rows = np.zeros(1, int)
    if columns:
        group = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
        first_rows = np.unique(group, return_index=True)[1]
    if len(first_rows) > MAX_STRATA:
        raise InputError(f"{table.name}: {', '.join(columns)} make more than {MAX_STRATA:,} strata, the limit.")

    descriptions = []
    barred = []
    for row, labels in zip(first_rows, cells.iloc[first_rows].to_numpy().tolist(), strict=True):
        arms = _barred_arms(design, table, labels.pop(), row) if roster.unavailable else []
        barred.append(arms)
        descriptions.append(json.dumps([labels, arms]))
    tags = [f"{tag:016x}" for tag in identities.tags(session.secret, pd.Series(descriptions, dtype="str"), "stratum")]

    number = {stratum.tag: place for place, stratum in enumerate(session.study.strata)}
    new = []
    for tag, arms in sorted(zip(tags, barred, strict=True)):
        if tag not in number:
            number[tag] = len(number)
            new.append(Stratum(tag=tag, barred=arms))
    return np.array([number[tag] for tag in tags])[group], new


def _barred_arms(design: Design, table: Table, cell: str, row: int) -> list[str]:
    """The arms that a cell of the `unavailable` column lists, in the design's order."""
    names = {name.strip().casefold() for name in cell.replace("|", ";").split(";")} - {""}
    arms = {arm.casefold(): arm for arm in design.arms}
    if unknown := names - arms.keys():
        cause = f"'{design.roster.unavailable}' names an unknown arm; separate arms with semicolons"
        table.refuse([row], cause, suggest("", design.arms), seen=unknown)
    if names >= {arm.casefold() for arm in design.active}:
        table.refuse([row], "this unit can be given no arm at all", "Remove it, or make it ineligible.")
    return [arm for folded, arm in arms.items() if folded in names]


def cluster_tags(secret: bytes, table: Table, column: str, stratum: Ints, eligible: Bools) -> Words:
    """Each row's cluster. All of a cluster's eligible rows must be in one stratum."""
    code, names = table.categories(column)
    spelt = identities.loosened(pd.Series(names, dtype="str"))
    cluster = identities.tags(secret, spelt, "cluster")[code]
    strata_of_cluster = pd.Series(stratum).where(eligible).groupby(cluster).transform("nunique").to_numpy()
    split = eligible & (strata_of_cluster > 1)
    if split.any():
        table.refuse(split, f"one '{column}' lies in several strata", "Stratify by its own traits.")
    return cluster
