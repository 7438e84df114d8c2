"""Bring the roster file into the ledger, in memory."""

import json
from collections.abc import Iterable

from fieldwave.design.errors import Held, MissingColumns
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.storage.ledger.entries import RosterRead, SetAside
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import to_csv, to_parquet
from fieldwave.study.people import people_are_current
from fieldwave.study.recordable import recordable_codebook, require_impersonal
from fieldwave.study.session import Session
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.roster import doubts
from fieldwave.tasks.roster.diff import RosterDiff
from fieldwave.tasks.roster.people import people_after, set_aside_rows
from fieldwave.tasks.roster.rows import RosterRows


def read_roster(session: Session, *, save: bool, confirmed: list[Held] | None) -> bool:
    """The file is the current list: new ids are added, and people who have left it are no longer drawn.

    Returns whether it had to be read. With `save`, its private copy is written too. If `confirmed` is a list, a
    doubt about the file is added to it in place of being raised.
    """
    study = session.study
    design = study.design
    path = session.folder.root / design.roster.file
    data = read_bytes(path)
    digest = sha256(data)
    # The design counts as it was stored, so that a new release does not read an unchanged roster again.
    fingerprint = sha256(json.dumps([digest, study.design_entry.stored["design"]]).encode())
    if study.roster and study.roster.fingerprint == fingerprint and people_are_current(session):
        return False

    table = _table(design, data, str(path))
    del data  # a large roster's bytes need not stay in memory
    file = RosterRows(session, table.as_format_1() if study.began_in_format_1 else table)
    require_impersonal(session, file.table)
    doubts.require_sound_rows(file, first=study.roster is None)
    diff = RosterDiff(session, file)
    if study.roster is None:
        doubts.require_sharing_explained(diff)
    if doubt := doubts.damage(diff, digest):
        if confirmed is None:
            raise doubt
        confirmed.append(doubt)

    codebook = study.roster_covariates if study.all_waves else fit_codebook(file.table, design.roster.covariates)
    people = to_parquet(people_after(diff, codebook))
    body = RosterRead(
        fingerprint=fingerprint,
        sha256=digest,
        people=sha256(people),
        strata=diff.new_strata,
        added=diff.added,
        contact_columns=file.contact_columns,
        needs_contact=file.needs_contact,
        set_aside=[
            SetAside(cause=each.cause, count=len(each.lines), lines=each.lines[: doubts.SHOWN_LINES].tolist())
            for each in diff.problems
        ],
        codebook=recordable_codebook(session, codebook),
    )
    if study.all_waves:
        _check_covariates(session, file)
    session.append(body, roster=diff.changed_rows(), contacts=diff.changed_contacts())
    if not study.all_waves:
        _check_covariates(session, file)
    if save:
        write_bytes(session.folder.people, people, mode=0o600)
        set_aside = session.folder.private / "set-aside.csv"
        set_aside.unlink(missing_ok=True)
        if diff.problems:
            write_bytes(set_aside, to_csv(set_aside_rows(diff)))
    return True


def _check_covariates(session: Session, file: RosterRows) -> None:
    study = session.study
    unsound = file.having("cell")
    table = file.table.keep(~unsound) if unsound.any() else file.table
    kind_of(study.design).check_covariates(study, encode(table, study.roster_covariates))


def _table(design: Design, data: bytes, name: str) -> Table:
    roster = design.roster
    columns_by_key: dict[str, Iterable[str | None]] = {
        "export.match": [design.export.match],
        "lists.columns": design.lists.columns.values(),
        "roster.contacts": roster.contacts or [],
        "roster.cluster": [roster.cluster],
        "roster.unavailable": [roster.unavailable],
        "roster.eligible": roster.eligible,
        "roster.covariates": roster.covariates,
        "roster.strata": roster.strata,
    }
    needed = [column for columns in columns_by_key.values() for column in columns if column and column != ROSTER_ID]
    try:
        return read_table(data, name, [roster.id, *needed])
    except MissingColumns as error:
        keys = [key for key, columns in columns_by_key.items() if set(columns) & set(error.columns)]
        if not keys:
            raise
        raise error.in_context(after=f" If it has another name, set {' and '.join(keys)} in experiment.yaml.") from None
