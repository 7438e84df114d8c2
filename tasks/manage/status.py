"""Where a study stands, what it waits for and what happens next."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.reports.results.status import Status
from fieldwave.storage.connectors import inbox
from fieldwave.storage.ledger import database
from fieldwave.study.decide import decide
from fieldwave.study.session import Session
from fieldwave.study.state import Study


def status(folder: str | Path, *, blind: bool = False, now: datetime | None = None) -> Status:
    """Read the ledger and change nothing. `blind` merges the arms, whose sizes alone would show which is ahead."""
    session = Session(folder, now)
    study = session.study
    decision = decide(session.study, session.now)
    arms = _arms(study)
    if blind:
        arms = [
            {"arm": "all"}
            | {key: sum(arm[key] for arm in arms) for key in ("assigned", "observed", "pending", "missing")}
        ]
    return Status(
        name=study.design.name,
        waves_issued=len(study.waves),
        waves_planned=study.design.waves.count,
        finished=decision.action == "finish",
        next=f"{decision.message} `fieldwave run` issues it." if decision.action == "issue" else decision.message,
        available=len(study.pool) if session.started else None,
        arms=arms,
        notes=_notes(session),
    )


def _arms(study: Study) -> list[dict[str, Any]]:
    design, rows = study.design, study.rows_of(study.waves)
    arm = study.assignments["arm"][rows].astype(np.int64)
    outcome = study.outcomes.value[rows]
    pending = study.outcomes.pending[rows]
    # Where silence will count as 0, an open wave has only its responders so far.
    settled = study.rows_of(study.closed_waves if design.outcome.silence == "zero" else study.waves)
    known = Cells.of(study.outcomes.value[settled])
    means = Cells.tabulate(study.assignments["arm"][settled].astype(np.int64), (len(design.arms),), known)
    assigned, observed, waiting = (
        np.bincount(each, minlength=len(design.arms)) for each in (arm, arm[~np.isnan(outcome)], arm[pending])
    )
    engine, best = Engine(design), dict[str, float]()
    if study.closed_waves and not engine.contextual:
        prob_best = engine.prob_best(study.running_statistics(engine))
        best = dict(zip(design.active, prob_best.tolist(), strict=True))
    last = study.waves[-1].entry.body["arms"] if study.waves else {}
    return [
        {
            "arm": name,
            "assigned": int(assigned[k]),
            "observed": int(observed[k]),
            "pending": int(waiting[k]),
            "missing": int(assigned[k] - observed[k] - waiting[k]),
            "mean": float(means.mean[k]) if means.n[k] else None,
            "prob_best": best.get(name),
            "last_propensity": last[name] / TOTAL if name in last else None,
        }
        for k, name in enumerate(design.arms)
    ]


def _notes(session: Session) -> list[str]:
    study = session.study
    folder = session.folder
    notes = session.study.roster_warnings
    try:
        session.require_unedited()
    except InputError as error:
        notes.append(str(error))
    read = {entry.body["name"]: entry for entry in study.ledger.of_kind("file")}
    refused = {name: (at, reason) for at, name, reason in database.refusals(folder.database)}
    for name, modified in inbox.listing(folder.inbox):
        if name in read and modified <= read[name].time:
            continue
        at, reason = refused.get(name, ("", ""))
        notes.append(
            f"Refused: {reason}" if at and modified <= datetime.fromisoformat(at) else f"{name} waits for the next run."
        )
    if unsent := [wave.number for wave in study.waves if not wave.published]:
        notes.append(f"Wave {unsent[0]} is drawn but not yet exported. The next run finishes that.")
    if strays := sum(entry.body["strays"] for entry in read.values()):
        notes.append(f"Set aside so far: {counted(strays, 'stray row')}.")
    return notes
