"""Take people off the lists that are already in the outbox, which may not have been sent yet."""

from pathlib import Path

import numpy as np

from fieldwave.design.messages import counted
from fieldwave.methods.arrays import Ints
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.storage.ledger.entries import READER, ListsWritten
from fieldwave.storage.tables.writers import to_csv
from fieldwave.study.people import read_people
from fieldwave.study.session import Session
from fieldwave.study.state import INELIGIBLE, Standing, Study, Wave
from fieldwave.tasks.waves.list_files import list_files, manifest


def revise_lists(session: Session) -> list[str]:
    """Returns a note for each open wave that has lost someone. A file that has been collected is not written again."""
    notes = []
    for wave in session.study.open_waves:
        if wave.published and wave.lists:
            notes += _revise(session, wave, wave.lists)
    return notes


def _revise(session: Session, wave: Wave, lists: ListsWritten) -> list[str]:
    """The entry is committed before any file is touched, so after a crash the files are found to be out of date."""
    study = session.study
    leaving = np.setdiff1d(_no_longer_cleared(study, wave), lists.withheld)
    if not len(leaving) and not (lists.withheld and _outdated(session, wave)):
        return []
    unit = study.assignments["unit"][wave.rows]
    erased = unit[study.units["standing"][unit] == Standing.ERASED]
    withheld = np.union1d(lists.withheld, np.union1d(leaving, erased)).astype(np.int64)
    has_gone_out = any(wave.number in file.body.waves for file in study.files)
    unlisted = np.union1d(lists.unlisted, [] if has_gone_out else leaving).astype(np.int64)

    layout = study.before(_staged_at(wave)).design
    files = list_files(session, wave, layout, withheld, unlisted)
    kept = {}
    if has_gone_out:  # the other files are the team's record of who was sent what
        files = {name: data for name, data in files.items() if name.startswith("send/")}
        kept = {name: digest for name, digest in lists.files.items() if not name.startswith("send/")}
    digests = kept | {name: sha256(data) for name, data in files.items()}
    body = ListsWritten(
        wave=wave.number,
        state="revised",
        files=digests,
        withheld=withheld.tolist(),
        unlisted=unlisted.tolist(),
        reader=READER,
    )
    names = session.folder.private / f"taken-off-wave-{wave.number:03d}.csv"
    named = np.setdiff1d(withheld, erased)
    if layout.matches_by_address:  # a relative's call to the same phone stays on the list
        address = study.units["address"]
        named = named[~np.isin(address[named], address[np.setdiff1d(unit, withheld)])]
    write_bytes(names, to_csv(read_people(session, named).as_text()), mode=0o600)
    if body != lists:
        session.append(body)
        session.commit()
    wave = session.study.all_waves[wave.number - 1]
    place = outbox.published(session.folder, wave.number)
    if (place / outbox.MANIFEST).exists():
        _replace(place / outbox.MANIFEST, manifest(session.study, wave, digests))
    for name in _outdated(session, wave):
        if name in files:
            _replace(place / name, files[name])
        elif name not in kept:
            (place / name).unlink()
    return [_note(session, wave, len(named), names)] if len(named) else []


def _staged_at(wave: Wave) -> int:
    return max(entry.seq for entry in wave.writings if entry.body.state == "staged")


def _no_longer_cleared(study: Study, wave: Wave) -> Ints:
    """Erasure rewrites the lists itself. If most of a wave has become ineligible, the team has marked them as sent."""
    unit = study.assignments["unit"][wave.rows]
    standing = study.units["standing"][unit]
    leaving = standing == Standing.OPTED_OUT
    ineligible = np.isin(standing, [*INELIGIBLE, Standing.SET_ASIDE])
    if ineligible.mean() <= 0.5:
        leaving |= ineligible
    return np.asarray(unit[leaving])


def _outdated(session: Session, wave: Wave) -> list[str]:
    """The wave's files that are as an earlier writing left them, and not as the latest says."""
    study = session.study
    latest = wave.lists.files if wave.lists else {}
    outdated = []
    for name, digest in _present(session, wave).items():
        is_latest = name in latest and digest in study.versions(latest[name])
        if not is_latest and digest in study.list_versions(wave, name):
            outdated.append(name)
    return outdated


def _present(session: Session, wave: Wave) -> dict[str, str]:
    """The hashes of those of the wave's files that are still in the outbox."""
    place = outbox.published(session.folder, wave.number)
    names = {name for writing in wave.writings for name in writing.body.files}
    return {name: sha256(read_bytes(place / name)) for name in sorted(names) if (place / name).is_file()}


def _replace(path: Path, data: bytes) -> None:
    """With its old time, so that whoever collects new files does not take it for a second list."""
    write_bytes(path, data, modified=path.stat().st_mtime)


def _note(session: Session, wave: Wave, count: int, names: Path) -> str:
    present = _present(session, wave)
    edited = [name for name, digest in present.items() if digest not in session.study.list_versions(wave, name)]
    note = f"Wave {wave.number} has {counted(count, 'unit')} that must no longer be contacted, listed in {names}."
    if len(edited) < len(present):
        note += " They are off its lists in the outbox."
    if edited:
        note += f" Take them off {', '.join(edited)} by hand, as someone has edited that."
    return f"{note} Take them off any copy that has been collected or uploaded, and send no list twice."
