"""Try out an outcome file."""

from pathlib import Path
from typing import cast

import numpy as np

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.reports.results.preview import Preview
from fieldwave.storage.connectors.inbox import Arrival
from fieldwave.storage.files import read_bytes
from fieldwave.study.secondary import absent_columns
from fieldwave.study.session import Session
from fieldwave.tasks.manage.amendments import added_outcomes, require_compatible
from fieldwave.tasks.outcomes.archive import read_added
from fieldwave.tasks.outcomes.ingest import describe, enter_file
from fieldwave.tasks.outcomes.interpret import CORRECTIONS
from fieldwave.tasks.roster.read import read_roster


@validated
def check(folder: str | Path, file: str | Path) -> Preview:
    """Show how an outcome file would be read, under experiment.yaml as it is now. Nothing is changed.

    Args:
        folder: The study's folder.
        file: The outcome file, which may be anywhere. In a folder called corrections it is read as a correction.

    Returns:
        A dict: `summary`, the file's `waves`, the number of new outcomes (`observed`) and their `mean`, the number
        that would be `missing` or `still_pending`, and the counts of rows that were `read`, `ignored` or `strays`.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> listed = pd.read_csv(fieldwave.run("study").path)
        >>> listed[["id"]].head(100).assign(outcome=1).to_csv("export.csv", index=False)  # simulated
        >>> fieldwave.check("study", "export.csv")["still_pending"]
        500
    """
    session = Session(folder)
    path = Path(file)
    if not session.study.waves:
        raise InputError(f"{folder} has issued no wave yet, so no row of {path} can belong to one.")
    if edits := session.edits():
        require_compatible(session, list(edits))
        added = added_outcomes(session)
        session.append(session.written_entry(edits))
        read_added(session, added)
        read_roster(session, save=False, confirmed=[])
    place = CORRECTIONS if path.parent.name == "corrections" else "inbox/"
    before = session.study.outcomes
    entry = enter_file(session, Arrival(place + path.name, read_bytes(path), session.now))
    study = session.study
    after = study.outcomes
    new = ~np.isnan(after.value) & (after.value != before.value)
    preview = Preview(
        summary=" ".join([describe(entry, str(path)), *absent_columns(study)]),
        waves=entry.waves,
        observed=int(new.sum()),
        mean=float(after.value[new].mean()) if new.any() else None,
        missing=int((before.pending & ~after.pending & np.isnan(after.value)).sum()),
        still_pending=int(after.pending[study.rows_of(study.waves)].sum()),
    )
    return cast(Preview, entry.model_dump(mode="json") | preview)
