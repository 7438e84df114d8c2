"""Pull outcome files, validate them, and record them: all of a run's new files, or none."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import FILE_NAME, Secret
from fieldwave.design.messages import counted
from fieldwave.storage.connectors import sources
from fieldwave.storage.connectors.inbox import Arrival, read_inbox
from fieldwave.storage.files import sha256, write_bytes
from fieldwave.storage.ledger import database
from fieldwave.study.session import Session
from fieldwave.tasks.outcomes.interpret import CORRECTIONS, PENDING, Reading
from fieldwave.tasks.outcomes.validate import validate

COPYING = timedelta(minutes=10)


def pull_outcomes(session: Session, reveal: Callable[[Secret], str]) -> list[Arrival]:
    remote = session.written.sources if session.study.waves else []
    pulled = (sources.pull(source, reveal, session.now) for source in remote)
    return unread(session, chain(read_inbox(session.folder.inbox), *pulled))


def unread(session: Session, arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Files stay in the inbox, and are new when their name or their content is."""
    study = session.study
    latest = {entry.body["name"]: entry for entry in session.ledger.of_kind("file")}
    key_written = datetime.fromtimestamp(session.folder.secret_file.stat().st_mtime, UTC)

    def is_new(arrival: Arrival) -> bool:
        last = latest.get(arrival.name)
        if last is None or last.body["sha256"] != sha256(arrival.data):
            return True
        # The same bytes exported again show that nobody else responded, unless the whole folder was just copied.
        copied = (
            last.time < key_written
            and abs(arrival.exported - key_written) < COPYING
            and arrival.name.startswith("inbox/")
        )
        before = datetime.fromisoformat(last.body["exported"])
        now = min(arrival.exported, session.now)
        return not copied and any(before < study.window_end(wave) <= now for wave in study.open_waves)

    return list(filter(is_new, arrivals))


def archive_name(name: str, digest: str) -> str:
    return digest[:24] + PurePosixPath(name).suffix.lower()[:10]


def enter_file(session: Session, arrival: Arrival) -> dict[str, Any]:
    """Validate a file and add it to the ledger in memory. Returns its entry's body."""
    study = session.study
    if "@" in arrival.name:
        raise InputError(
            "A file's name is recorded for good, so it cannot hold an email address. Rename it.", seen=[arrival.name]
        )
    reading = Reading(session, study, arrival.name, arrival.data)
    expectations = validate(reading)
    rows, changed = reading.news()
    before, stated = study.measure(0).value, reading.stated()
    differing = int((~np.isnan(before[stated.index]) & (before[stated.index] != stated)).sum())
    changed = differing if reading.correction else changed
    overruled = int((before[stated.index] > stated).sum()) if reading.mapping.combine == "max" else 0
    named, valued = np.zeros((2, len(study.assignments["unit"])), bool)
    named[reading.assignment[~reading.strays]] = True
    valued[reading.assignment[reading.values[0] != PENDING] if 0 in reading.values else []] = True
    arm, arms = study.assignments["arm"], len(study.design.arms)
    # A list of bounces, a correction or a follow-up survey does not show that the others were silent.
    complete = 0 in reading.columns and not reading.correction
    if reading.columns.get(0) == FILE_NAME:
        complete = bool((reading.values[0] > 0).any())
    body = {
        "name": arrival.name,
        "sha256": sha256(arrival.data),
        "exported": min(arrival.exported, session.now).isoformat(),
        "verdict": f"passed {expectations} expectations",
        "correction": reading.correction,
        "complete": complete,
        "columns": [
            f"{reading.values[0].max(initial=0):g} for everyone, by the file's name" if title == FILE_NAME else title
            for title in reading.columns.values()
        ],
        "waves": [wave.number for wave in study.waves if named[wave.rows].any()],
        # For each open wave: the units of each arm that the file settles, and those that it says are still under way.
        "settles": {
            wave.number: np.bincount(arm[wave.rows][valued[wave.rows]], minlength=arms).tolist()
            for wave in study.open_waves
        },
        "under_way": {wave.number: int((named & ~valued)[wave.rows].sum()) for wave in study.open_waves},
        "overruled": overruled,
        "read": len(reading.whole),
        "ignored": int(reading.ignored.sum()),
        "strays": int(reading.strays.sum()),
        "stray_lines": reading.table.lines[reading.strays][:20].tolist(),
        "changed": changed,
        "units": len(np.unique(rows["assignment"])),
    }
    return session.append("file", body, outcomes=rows).body


def describe(body: dict[str, Any]) -> str:
    columns = ", ".join(f"'{column}'" for column in body["columns"])
    parts = [f"{counted(body['read'], 'row')} read for {columns}", f"with news of {counted(body['units'], 'unit')}"]
    if body["changed"]:
        parts.append(f"{counted(body['changed'], 'earlier value')} replaced")
    if body["overruled"]:
        kept = counted(body["overruled"], "higher earlier value")
        parts.append(f"{kept} kept (only a file in {CORRECTIONS} can lower one)")
    if body["ignored"]:
        parts.append(f"{counted(body['ignored'], 'row')} ignored by the mapping")
    if body["strays"]:
        parts.append(f"{counted(body['strays'], 'stray row')} set aside (from line {body['stray_lines'][0]})")
    return f"{body['name']}: {', '.join(parts)}."


def validate_outcomes(session: Session, arrivals: list[Arrival]) -> list[str]:
    """Add the files to the ledger in memory. A refusal is noted beside the ledger, and ends the run."""
    notes = []
    for arrival in arrivals:
        try:
            notes.append(describe(enter_file(session, arrival)))
        except InputError as error:
            digest = sha256(arrival.data)
            database.note_refusal(
                session.folder.database,
                session.now,
                "" if "@" in arrival.name else arrival.name,
                digest,
                str(error),
            )
            raise InputError(f"{error}\nNothing was recorded and no wave was issued.", seen=error.seen) from None
    return notes


def record_outcomes(session: Session, arrivals: list[Arrival]) -> None:
    for arrival in arrivals:
        name = archive_name(arrival.name, sha256(arrival.data))
        write_bytes(session.folder.archive / name, arrival.data, mode=0o600)
    if session.started:
        session.commit()
