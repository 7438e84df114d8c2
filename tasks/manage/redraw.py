"""Draw a lost wave again. The draw is deterministic, so its hash shows when the same data have been found."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from fieldwave.design.errors import InputError
from fieldwave.storage.connectors.inbox import Arrival, read_inbox
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.entries import Resumed
from fieldwave.storage.ledger.witnesses import WaveMark
from fieldwave.storage.tables.rewriting import thawed
from fieldwave.storage.tables.writers import to_csv
from fieldwave.study.evidence import draw_hash
from fieldwave.study.session import Session
from fieldwave.study.trial import Trial
from fieldwave.tasks.manage.amendments import added_outcomes, require_compatible
from fieldwave.tasks.outcomes.archive import FROZEN, read_added
from fieldwave.tasks.outcomes.ingest import archive_name, enter_file, record_outcomes, unread
from fieldwave.tasks.roster.read import read_roster
from fieldwave.tasks.roster.update import read_all
from fieldwave.tasks.waves.assign import assign_arms, draw_members, update_posteriors
from fieldwave.tasks.waves.close import close_waves
from fieldwave.tasks.waves.due import what_is_due


def drawn_again(session: Session, mark: WaveMark, reason: str) -> Trial | None:
    """The session with the wave in it, at its own time; None if nothing at hand gives that very wave.

    The design and the roster are tried as the ledger has them, and then as their files now are, without and with the
    opt-outs. With each, the outcome files that the ledger lacks are taken in one by one.
    """
    changes: list[Callable[[Session], object]] = [
        lambda _: None,
        lambda each: read_roster(each, save=True, confirmed=[]),
        lambda each: read_all(each, confirmed=[]),
        lambda each: _amend(each, reason),
    ]
    for change in changes:
        trial = Trial(session, mark.issued)
        if trial.study.paused:
            trial.append(Resumed(reason=reason, informed=bool(trial.study.files)))
        with suppress(InputError):
            change(trial)
            if not trial.study.unit_count:  # the ledger was lost whole
                continue
            for stage, files in _with_more_files(trial):
                if found := _draw(stage, mark):
                    record_outcomes(found, files)
                    return found
    return None


def _amend(trial: Session, reason: str) -> None:
    edits = trial.edits()
    if not edits:
        raise InputError("There is no amendment to try.")
    if trial.study.all_waves:
        require_compatible(trial, list(edits))
    added = added_outcomes(trial)
    entry = trial.written_entry(edits)
    trial.append(entry.model_copy(update={"reason": reason, "informed": bool(trial.study.files)}))
    read_added(trial, added)
    read_all(trial, confirmed=[])


def _with_more_files(trial: Trial) -> Iterator[tuple[Trial, list[Arrival]]]:
    """A file that is refused is passed over, and so is a later one with strays: they may be of a wave yet to come."""
    taken: list[Arrival] = []
    yield trial, taken
    for arrival in _unrecorded_files(trial):
        further = Trial(trial, trial.now)
        try:
            file = enter_file(further, arrival)
        except InputError:
            continue
        if not file.strays or arrival.exported <= trial.now:
            trial = further
            taken.append(arrival)
            yield trial, taken


def _unrecorded_files(session: Session) -> list[Arrival]:
    """From the inbox, and from the archive where a later export has replaced one. Oldest first."""
    arrivals = unread(session, read_inbox(session.folder.inbox))
    study = session.study
    known = {archive_name(file.body.name, file.body.sha256) for file in study.files}
    known |= {archive_name(arrival.name, sha256(arrival.data)) for arrival in arrivals}
    paths = session.folder.archive.glob("[0-9a-f]*")
    archived = (_from_archive(path) for path in paths if path.name.removesuffix(FROZEN) not in known)
    return sorted(chain(arrivals, unread(session, archived)), key=lambda arrival: arrival.exported)


def _from_archive(path: Path) -> Arrival:
    """The table that an erasure has kept of a file comes as text."""
    name = f"archive/{path.name}"
    data = read_bytes(path)
    if name.endswith(FROZEN):
        data = to_csv(thawed(data, name).as_text())
        name += ".csv"
    return Arrival(name, data, datetime.fromtimestamp(path.stat().st_mtime, UTC))


def _draw(stage: Trial, mark: WaveMark) -> Trial | None:
    trial = Trial(stage, stage.now)
    with suppress(InputError):
        close_waves(trial)
        decision = what_is_due(trial.study, trial.now)
        if decision.action == "issue":
            draft = draw_members(trial, reuse=decision.overdue)
            assign_arms(trial, draft, update_posteriors(trial, draft))
            if draw_hash(trial.study, trial.study.all_waves[-1]) == mark.draw:
                return trial
    return None
