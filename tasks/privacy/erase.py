"""Remove a person's identifying data from every file in the folder. Their outcomes stay, under a tag."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.reports.results.changes import Erasure, deletions, erased_from
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.chain import TABLES
from fieldwave.storage.ledger.entries import Erased, Scrubbed
from fieldwave.storage.people import contacts, identities, searched
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.privacy.identifying import identifying
from fieldwave.tasks.privacy.scrub import Scrubber
from fieldwave.tasks.roster.update import update_roster
from fieldwave.tasks.waves.lists import write_lists


class Sweep(NamedTuple):
    """What became of the files that named an erased person."""

    rewritten: list[str]
    deleted: list[str]
    left: list[str]  # as they were, since they cannot be rewritten


@validated
def erase(folder: str | Path, person: str) -> Erasure:
    """Remove one person's identifying data from the whole folder, and never invite them again.

    This rewrites the roster too, and cannot be undone. Their arm and outcome stay, under a keyed tag.

    Args:
        folder: The study's folder.
        person: Their id, email address or phone number.

    Returns:
        A sentence, whose `rewritten` and `deleted` list the files.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": [f"member-{n}" for n in range(6000)]}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> fieldwave.erase("study", "member-42").rewritten
        ['roster.csv']
    """
    with Session.for_writing(folder) as session:
        if not session.started:
            raise InputError(f"{folder} has not started.", "Remove the person from the roster, and delete private/.")
        write_lists(session)
        update_roster(session)
        people = identities.read_people(session.folder)
        unit = _find(session, people, person)
        if session.study.units["standing"][unit] != Standing.ERASED:
            _record(session, people, unit)
        rewritten, deleted, left = _sweep(session)
        if left:
            remedy = f"These could not be rewritten, so edit or delete them: {', '.join(left)}"
            raise InputError(erased_from(rewritten, deleted), remedy)
        return Erasure.of(rewritten, deleted)


def scrub_new_files(session: Session) -> list[str]:
    """Later exports go on naming erased people. This also finishes an erasure that was cut short."""
    sweep = _sweep(session)
    notes = [deletions(sweep.deleted)] if sweep.deleted else []
    if sweep.left:  # a file's name may be the person's, and notes reach Prefect's database
        files = counted(len(sweep.left), "file")
        notes.append(f"An erased person is named in {files} that must be edited or deleted by hand.")
    return notes


def _find(session: Session, people: Table, person: str) -> int:
    """By id, or else by a contact of their own, or else by one in any column."""
    secret = session.secret
    text = pd.Series([person.strip()], dtype="str")
    found = session.study.units["tag"] == identities.tags(secret, identities.normalised(text))[0]
    wanted = contacts.spelt_tags(secret, contacts.in_cells(text)["key"])
    for search in (contacts.own, contacts.anywhere):
        if not found.any():
            found = contacts.holding(secret, search(people), wanted, len(people))
    if found.sum() != 1:
        already = set(wanted) & set(session.study.erased_contacts)
        cause = "That person is already erased." if already else f"{found.sum()} people on the roster match."
        raise InputError(cause, "Give one person's id, email address or phone number.")
    return int(found.argmax())


def _record(session: Session, people: Table, unit: int) -> None:
    secret = session.secret
    loose_ids = identities.loosened(people.text(session.design.match_column)).drop_duplicates(keep=False)
    body = Erased(
        unit=unit,
        contacts=contacts.spelt_tags(secret, contacts.in_cells(identifying(session, people, np.array([unit])))["key"]),
        aliases=contacts.spelt_tags(secret, loose_ids[loose_ids.index == unit]),
    )
    row = {name: session.study.units[name][[unit]] for name in TABLES["roster"]}
    session.append(body, roster=row | {"standing": np.array([Standing.ERASED])})


def _sweep(session: Session) -> Sweep:
    """Scrub every file not yet known to be clean.

    The new hashes are committed before any file is touched, and the file of people goes last, so a crash is resumed.
    """
    folder = session.folder
    scrubber = Scrubber(session)
    clean = searched.known_clean(folder, len(scrubber.units))
    archived = {(file.body.name, file.body.sha256) for file in session.study.files}
    sweep = Sweep([], [], [])
    to_rewrite: dict[Path, bytes] = {}
    to_delete: list[Path] = []
    hashes = {}
    for path in searched.files_to_search(folder, scrubber.roster):
        name = searched.name_within(folder, path)
        data = read_bytes(path)
        digest = sha256(data)
        if digest in clean:
            continue
        disposable = (name, digest) in archived
        try:
            scrubbed = scrubber.scrubbed(path, data, disposable=disposable)
        except InputError:
            sweep.left.append(name)
            continue
        clean.add(sha256(scrubbed))
        if scrubbed == data:
            continue
        hashes[digest] = sha256(scrubbed)
        if disposable:
            to_delete.append(path)
            sweep.deleted.append(name)
        else:
            to_rewrite[path] = scrubbed
            sweep.rewritten.append(name)

    if hashes:
        session.append(Scrubbed(files=hashes))
    session.commit()
    for path in to_delete:
        path.unlink()
    for path, data in to_rewrite.items():
        searched.overwrite(path, data)
    if (people := scrubber.scrubbed_people()) is not None:
        identities.write_people(folder, people)
    searched.remember_clean(folder, len(scrubber.units), clean)
    return sweep
