"""The way out when a study's newest ledger is lost, or its clock was wrong."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Phrase
from fieldwave.reports.results.mending import Mending, repairs
from fieldwave.storage.connectors import inbox
from fieldwave.storage.files import read_bytes, write_bytes
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import Body, Mended, WaveClosed
from fieldwave.study.evidence import unrecorded
from fieldwave.study.holds import hold_for, surviving_void_waves
from fieldwave.study.recordable import require_recordable
from fieldwave.study.session import Session
from fieldwave.tasks.manage.recovery import Recovery
from fieldwave.tasks.waves.timekeeping import SKEW, entries_ahead


@validated
def mend(folder: str | Path, reason: str, *, end: bool = False, now: datetime | None = None) -> Mending:
    """Go on after the newest ledger was lost, or after a run with the clock ahead. No list is written.

    A lost wave is drawn again, checked against its hash, and recorded as sent. Lost opt-outs, erasures and pauses are
    recorded again. Times that lie ahead of the clock are set back, so make sure that the clock is right.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        end: If a lost wave cannot be drawn again, issue no more waves. Without this, nothing is changed in that case.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says what was done, whose `redrawn` lists the waves that were drawn again.

    Example:
        >>> import fieldwave, pandas as pd, shutil
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> _ = shutil.copy("study/experiment.duckdb", "backup")
        >>> _ = fieldwave.run("study")
        >>> _ = shutil.copy("backup", "study/experiment.duckdb")
        >>> fieldwave.mend("study", "A backup was restored").redrawn
        [1]
    """
    with Session.for_mending(folder, now) as session, _people_kept_on_failure(session.folder):
        require_recordable(session, reason)
        evidence = unrecorded(session.folder, session.study)
        for each in evidence:
            if each.source == "newer ledger":
                raise hold_for(each, session.folder, session.study)
        own = [each.witness for each in evidence if each.witness.commitment == session.study.commitment]
        recovery = Recovery(session, own, reason)
        recovery.carry_over(end=end)
        trial = recovery.trial
        ahead = entries_ahead(trial)
        heads = {each.witness.head for each in evidence} | {mark.head for mark in recovery.marks}
        body = Mended(
            reason=reason,
            informed=bool(trial.study.files),
            heads=sorted(heads),
            redrawn=recovery.redrawn,
            given_up=sorted(recovery.given_up),
            barred=recovery.newly_barred(),
            sent=sorted(surviving_void_waves(trial.folder, trial.study)),
            clock=bool(ahead),
            reopened=_closed_too_soon(trial, ahead),
        )
        if not repairs(body):
            remedy = Phrase(Command("status"), " says what it waits for.")
            raise InputError(f"{session.folder.root} has nothing to mend.", remedy)
        trial.append(body)
        if ahead:
            _set_back_inbox(trial, trial.study.clock.earliest(ahead[0]))
        trial.keep()
        return Mending.of(body, recovery.notes)


@contextmanager
def _people_kept_on_failure(folder: Folder) -> Iterator[None]:
    """Trying the roster out rewrites its private copy, which the newest ledger needs if that turns up after all."""
    people = read_bytes(folder.people) if folder.people.exists() else None
    try:
        yield
    except InputError:
        if people is not None:
            write_bytes(folder.people, people, mode=0o600)
        raise


def _closed_too_soon(session: Session, ahead: list[Entry[Body]]) -> list[int]:
    """The waves with a window that a run closed under the wrong clock. They close again once they are complete."""
    if not ahead or not session.design.outcome.window:
        return []
    clock = session.study.clock
    closings = [entry for entry in session.ledger.of(WaveClosed) if not entry.body.reason and not clock.reopened(entry)]
    return [entry.body.wave for entry in closings if clock.latest(entry) > session.now + SKEW]


def _set_back_inbox(session: Session, time: datetime) -> None:
    """A file that is dated ahead would pass for a new export at the end of every window."""
    for name, modified in inbox.listing(session.folder.inbox):
        if modified > session.now + SKEW:
            os.utime(session.folder.root / name, (time.timestamp(), time.timestamp()))
