"""Bring the roster file and the opt-outs into the ledger."""

import json
from collections.abc import Iterable

import numpy as np

from fieldwave.design.errors import InputError, MissingColumns
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.entries import RosterRead
from fieldwave.storage.people import identities
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Study
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.roster.diff import RosterDiff
from fieldwave.tasks.roster.opt_outs import opted_out
from fieldwave.tasks.roster.people import people_after

UNMATCHED_LINES = 5


def update_roster(session: Session, *, save: bool = True) -> list[str]:
    """The file is the current list: new ids are added, and people who have left it are no longer drawn."""
    design = session.design
    path = session.folder.root / design.roster.file
    opt_out_path = session.folder.root / design.roster.opt_out_file
    data = read_bytes(path)
    opt_outs = read_bytes(opt_out_path) if design.roster.opt_outs or opt_out_path.exists() else b""
    fingerprint = _fingerprint(session.study, data, opt_outs)
    earlier = session.ledger.of(RosterRead)
    if earlier and earlier[-1].body.fingerprint == fingerprint and session.folder.people.exists():
        return []

    table = _read_roster(design, data, str(path))
    del data  # a large roster's bytes need not stay in memory
    out = np.zeros(len(table), bool)
    unmatched = np.empty(0, int)
    if opt_outs.strip():
        out, unmatched = opted_out(table, design.roster.id, opt_outs, str(opt_out_path))
    diff = RosterDiff(session, table, out)
    before_wave_one = not session.study.all_waves
    body = RosterRead(
        fingerprint=fingerprint,
        strata=diff.new_strata,
        added=diff.added,
        unmatched=len(unmatched),
        unmatched_lines=unmatched[:UNMATCHED_LINES].tolist(),
        codebook=fit_codebook(table, design.roster.covariates) if before_wave_one else None,
    )
    session.append(body, roster=diff.changed_rows())

    study = session.study
    kind = kind_of(design)
    kind.check_covariates(study, encode(table, study.roster_covariates))  # a bad cell's line is known only now
    pool = kind.pool(study)
    if before_wave_one:
        _require_enough(design, len(study.leaders(pool)[0]), table.name)
    if save:
        identities.write_people(session.folder, people_after(diff))
        if session.started:
            session.commit()
    note = f"Roster: {diff.added:,} added, {len(pool):,} available"
    if barred := int((diff.rows["standing"][diff.unit] >= Standing.OPTED_OUT).sum()):
        note += f", {barred:,} opted out or erased"
    return [f"{note}."]


def _fingerprint(study: Study, roster: bytes, opt_outs: bytes) -> str:
    """The design counts as it was stored, so that a new release does not read an unchanged roster again."""
    return sha256(json.dumps([sha256(roster), sha256(opt_outs), study.design_entry.stored["design"]]).encode())


def _read_roster(design: Design, data: bytes, name: str) -> Table:
    roster = design.roster
    columns_by_key: dict[str, Iterable[str | None]] = {
        "export.match": [design.export.match],
        "lists.columns": design.lists.columns.values(),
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


def _require_enough(design: Design, eligible: int, name: str) -> None:
    """`eligible` counts what is randomized: units or clusters."""
    roster = design.roster
    sizes = design.waves.sizes
    needed = sum(sizes[:-1]) + 1
    if roster.top_ups:
        needed = sizes[0]
    elif roster.repeat:
        before_any_return = sum(sizes[: roster.repeat.rest + 1])
        needed = max(before_any_return, -(-needed // roster.repeat.max_contacts))
    if eligible < needed:
        noun = "clusters" if roster.cluster else "units"
        raise InputError(
            f"{name} has too few units: {eligible:,} eligible {noun} for {len(sizes)} waves that take {sum(sizes):,} "
            "(only the last may be short).",
            "Add rows, plan smaller or fewer waves, or set roster.top_ups: yes if more will come.",
        )
