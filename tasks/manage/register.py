"""Fix a design before its first wave, for a pre-registration."""

from datetime import datetime
from pathlib import Path

from fieldwave.design.arguments import validated
from fieldwave.reports.results.registration import Registration
from fieldwave.study.registration import registration
from fieldwave.study.session import Session
from fieldwave.tasks.roster.update import update_roster


@validated
def register(folder: str | Path, now: datetime | None = None) -> Registration:
    """Record the design and the roster. From then on, a change to the design needs `amend`.

    Args:
        folder: The study's folder.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A dict of the three hashes to publish in a pre-registration.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> list(fieldwave.register("study"))
        ['design_hash', 'key_commitment', 'chain_head']
    """
    with Session.for_writing(folder, now) as session:
        session.require_unedited()
        if not session.started:
            update_roster(session)
            session.commit()
        return registration(session.study)
