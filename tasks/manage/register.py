"""Fix a design before its first wave, for a pre-registration."""

from datetime import datetime
from pathlib import Path

from fieldwave.study.registration import registration
from fieldwave.study.session import Session
from fieldwave.tasks.roster.update import update_roster


def register(folder: str | Path, now: datetime | None = None) -> dict[str, str]:
    """Record the design and the roster, and return the hashes to publish in a pre-registration."""
    with Session.for_writing(folder, now) as session:
        session.require_unedited()
        if not session.started:
            update_roster(session)
            session.commit()
        return registration(session.study)
