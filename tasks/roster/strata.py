"""Each roster row's stratum and cluster. Units that cannot be given the same arms are in different strata."""

import json

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import MAX_STRATA, Design
from fieldwave.methods.arrays import Bools, Floats, Ints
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
    texts = [*map(table.ids, roster.strata), *map(table.text, filter(None, [roster.unavailable]))]
    cells = pd.DataFrame(dict(enumerate(texts)), range(len(table)))
    group = np.zeros(len(table), int)
    first_rows = np.zeros(1, int)
    if columns:
        group = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
        first_rows = np.unique(group, return_index=True)[1]
    if len(first_rows) > MAX_STRATA:
        raise InputError(f"{table.name}: {', '.join(columns)} make more than {MAX_STRATA:,} strata, the limit.")

    descriptions = []
    barred = []
    for labels in cells.iloc[first_rows].to_numpy().tolist():
        named = _named_arms(labels.pop()) if roster.unavailable else set()
        arms = [arm for arm in design.arms if arm.casefold() in named]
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


def _named_arms(cell: str) -> set[str]:
    return {name.strip().casefold() for name in cell.replace("|", ";").split(";")} - {""}


def open_arm_counts(design: Design, table: Table, column: str) -> Floats:
    """How many active arms each row's cell of unavailable arms leaves it; NaN if the cell names an unknown arm."""
    known = {arm.casefold() for arm in design.arms}
    active = {arm.casefold() for arm in design.active}
    codes, cells = table.distinct(column)
    counts = [len(active - named) if named <= known else np.nan for named in map(_named_arms, cells)]
    return np.array(counts, float)[codes]


def cluster_tags(secret: bytes, table: Table, column: str, stratum: Ints, eligible: Bools) -> Words:
    """Each row's cluster. All of a cluster's eligible rows must be in one stratum."""
    code, _ = table.categories(column)
    spelt = identities.loosened(table.ids(column).iloc[np.unique(code, return_index=True)[1]])
    cluster = identities.tags(secret, spelt, "cluster")[code]
    strata_of_cluster = pd.Series(stratum).where(eligible).groupby(cluster).transform("nunique").to_numpy()
    split = eligible & (strata_of_cluster > 1)
    if split.any():
        table.refuse(split, f"one '{column}' lies in several strata", "Stratify by its own traits.")
    return cluster
