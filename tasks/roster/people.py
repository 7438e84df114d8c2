"""What a roster leaves in private/: its copy, with a row for every unit that was ever on it, and what was set aside."""

import numpy as np
import pandas as pd

from fieldwave.methods.covariates import Covariate
from fieldwave.storage.people import identities
from fieldwave.storage.tables.covariates import spelt_out
from fieldwave.storage.tables.table import Table
from fieldwave.study.state import Standing
from fieldwave.tasks.roster.diff import RosterDiff


def people_after(diff: RosterDiff, codebook: list[Covariate]) -> pd.DataFrame:
    """Each unit's row from the file, or as it last was if it is gone or damaged. The erased are placeholders."""
    id_column = diff.design.roster.id
    people = _id_first(diff.table, id_column, _read_again(diff, codebook))
    damaged = diff.by_unit(diff.file.having("id", "cell", "contact", "no contact"))
    kept = np.flatnonzero(~diff.present | (damaged & ~diff.is_new))
    row = diff.row.copy()
    if len(kept):
        earlier = diff.earlier.keep(kept).as_text().reindex(columns=people.columns, fill_value="").astype("str")
        replaceable = (earlier[id_column] == "").to_numpy() & diff.present[kept]  # the earlier copy is lost
        row[kept] = np.where(replaceable, row[kept], len(people) + np.arange(len(kept)))
        people = pd.concat([people, earlier])
    people = people.take(row).reset_index(drop=True)
    erased = diff.standing == Standing.ERASED
    if erased.any():
        people.loc[erased] = ""
        people.loc[erased, id_column] = [identities.placeholder(tag) for tag in diff.rows["tag"][erased]]
    return people


def set_aside_rows(diff: RosterDiff) -> pd.DataFrame:
    """Every line that is set aside, with the cause."""
    parts = [pd.DataFrame({diff.table.word: problem.lines, "cause": problem.cause}) for problem in diff.problems]
    return pd.concat(parts).sort_values(diff.table.word)


def _read_again(diff: RosterDiff, codebook: list[Covariate]) -> dict[int, pd.Series]:
    """The columns that are read from the copy later, by position, as text that needs no labels."""
    texts = spelt_out(diff.table, codebook)
    if diff.design.export.match:
        texts[diff.table.position(diff.design.match_column)] = diff.file.match_cells
    return texts


def _id_first(table: Table, id_column: str, texts: dict[int, pd.Series]) -> pd.DataFrame:
    """The table as text, without the columns that have neither a title nor a value."""
    id_position = table.position(id_column)
    columns = {id_column: table.ids(id_column)}
    for position, title in enumerate(table.header):
        if position == id_position:
            continue
        text = texts[position] if position in texts else table.text_at(position)
        if title or (text != "").any():
            columns[title or f"column {position + 1}"] = text
    return pd.DataFrame(columns)
