"""The private copy of the roster, which has a row for every unit that was ever on it."""

import numpy as np
import pandas as pd

from fieldwave.storage.people import identities
from fieldwave.storage.tables.table import Table
from fieldwave.study.state import Standing
from fieldwave.tasks.roster.diff import RosterDiff


def people_after(diff: RosterDiff) -> pd.DataFrame:
    """By unit number: each row from the file, or else as it last was. Erased people keep only a placeholder."""
    folder = diff.session.folder
    id_column = diff.design.roster.id
    people = _id_first(diff.table, id_column)
    gone = np.setdiff1d(diff.old["unit"], diff.unit, assume_unique=True)
    if len(gone):
        earlier = identities.read_people(folder, gone).as_text() if folder.people.exists() else pd.DataFrame(index=gone)
        people = pd.concat([people, earlier.reindex(columns=people.columns, fill_value="").astype("str")])
    row_of_unit = np.empty(len(people), np.int64)
    row_of_unit[np.concatenate([diff.unit, gone])] = np.arange(len(people))
    people = people.take(row_of_unit).reset_index(drop=True)
    erased = diff.rows["standing"] == Standing.ERASED
    if erased.any():
        people.loc[erased] = ""
        people.loc[erased, id_column] = [identities.placeholder(tag) for tag in diff.rows["tag"][erased]]
    return people


def _id_first(table: Table, id_column: str) -> pd.DataFrame:
    """The table as text, without the columns that have neither a title nor a value."""
    id_position = table.position(id_column)
    columns = {id_column: table.text(id_column)}
    for position, title in enumerate(table.header):
        if position == id_position:
            continue
        text = table.text_at(position)
        if title or (text != "").any():
            columns[title or f"column {position + 1}"] = text
    return pd.DataFrame(columns)
