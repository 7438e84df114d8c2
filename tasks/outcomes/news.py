"""Which of a file's rows the ledger does not have yet."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.storage.ledger.chain import TABLES, Rows
from fieldwave.storage.people import identities
from fieldwave.study.measures import DELIVERED
from fieldwave.tasks.outcomes.interpret import CORRECTIONS, PENDING, Reading

# Under each way to combine rows: what tells two rows about one assignment and measure apart.
DISTINGUISHED_BY = {
    "refuse": [],
    "sum": ["event"],
    "first": ["time"],
    "last": ["time"],
    "max": ["value"],
    "min": ["value"],
}


class News(NamedTuple):
    rows: Rows
    changed: int  # how many of them replace an observed value


def news(reading: Reading) -> News:
    keys = ["assignment", "measure", *DISTINGUISHED_BY[reading.mapping.combine]]
    known = _known_rows(reading)
    # An export's blank never replaces a value, but a correction's does.
    current = known if reading.correction else known.sort_values("value", key=pd.notna, kind="stable")
    current = current.drop_duplicates(keys, keep="last")
    current = current.assign(before=current["value"])

    rows = _file_rows(reading).drop_duplicates(keys, keep="last")
    rows = rows.merge(current[[*keys, "before", "seq"]], on=keys, how="left")
    idle_blank = rows["value"].isna()
    if reading.correction:
        idle_blank &= rows["before"].isna()
    repeated = rows["seq"].notna() & ((rows["value"] == rows["before"]) | idle_blank)
    new = rows[~repeated]
    replacing = new["before"].notna() & (new["measure"] != DELIVERED)
    if reading.mapping.combine == "refuse" and not reading.correction and replacing.any():
        new = new.drop(_stale_rows(reading, new[replacing], known))
    return News({name: new[name].to_numpy() for name in TABLES["outcomes"]}, int(replacing[new.index].sum()))


def _file_rows(reading: Reading) -> pd.DataFrame:
    """A row for each value in the file, with the ledger's columns and `row`, its place in the table."""
    event = reading.mapping.event
    shared = {
        "assignment": reading.assignment,
        "time": reading.time,
        "event": identities.tags(reading.secret, reading.table.ids(event), "event") if event else np.uint64(0),
        "row": np.arange(len(reading.table)),
    }
    parts = []
    for measure, values in (reading.values | {DELIVERED: reading.misdelivered()}).items():
        part = pd.DataFrame(shared | {"measure": measure, "value": values})
        parts.append(part[values != PENDING])
    return pd.concat(parts).sort_values(["measure", "assignment", "time", "value"], na_position="first")


def _known_rows(reading: Reading) -> pd.DataFrame:
    """Earlier rows about this file's assignments: from corrections if this is one, and otherwise from exports."""
    study = reading.study
    named = np.zeros(study.assignment_count + 1, bool)  # the last stands for the strays
    named[reading.assignment] = True
    rows = study.ledger.table("outcomes")
    wanted = named[rows["assignment"]]
    known = pd.DataFrame({name: column[wanted] for name, column in rows.items()})
    alike = [seq for seq, file in study.origins.items() if file.correction == reading.correction]
    return known[known["seq"].isin(alike)]


def _stale_rows(reading: Reading, replacing: pd.DataFrame, known: pd.DataFrame) -> pd.Index:
    """The rows that differ from another file's only because they repeat a value that has since been replaced.

    A file that is saved again under its name corrects itself. A file that brings a new value for another file's
    outcome is refused.
    """
    names = {seq: file.name for seq, file in reading.study.origins.items()}
    rival = replacing[replacing["seq"].map(names) != reading.name]
    keys = ["assignment", "measure", "value"]
    seen_before = pd.MultiIndex.from_frame(rival[keys]).isin(pd.MultiIndex.from_frame(known[keys]))
    clash = rival[~seen_before]
    if len(clash):
        reading.table.refuse(
            np.unique(clash["row"]),
            f"the outcome conflicts with the one in {names[clash['seq'].iloc[0]]}",
            f"If this file is right, move it to {CORRECTIONS}; if people's outcomes grow over time, "
            "set export.combine.",
        )
    return rival.index
