"""Pull outcome files, validate them, and record them: all of a run's new files, or none."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import FILE_NAME, Secret
from fieldwave.design.messages import counted
from fieldwave.storage.connectors import sources
from fieldwave.storage.connectors.inbox import Arrival, read_inbox
from fieldwave.storage.files import sha256, write_bytes
from fieldwave.storage.ledger import database
from fieldwave.storage.ledger.entries import READER, FileRead
from fieldwave.study.secondary import absent_columns
from fieldwave.study.session import Session
from fieldwave.tasks.outcomes.interpret import CORRECTIONS, PENDING, Reading
from fieldwave.tasks.outcomes.news import news
from fieldwave.tasks.outcomes.validate import validate

COPYING = timedelta(minutes=10)  # files this close in time to the secret key were copied along with it
STRAY_LINES = 20


def pull_outcomes(session: Session, reveal: Callable[[Secret], str]) -> list[Arrival]:
    """The new files from the inbox and, once a wave is out, from the design's sources."""
    remote = session.written.sources if session.study.waves else []
    pulled = (sources.pull(source, reveal, session.now) for source in remote)
    return unread(session, chain(read_inbox(session.folder.inbox), *pulled))


def unread(session: Session, arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Files stay in the inbox, and are new when their name or their content is."""
    study = session.study
    latest = {file.body.name: file for file in study.files}
    key_written = datetime.fromtimestamp(session.folder.secret_file.stat().st_mtime, UTC)

    def is_new(arrival: Arrival) -> bool:
        last = latest.get(arrival.name)
        if last is None or last.body.sha256 != sha256(arrival.data):
            return True
        # The same bytes exported again show that nobody else responded, unless the whole folder was just copied.
        written_with_key = last.time < key_written and abs(arrival.exported - key_written) < COPYING
        if written_with_key and arrival.name.startswith("inbox/"):
            return False
        exported = min(arrival.exported, session.now)
        return any(study.clock.exported(last) < study.window_end(wave) <= exported for wave in study.open_waves)

    return list(filter(is_new, arrivals))


def archive_name(name: str, digest: str) -> str:
    return digest[:24] + PurePosixPath(name).suffix.lower()[:10]


def enter_file(session: Session, arrival: Arrival) -> FileRead:
    """Validate a file and add it to the ledger in memory."""
    if "@" in arrival.name:
        cause = "A file's name is recorded for good, so it cannot hold an email address."
        raise InputError(cause, "Rename it.", seen=[arrival.name])
    study = session.study
    reading = Reading(session, study, arrival.name, arrival.data)
    expectations = validate(reading)
    rows, changed = news(reading)

    row, assignment = reading.recipients
    has_value = reading.primary[row] != PENDING
    stated = pd.Series(reading.primary[row][has_value]).groupby(assignment[has_value]).max()
    before = study.measure(0).value[stated.index]
    if reading.correction:
        changed = int((~np.isnan(before) & (before != stated)).sum())
    named = np.zeros(study.assignment_count, bool)
    named[assignment] = True
    settled = np.zeros(study.assignment_count, bool)
    settled[stated.index] = True
    settles = {}
    under_way = {}
    for wave in study.open_waves:
        arms = study.assignments["arm"][wave.rows][settled[wave.rows]]
        settles[wave.number] = np.bincount(arms, minlength=len(study.design.arms)).tolist()
        under_way[wave.number] = int((named[wave.rows] & ~settled[wave.rows]).sum())

    file = FileRead(
        name=arrival.name,
        sha256=sha256(arrival.data),
        reader=READER,
        exported=min(arrival.exported, session.now),
        verdict=f"passed {expectations} expectations",
        correction=reading.correction,
        complete=_shows_silence(reading),
        columns=[_column_name(reading, title) for title in reading.columns.values()],
        waves=[wave.number for wave in study.waves if named[wave.rows].any()],
        delivered=reading.waves_with_arm_sent(),
        settles=settles,
        under_way=under_way,
        overruled=int((before > stated).sum()) if reading.mapping.combine == "max" else 0,
        read=len(reading.ignored),
        ignored=int(reading.ignored.sum()),
        strays=int(reading.strays.sum()),
        stray_lines=reading.table.lines[reading.strays][:STRAY_LINES].tolist(),
        changed=changed,
        units=len(np.unique(rows["assignment"])),
    )
    session.append(file, outcomes=rows)
    return file


def _shows_silence(reading: Reading) -> bool:
    """A list of bounces, a correction or a follow-up survey does not show that the others were silent."""
    if reading.columns.get(0) == FILE_NAME:
        return bool((reading.primary > 0).any())
    return 0 in reading.columns and not reading.correction


def _column_name(reading: Reading, title: str) -> str:
    if title == FILE_NAME:
        return f"{reading.primary.max(initial=0):g} for everyone, by the file's name"
    return title


def describe(file: FileRead, name: str) -> str:
    """What was read from the file, in a sentence that calls it `name`."""
    columns = ", ".join(f"'{column}'" for column in file.columns)
    parts = [f"{counted(file.read, 'row')} read for {columns}", f"with news of {counted(file.units, 'unit')}"]
    if file.changed:
        parts.append(f"{counted(file.changed, 'earlier value')} replaced")
    if file.overruled:
        kept = counted(file.overruled, "higher earlier value")
        parts.append(f"{kept} kept (only a file in {CORRECTIONS} can lower one)")
    if file.ignored:
        parts.append(f"{counted(file.ignored, 'row')} ignored by the mapping")
    if file.strays:
        parts.append(f"{counted(file.strays, 'stray row')} set aside (from line {file.stray_lines[0]})")
    return f"{name}: {', '.join(parts)}."


def validate_outcomes(session: Session, arrivals: list[Arrival]) -> list[str]:
    """Add the files to the ledger in memory. A refusal is noted beside the ledger, and ends the run."""
    notes = []
    for arrival in arrivals:
        try:
            notes.append(describe(enter_file(session, arrival), arrival.name))
        except InputError as error:
            name = "" if "@" in arrival.name else arrival.name
            database.note_refusal(session.folder.database, session.now, name, sha256(arrival.data), str(error))
            raise error.in_context(after="\nNothing was recorded and no wave was issued.") from None
    return notes + absent_columns(session.study)


def record_outcomes(session: Session, arrivals: list[Arrival]) -> None:
    """Archive the files, and then commit their entries."""
    for arrival in arrivals:
        name = archive_name(arrival.name, sha256(arrival.data))
        write_bytes(session.folder.archive / name, arrival.data, mode=0o600)
    if session.started:
        session.commit()
