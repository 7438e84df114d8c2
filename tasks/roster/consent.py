"""Whether a row that fails the design's conditions is that of someone who said no."""

import re

import numpy as np

from fieldwave.design.model import Roster
from fieldwave.methods.arrays import Bools
from fieldwave.storage.tables.table import Table, plain

_OF_CONSENT = r"consent|einwillig|permi(?:t|ss)|agree|withdr|refus|declin|revok|opt(?:ed)?\W*(?:in|out)"


def withheld_consent(roster: Roster, rows: Table) -> Bools:
    """The rows whose cell fails a condition that speaks of consent, in its column's title or in the cell itself."""
    found = np.zeros(len(rows), bool)
    for column, condition in roster.eligible.items():
        if column not in rows or condition.min is not None or condition.max is not None:
            continue
        cells = rows.text(column).str.lower()
        in_title = re.search(_OF_CONSENT, plain(column)) is not None
        of_consent = (cells != "") if in_title else cells.str.contains(_OF_CONSENT)
        found |= of_consent.to_numpy() & ~rows.meets(column, condition)
    return found
