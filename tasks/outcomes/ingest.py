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
from fieldwave.storage.people import file_names
from fieldwave.study.recordable import Screen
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
    try:
        return unread(session, chain(read_inbox(session.folder.inbox), *pulled))
    except OSError as error:
        failure = InputError(f"A file in the inbox cannot be read: {error.strerror}.", seen=[error.filename])
    except InputError as error:
        failure = Screen(session).error(error)
    raise failure  # outside the handler, so that the error with the file's name is not chained to it


def unread(session: Session, arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Files stay in the inbox, and are new when their name or their content is."""
    study = session.study
    latest = {file.body.name: file for file in study.files}
    key_written = datetime.fromtimestamp(session.folder.secret_file.stat().st_mtime, UTC)

    def is_new(arrival: Arrival) -> bool:
        last = latest.get(file_names.known_as(session.folder, arrival.name, latest))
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


def enter_file(session: Session, arrival: Arrival, name: str | None = None) -> FileRead:
    """Validate a file and add it to the ledger in memory, under `name` if its own is not to be recorded."""
    study = session.study
    name = name or arrival.name
    reading = Reading(session, study, name, arrival.data)
    if name != arrival.name and reading.columns.get(0) == FILE_NAME:
        as_named = Reading(session, study, arrival.name, arrival.data)
        if not np.array_equal(as_named.primary, reading.primary, equal_nan=True):
            raise InputError(f"The outcome in {name} depends on the part of its name that is a person's.", "Rename it.")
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
        name=name,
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
    screen = Screen(session)
    for arrival in arrivals:
        name = screen.file_name(arrival.name)
        try:
            notes.append(describe(enter_file(session, arrival, name), name))
            continue
        except InputError as error:
            refusal = screen.error(error)
        if name != arrival.name:
            refusal.seen.append(arrival.name)
        database.note_refusal(session.folder.database, session.now, name, sha256(arrival.data), str(refusal))
        raise refusal.in_context(after="\nNothing was recorded and no wave was issued.")
    return notes + absent_columns(session.study)


def record_outcomes(session: Session, arrivals: list[Arrival]) -> None:
    """Archive the files, and then commit their entries."""
    recorded = {file.body.name for file in session.study.files}
    for arrival in arrivals:
        name = archive_name(file_names.known_as(session.folder, arrival.name, recorded), sha256(arrival.data))
        write_bytes(session.folder.archive / name, arrival.data, mode=0o600)
    if session.started:
        session.commit()
