"""Whether the clock is behind the ledger, and whether runs have stopped."""

from datetime import datetime, timedelta
from pathlib import Path

from fieldwave.design.phrases import Command, Phrase
from fieldwave.storage.files import write_bytes
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import Body
from fieldwave.study.holds import mend_command
from fieldwave.study.session import Session
from fieldwave.study.waiting import local_time
from fieldwave.tasks.waves.due import what_is_due

SKEW = timedelta(minutes=10)  # by which two computers' clocks may differ unremarked
GRACE = timedelta(days=1)  # a run may come so long after its slot, unless the next slot is sooner


def entries_ahead(session: Session) -> list[Entry[Body]]:
    """Those that are dated later than now. A simulated time is held only to the waves: some changes take none."""
    study = session.study
    entries: list[Entry[Body]] = (
        [wave.entry for wave in study.waves] if session.simulated_time else study.ledger.entries
    )
    return [entry for entry in entries if study.clock.latest(entry) > session.now + SKEW]


def clock_behind(session: Session) -> Phrase | None:
    ahead = entries_ahead(session)
    if not ahead:
        return None
    study = session.study
    recorded = max(map(study.clock.latest, ahead))
    return Phrase(
        f"The clock says {local_time(study, session.now)}, but the ledger has an entry of "
        f"{local_time(study, recorded)}. If the clock is wrong now, set it. If it was wrong then, run ",
        mend_command(session.folder),
        ".",
    )


def wait_for_clock(session: Session) -> Phrase | None:
    """Why nothing may be read or issued, in a study that goes by the time and has yet to end."""
    design = session.design
    goes_by_time = design.schedule or design.outcome.window or design.export.time
    behind = clock_behind(session)
    if behind and goes_by_time and what_is_due(session.study, session.now).action != "finish":
        return behind
    return None


def lapse(session: Session) -> str | None:
    """Says so if a slot of the schedule has passed, and no run has followed it in good time."""
    study = session.study
    schedule = study.design.schedule
    last_run = _last_run(session)
    if not schedule or not last_run or study.paused:
        return None
    slot = schedule.next_slot(last_run)
    if session.now < min(slot + GRACE, schedule.next_slot(slot)) or what_is_due(study, session.now).action == "finish":
        return None
    since = (
        f"No run is recorded since {local_time(study, last_run)}, and the slot of {local_time(study, slot)} was missed."
    )
    return Phrase(since, " Check that ", Command("serve"), ", or whatever starts the runs, is still going.")


def check_in(session: Session) -> list[str]:
    """Record that a run has begun. Returns what it should say about the time since the last one."""
    notes = [note for note in (clock_behind(session), lapse(session)) if note]
    write_bytes(_memory(session), session.now.isoformat().encode())
    return notes


def _last_run(session: Session) -> datetime | None:
    """A run that only waits leaves no entry, so the ledger stands in only where a wave is due."""
    try:
        recorded = datetime.fromisoformat(_memory(session).read_text())
    except (OSError, ValueError):
        recorded = None
    if recorded and recorded <= session.now:
        return recorded
    if session.started and what_is_due(session.study, session.now).action == "issue":
        return session.study.clock.latest(session.ledger.entries[-1])
    return None


def _memory(session: Session) -> Path:
    return session.folder.private / "last-run"
