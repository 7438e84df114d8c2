"""Changes to a running study. Each is appended to the ledger with its reason, and appears in the report."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from fieldwave.design.errors import InputError
from fieldwave.storage.connectors import outbox
from fieldwave.storage.connectors.inbox import read_inbox
from fieldwave.study.session import Session
from fieldwave.study.state import Study, Wave
from fieldwave.tasks.manage.amendments import require_compatible
from fieldwave.tasks.outcomes.ingest import unread
from fieldwave.tasks.outcomes.interpret import Reading
from fieldwave.tasks.roster.update import update_roster
from fieldwave.tasks.waves.lists import write_lists, write_wave


def amend(folder: str | Path, reason: str, now: datetime | None = None) -> str:
    """Put the edited experiment.yaml into force, from the next wave on."""
    with Session.for_writing(folder, now) as session:
        if not (edits := session.edits()):
            raise InputError(f"{session.folder.design_file} is the design in force. Edit it first, then amend.")
        if session.study.all_waves:
            require_compatible(session, list(edits))
        write_lists(session)
        _note(session, "design", reason, {"design": session.written.recorded(), "edits": edits})
        update_roster(session)  # commits the amendment too, unless the roster does not fit it
        session.commit()
        return f"Amended {', '.join(edits)}."


def _note(session: Session, kind: str, reason: str, body: dict[str, Any]) -> None:
    if not reason.strip():
        raise InputError("Give a reason: it is printed in the report.")
    if re.search(r"\S@\S|(\d[ ()-]?){9}", reason):
        raise InputError("A reason is recorded for good, so it cannot hold an email address or a phone number.")
    if not session.started:
        raise InputError(f"{session.folder.root} has not started, so there is nothing to change yet.")
    session.append(kind, body | {"reason": reason, "informed": bool(session.ledger.of_kind("file"))})


def _wave(study: Study, number: int) -> Wave:
    for wave in study.waves:
        if wave.number == number:
            return wave
    raise InputError(f"Wave {number} has not been issued, or is void.")


def pause(folder: str | Path, reason: str, now: datetime | None = None) -> str:
    """Issue no wave until `resume`. Outcomes are still taken in."""
    with Session.for_writing(folder, now) as session:
        if session.study.paused:
            raise InputError("The study is already paused.")
        _note(session, "pause", reason, {})
        session.commit()
        return "Paused."


def resume(folder: str | Path, reason: str, now: datetime | None = None) -> str:
    """End a pause."""
    with Session.for_writing(folder, now) as session:
        if not session.study.paused:
            raise InputError("The study is not paused.")
        _note(session, "resume", reason, {})
        session.commit()
        return "Resumed."


def finish(folder: str | Path, reason: str, now: datetime | None = None) -> str:
    """Issue no more waves. If outcomes have been seen, the report gives confidence sequences."""
    with Session.for_writing(folder, now) as session:
        if session.study.stopped or not 0 < len(session.study.waves) < session.design.waves.count:
            raise InputError("There is nothing to cut short: no wave has been issued, or no more are planned.")
        _note(session, "finish", reason, {})
        session.commit()
        return "No more waves will be issued. Once the open ones are complete, `fieldwave run` writes the report."


def close(
    folder: str | Path,
    wave: int,
    reason: str,
    silence: Literal["missing", "zero"] = "missing",
    now: datetime | None = None,
) -> str:
    """Stop waiting for a wave: its pending units become missing, or zero. Later rows still reach the analysis."""
    with Session.for_writing(folder, now) as session:
        found = _wave(session.study, wave)
        if found.closing or silence not in ("missing", "zero"):
            raise InputError(f"Wave {wave} is already closed." if found.closing else "Silence is missing or zero.")
        silent = int(session.study.outcomes.pending[found.rows].sum())
        _note(session, "close", reason, {"wave": wave, "silence": silence, "silent": silent})
        session.commit()
        return f"Wave {wave} is closed; {silent:,} units count as {silence}."


def void(folder: str | Path, wave: int, reason: str, now: datetime | None = None) -> str:
    """Cancel a wave that never went out. Its lists are deleted and its units can be drawn again."""
    with Session.for_writing(folder, now) as session:
        study, found = session.study, _wave(session.study, wave)
        if found.closing or any(wave in entry.body["waves"] for entry in session.ledger.of_kind("file")):
            raise InputError(f"Wave {wave} has outcomes or is closed, so it went out and cannot be voided.")
        for arrival in unread(session, read_inbox(session.folder.inbox)):
            named = Reading(session, study, arrival.name, arrival.data).assignment
            if found.holds(named).any():
                raise InputError(f"{arrival.name} has outcomes of wave {wave}, so it went out and cannot be voided.")
        if study.stopped and len(study.waves) == 1:
            raise InputError("The study is finished, and this is its only wave.")
        if study.design.roster.repeat and found is not study.waves[-1]:
            raise InputError(f"Later waves depend on wave {wave}. Close it with `--silence missing`.")
        _note(session, "void", reason, {"wave": wave})
        session.commit()
        write_lists(session)
        return f"Wave {wave} is void and its lists are deleted. Destroy any copies: its units may be drawn again."


def export(folder: str | Path, wave: int, reason: str, now: datetime | None = None) -> str:
    """Write a wave's lists again, with the same units and arms, after they were lost."""
    with Session.for_writing(folder, now) as session:
        found = _wave(session.study, wave)
        if (path := outbox.published(session.folder, wave)).exists():
            raise InputError(f"{path} exists. Move it away first if you want it written again.")
        return f"Wrote {write_wave(session, found, reason=reason)}. Do not send it twice."
