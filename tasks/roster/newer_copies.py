"""A spreadsheet's "Save as" leaves the newest roster under another suffix, where no run would read it."""

from pathlib import Path

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.storage.people import identities
from fieldwave.storage.tables.readers import open_table
from fieldwave.study.people import read_people
from fieldwave.study.session import Session

SAVED_TOGETHER = 60  # seconds


def require_newest(session: Session) -> None:
    """Refuse to go on if such a copy takes off anyone who could still be drawn."""
    roster = session.design.roster
    path = session.folder.root / roster.file
    since = path.stat().st_mtime + SAVED_TOGETHER
    for copy in sorted(path.parent.glob("*.*")):
        if copy.stem == path.stem and copy.stat().st_mtime > since and (count := _taken_off(session, copy)):
            raise InputError(
                f"{copy} is newer than {path.name}, and takes off {counted(count, 'unit')} that could still be drawn.",
                f"Save it as {path.name}, or name it in roster.file. If it is not the roster, rename it.",
            )


def _taken_off(session: Session, copy: Path) -> int:
    roster = session.design.roster
    try:
        table = open_table(copy, [roster.id, *roster.eligible])
        eligible = np.ones(len(table), bool)
        for column, condition in roster.eligible.items():
            eligible &= table.meets(column, condition)
        ids = identities.loosened(table.ids(roster.id)[eligible])
    except InputError:  # it is no roster
        return 0
    free = identities.loosened(read_people(session, session.study.free_units).text_at(0))
    return int((~identities.among(free, ids)).sum())
