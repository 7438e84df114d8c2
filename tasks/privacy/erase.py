"""Remove a person's identifying data from every file in the folder. Their outcomes stay, under a tag."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.storage.ledger.chain import TABLES
from fieldwave.storage.people import contacts, identities
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import ERASED
from fieldwave.tasks.privacy.scrub import Scrubber, identifying
from fieldwave.tasks.roster.update import update_roster
from fieldwave.tasks.waves.lists import write_lists


def erase(folder: str | Path, person: str) -> str:
    """Erase the person with this id, email address or phone number, and never invite them again."""
    with Session.for_writing(folder) as session:
        if not session.started:
            raise InputError(f"{folder} has not started. Remove the person from the roster, and delete private/.")
        write_lists(session)
        update_roster(session)
        people = identities.read_people(session.folder)
        unit = _find(session, people, person)
        if session.study.units["standing"][unit] != ERASED:
            _record(session, people, unit)
        changed, deleted, left = _scrub_files(session)
        names = ", ".join(changed[:20]) or "none"
        done = f"Erased from the roster's copy and from {counted(len(changed), 'file')}: {names}."
        if deleted:
            done += f" {_deletions(deleted)}"
        if left:
            raise InputError(f"{done} These could not be rewritten, so edit or delete them: {', '.join(left)}")
        return f"{done}\nPDFs and pictures cannot be searched, and copies outside this folder, such as backups, remain."


def _record(session: Session, people: Table, unit: int) -> None:
    """The ledger keeps tags of their contacts, and of their id as a spreadsheet would spell it, to know them again."""
    design, secret = session.design, session.secret
    spelt = identities.loosened(people.text(design.match_column)).drop_duplicates(keep=False)
    body = {
        "unit": unit,
        "contacts": contacts.tags(secret, contacts.keys(identifying(session, people, np.array([unit])))),
        "aliases": contacts.tags(secret, spelt[spelt.index == unit]),
    }
    row = {name: session.study.units[name][[unit]] for name in TABLES["roster"]}
    session.append("erase", body, roster=row | {"standing": np.array([ERASED])})


def _find(session: Session, people: Table, person: str) -> int:
    text = pd.Series([person.strip()], dtype="str")
    found = session.study.units["tag"] == identities.tags(session.secret, identities.normalised(text))[0]
    wanted = contacts.tags(session.secret, contacts.keys(text))
    for search in (contacts.own, contacts.anywhere):
        found = found if found.any() else contacts.holding(session.secret, search(people), wanted, len(people))
    if found.sum() != 1:
        known = set(wanted) & set(session.study.erased_contacts)
        cause = "That person is already erased" if known else f"{found.sum()} people on the roster match"
        raise InputError(f"{cause}. Give one person's id, email address or phone number.")
    return int(found.argmax())


def _deletions(names: list[str]) -> str:
    return f"Deleted, as they named an erased person and their cleaned copies are archived: {', '.join(names[:20])}."


def scrub_new_files(session: Session) -> list[str]:
    """Later exports go on naming erased people. This also finishes an erasure that was cut short."""
    _, deleted, left = _scrub_files(session)
    notes = [_deletions(deleted)] if deleted else []
    if left:  # a file's name may be the person's, and notes reach Prefect's database
        notes.append(
            f"An erased person is named in {counted(len(left), 'file')} that must be edited or deleted by hand."
        )
    return notes


def _scrub_files(session: Session) -> tuple[list[str], list[str], list[str]]:
    """Scrub every file not yet known to be clean. Returns those that were rewritten, deleted, and left as they were.

    The new hashes are committed before any file is touched, and the file of people goes last, so a crash is resumed.
    """
    folder, study = session.folder, session.study
    scrubber = Scrubber(session)
    memory = folder.private / "scrubbed.json"
    state = json.loads(read_bytes(memory)) if memory.exists() else {}
    clean = set(state.get("clean", [])) if state.get("erased") == len(scrubber.units) else set()
    ingested = {(entry.body["name"], entry.body["sha256"]) for entry in study.ledger.of_kind("file")}
    changes: dict[Path, bytes | None] = {}
    hashes, left = {}, []
    for path in _files(session):
        name, data = _name(path, folder.root), read_bytes(path)
        if (digest := sha256(data)) in clean:
            continue
        try:
            new = scrubber.scrubbed(path, data, disposable=(name, digest) in ingested)
        except InputError:
            left.append(name)
            continue
        clean.add(sha256(new))
        if new != data:
            hashes[digest] = sha256(new)
            changes[path] = None if (name, digest) in ingested else new
    if changes:
        session.append("scrub", {"files": hashes})
    session.commit()
    for path, content in changes.items():
        if content is None:  # the archive has it
            path.unlink()
        else:
            write_bytes(path, content, path.stat().st_mode & 0o777, modified=path.stat().st_mtime)
    if not scrubber.people.text_at(0)[scrubber.units].str.startswith(identities.PLACEHOLDER).all():
        people = scrubber.people.as_text()
        people.loc[scrubber.units] = ""
        people.iloc[scrubber.units, 0] = [identities.placeholder(tag) for tag in study.units["tag"][scrubber.units]]
        identities.write_people(folder, people.apply(scrubber.mentions.redacted_cells))
    write_bytes(memory, json.dumps({"erased": len(scrubber.units), "clean": sorted(clean)}).encode())
    rewritten = [_name(path, folder.root) for path, content in changes.items() if content is not None]
    return rewritten, [_name(path, folder.root) for path, content in changes.items() if content is None], left


def _name(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _files(session: Session) -> Iterator[Path]:
    folder = session.folder
    ours = {folder.database, folder.secret_file, folder.design_file, folder.people, folder.root / ".lock"}
    for path in sorted({*folder.root.rglob("*"), folder.root / session.design.roster.file} - ours):
        anonymous = path.is_relative_to(folder.reports) or path.parent == folder.private or path.name == outbox.MANIFEST
        if (
            path.is_file()
            and not anonymous
            and ".git" not in path.parts
            and not path.name.startswith(folder.database.name)
        ):
            yield path
