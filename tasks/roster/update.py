"""Bring the roster file and the opt-outs into the ledger."""

import json
from collections.abc import Iterable

import numpy as np

from fieldwave.design.errors import InputError, MissingColumns
from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.methods.covariates import Codes, features
from fieldwave.methods.engine import Engine
from fieldwave.methods.policies.model import require_fittable
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.people import identities
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.study.session import Session
from fieldwave.study.state import OPTED_OUT, Study
from fieldwave.tasks.roster.diff import RosterDiff
from fieldwave.tasks.roster.opt_outs import opted_out


def update_roster(session: Session, *, save: bool = True) -> list[str]:
    """The file is the current list: new ids are added, and people who have left it are no longer drawn."""
    design, root = session.design, session.folder.root
    path = root / design.roster.file
    opt_out_path = root / design.roster.opt_out_file
    data = read_bytes(path)
    opt_outs = read_bytes(opt_out_path) if design.roster.opt_outs or opt_out_path.exists() else b""
    fingerprint = sha256(json.dumps([sha256(data), sha256(opt_outs), design.recorded()]).encode())
    earlier = session.ledger.of_kind("roster")
    if earlier and earlier[-1].body.get("fingerprint") == fingerprint and session.folder.people.exists():
        return []
    table = _read_roster(design, data, str(path))
    del data
    out, unmatched = np.zeros(len(table), bool), np.empty(0, int)
    if opt_outs.strip():
        out, unmatched = opted_out(table, design.roster.id, opt_outs, str(opt_out_path))
    update = RosterDiff(session, table, out)
    body = {"fingerprint": fingerprint, "strata": update.new_strata, "added": update.added}
    body |= {"unmatched": len(unmatched), "unmatched_lines": unmatched[:5].tolist()}
    if not session.study.all_waves:
        body["codebook"] = [each.recorded() for each in fit_codebook(table, design.roster.covariates)]
    session.append("roster", body, roster=update.changes())
    # A bad cell is refused now, while its line is known.
    _require_usable(session.study, encode(table, session.study.roster_covariates))
    if not session.study.all_waves:
        _require_enough(session, table.name)
    if save:
        identities.write_people(session.folder, update.people())
        if session.started:
            session.commit()
    barred = int((update.rows["standing"][update.unit] >= OPTED_OUT).sum())
    note = f"Roster: {update.added:,} added, {len(session.study.pool):,} available"
    if barred:
        note += f", {barred:,} opted out or erased"
    return [f"{note}."]


def _read_roster(design: Design, data: bytes, name: str) -> Table:
    roster = design.roster
    named: dict[str, Iterable[str | None]] = {
        "export.match": [design.mapping.match],
        "lists.columns": design.lists.columns.values(),
        "roster.cluster": [roster.cluster],
        "roster.unavailable": [roster.unavailable],
        "roster.eligible": roster.eligible,
        "roster.covariates": roster.covariates,
        "roster.strata": roster.strata,
    }
    needed = [column for columns in named.values() for column in columns if column and column != ROSTER_ID]
    try:
        return read_table(data, name, [roster.id, *needed])
    except MissingColumns as error:
        if not (settings := [key for key, columns in named.items() if set(columns) & set(error.columns)]):
            raise
        remedy = f"If it has another name, set {' and '.join(settings)} in experiment.yaml."
        raise InputError(f"{error} {remedy}", seen=error.seen) from None


def _require_usable(study: Study, codes: Codes) -> None:
    """Covariates cannot change once a wave is out, so what would stop wave 2 must stop wave 1."""
    engine = Engine(study.design)
    if hasattr(engine.rule, "check_codebook"):
        engine.rule.check_codebook(study.codebook, engine.parameters)
    if (engine.contextual and engine.kind != "rollout") or study.design.analysis.targeting:
        columns = features(study.roster_covariates, codes[:1], fitted_on=codes).shape[1]
        own_past = 2 * (len(study.codebook) - len(study.roster_covariates))
        require_fittable(len(study.design.arms), 1 + columns + own_past)


def _require_enough(session: Session, name: str) -> None:
    study, roster = session.study, session.design.roster
    sizes = study.design.waves.sizes
    have = len(study.leaders(study.pool)[0])
    need = sum(sizes[:-1]) + 1
    if roster.repeat:
        need = max(sum(sizes[: roster.repeat.rest + 1]), -(-need // roster.repeat.max_contacts))
    if have < (sizes[0] if roster.top_ups else need):
        raise InputError(
            f"{name} has too few units: {have:,} eligible {'clusters' if roster.cluster else 'units'} for "
            f"{len(sizes)} waves that take {sum(sizes):,} (only the last may be short). Add rows, plan smaller or "
            "fewer waves, or set roster.top_ups: yes if more will come."
        )
