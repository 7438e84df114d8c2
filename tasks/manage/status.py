"""Where a study stands, what it waits for and what happens next."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

import numpy as np

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Ints
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.reports.results.status import ArmStatus, Status
from fieldwave.storage.connectors import inbox
from fieldwave.storage.files import read_bytes
from fieldwave.storage.ledger import database
from fieldwave.storage.people import file_names
from fieldwave.study.draws import Draws, headcount
from fieldwave.study.history import running_statistics
from fieldwave.study.holds import ledger_holds, list_holds
from fieldwave.study.secondary import absent_columns
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.waves.due import pool_of, what_is_due
from fieldwave.tasks.waves.timekeeping import clock_behind, lapse, wait_for_clock


@validated
def status(folder: str | Path, *, blind: bool = False, now: datetime | None = None) -> Status:
    """Say where a study stands and what happens next. Nothing is changed.

    Args:
        folder: The study's folder.
        blind: Merge the arms, whose sizes alone would show which is ahead.
        now: Stands in for the clock.

    Returns:
        A Status, with the next step in `next` and each arm's counts in `arms`.

    Example:
        >>> import fieldwave
        >>> _ = fieldwave.init("study")
        >>> print(fieldwave.status("study").next)
        Wave 1 is due. `fieldwave run` issues it.
    """
    session = Session(folder, now)
    study = session.study
    decision = what_is_due(study, session.now)
    next_step = decision.message
    if decision.action == "issue":
        next_step = Phrase(decision.message, " ", Command("run"), " issues it.")
    holds = _holds(session)
    if holds:
        next_step = Phrase("Held: ", holds[0].sentence)
    elif stalled := wait_for_clock(session):
        next_step = stalled
    notes = [*(hold.sentence for hold in holds[1:]), *_notes(session)]
    arms = _arms(study)
    return Status(
        name=study.design.name,
        waves_issued=len(study.waves),
        waves_planned=study.design.waves.count,
        finished=decision.action == "finish" and not holds,
        next=next_step,
        available=len(pool_of(study)) if session.started else None,
        arms=[_merged(arms)] if blind else arms,
        notes=[note for note in notes if note != next_step],
    )


def _holds(session: Session) -> list[InputError]:
    """What a run would refuse. Of the signs that the ledger is out of date, the first is enough.

    What held the roster or the opt-outs is as the last run found it.
    """
    folder = session.folder
    try:
        if session.started:
            session.verify()
            session.require_own_key()
        last = [InputError(read_bytes(folder.hold).decode())] if folder.hold.exists() else []
        return [*islice(ledger_holds(folder, session.study), 1), *list_holds(folder, session.study), *last]
    except InputError as error:
        return [error]


def _arms(study: Study) -> list[ArmStatus]:
    design = study.design
    rows = study.rows_of(study.waves)

    def by_arm(assignments: Ints) -> Ints:
        return np.bincount(study.assignments["arm"][assignments], minlength=len(design.arms))

    assigned = by_arm(rows)
    observed = by_arm(rows[~np.isnan(study.outcomes.value[rows])])
    pending = by_arm(rows[study.outcomes.pending[rows]])
    settled = _settled_outcomes(study)
    prob_best = _prob_best(study)
    last_weights = study.waves[-1].drawn.arms if study.waves else {}
    return [
        ArmStatus(
            arm=name,
            assigned=int(assigned[arm]),
            observed=int(observed[arm]),
            pending=int(pending[arm]),
            missing=int(assigned[arm] - observed[arm] - pending[arm]),
            mean=float(settled.mean[arm]) if settled.n[arm] else None,
            prob_best=prob_best.get(name),
            last_propensity=last_weights[name] / TOTAL if name in last_weights else None,
        )
        for arm, name in enumerate(design.arms)
    ]


def _settled_outcomes(study: Study) -> Cells:
    """By arm. Where silence will count as 0, an open wave has only its responders so far, and is left out."""
    waves = study.closed_waves if study.design.outcome.silence == "zero" else study.waves
    draws = Draws(study, waves)
    return Cells.tabulate(draws.column("arm"), (len(study.design.arms),), Cells.of(draws.means(study.outcomes.value)))


def _prob_best(study: Study) -> dict[str, float]:
    if not study.closed_waves or study.engine.contextual:
        return {}
    chances = study.engine.prob_best(running_statistics(study, study))
    return dict(zip(study.design.active, chances.tolist(), strict=True))


def _merged(arms: list[ArmStatus]) -> ArmStatus:
    return ArmStatus(
        arm="all",
        assigned=sum(arm["assigned"] for arm in arms),
        observed=sum(arm["observed"] for arm in arms),
        pending=sum(arm["pending"] for arm in arms),
        missing=sum(arm["missing"] for arm in arms),
    )


def _notes(session: Session) -> Iterator[str]:
    study = session.study
    yield from filter(None, [clock_behind(session), lapse(session)])
    if session.started and (roster := study.design.roster).clustered:
        available = headcount(study, pool_of(study))
        yield f"Available: {available}. The counts are of units, and the means are per {roster.noun}."
    yield from study.roster_warnings
    for wave in study.open_waves:
        if wave.lists and wave.lists.withheld:
            yield f"Taken off wave {wave.number}'s lists: {counted(len(wave.lists.withheld), 'unit')}."
    yield from absent_columns(study)
    try:
        session.require_unedited()
    except InputError as error:
        yield error.sentence
    read = {entry.body.name: entry for entry in study.files}
    refused = {refusal.file: refusal for refusal in database.refusals(session.folder.database)}
    for real_name, modified in inbox.listing(session.folder.inbox):
        name = file_names.known_as(session.folder, real_name, [*read, *refused])
        if name != real_name:
            yield f"{real_name} is recorded as {name}."
        if name in read and modified <= study.clock.latest(read[name]):
            continue
        if name in refused and modified <= refused[name].at:
            yield f"Refused: {refused[name].reason}"
        else:
            yield f"{real_name} waits for the next run."
    if unsent := [wave.number for wave in study.waves if not wave.published]:
        yield f"Wave {unsent[0]} is drawn but not yet exported. The next run finishes that."
    if strays := sum(entry.body.strays for entry in read.values()):
        yield f"Set aside so far: {counted(strays, 'stray row')}."
