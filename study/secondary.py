"""Secondary outcomes: what silence makes of them, and which of them no file has had."""

import numpy as np

from fieldwave.methods.arrays import Bools, Floats
from fieldwave.study.state import Study


def secondary_outcomes(study: Study) -> dict[str, Floats]:
    """Each secondary outcome's value for every assignment, as the report and the unit-level data have it."""
    outcome = study.design.outcome
    parts = list(outcome.sum)
    values = {}
    for index, name in enumerate(outcome.secondary, len(outcome.parts)):
        values[name] = study.part(parts.index(name)).value if name in parts else _with_silence(study, index)
    return values


def _with_silence(study: Study, index: int) -> Floats:
    """Where silence counts as 0, it does so for every column that comes in the primary outcome's exports.

    Otherwise only those who responded would be compared. Whoever is absent from a separate survey stays missing.
    """
    value, heard = study.measure(index)
    exported, answered = _in_primary_exports(study, index)
    if not answered.any():
        return value
    reported = study.measure(0).heard
    responded = study.outcomes.value != 0
    for wave in study.waves:
        if not wave.closing or wave.closing.silence != "zero":
            continue
        # Zeros would stand alone in a wave whose exports left the column empty, or in an arm whose exports lacked it.
        rows = wave.rows
        if reported[rows].any() and not answered[rows].any():
            continue
        arm = study.assignments["arm"][rows]
        arms_without_column = np.setdiff1d(arm[responded[rows]], arm[exported[rows]])
        silent = ~heard[rows] & ~responded[rows] & ~np.isin(arm, arms_without_column)
        value[rows][silent] = 0
    return value


def _in_primary_exports(study: Study, index: int) -> tuple[Bools, Bools]:
    """For each assignment: whether an export of the primary outcome had a cell for this measure, and one not blank."""
    rows = study.ledger.table("outcomes")
    exports = [seq for seq, file in study.origins.items() if file.complete]
    cells = (rows["measure"] == index) & np.isin(rows["seq"], exports)
    exported = np.zeros(study.assignment_count, bool)
    exported[rows["assignment"][cells]] = True
    answered = np.zeros(study.assignment_count, bool)
    answered[rows["assignment"][cells & ~np.isnan(rows["value"])]] = True
    return exported, answered


def absent_columns(study: Study) -> list[str]:
    """A sentence for each secondary outcome that no file has had a column for, once any file has come."""
    if not study.files:
        return []
    seen = {column for file in study.files for column in file.body.columns}
    seen |= {column for entry in study.rereadings for column in entry.body.columns}
    return [
        f"No file so far has a column '{name}', which outcome.secondary names. Unless it is to come in a file of its "
        "own, add it to the export, or amend the design to add the column's true name."
        for name in study.design.outcome.secondary
        if name not in seen
    ]
