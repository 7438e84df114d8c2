"""Try out an outcome file."""

from pathlib import Path
from typing import Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.storage.connectors.inbox import Arrival
from fieldwave.storage.files import read_bytes
from fieldwave.study.session import Session
from fieldwave.tasks.outcomes.ingest import describe, enter_file
from fieldwave.tasks.outcomes.interpret import CORRECTIONS
from fieldwave.tasks.roster.update import update_roster


def check(folder: str | Path, file: str | Path) -> dict[str, Any]:
    """Show how an outcome file would be read, under experiment.yaml as it is now. Nothing is changed."""
    session, path = Session(folder), Path(file)
    if not session.study.waves:
        raise InputError(f"{folder} has issued no wave yet, so no row of {path} can belong to one.")
    if session.edits():
        session.append("design", {"design": session.written.recorded()})
        update_roster(session, save=False)
    name = (CORRECTIONS if path.parent.name == "corrections" else "inbox/") + path.name
    before, was_pending = session.study.outcomes
    body = enter_file(session, Arrival(name, read_bytes(path), session.now))
    after, pending = session.study.outcomes
    differs = ~np.isnan(after) & (after != before)
    return body | {
        "summary": describe(body | {"name": str(path)}),
        "observed": int(differs.sum()),
        "mean": float(after[differs].mean()) if differs.any() else None,
        "missing": int((was_pending & ~pending & np.isnan(after)).sum()),
        "still_pending": int(pending[session.study.rows_of(session.study.waves)].sum()),
    }
