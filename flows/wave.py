"""The wave flow: take in outcomes, then issue the wave that is due, wait, or finish."""

from datetime import datetime
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed

from fieldwave.design.errors import InputError
from fieldwave.flows.final import write_report
from fieldwave.flows.hosting.missed import drop_missed_runs
from fieldwave.flows.hosting.steps import StepFailed, reveal, step
from fieldwave.reports.results.run import Run
from fieldwave.storage.ledger.entries import Erased
from fieldwave.study.draws import headcount
from fieldwave.study.holds import require_clear_to_list
from fieldwave.study.recordable import Screen
from fieldwave.study.session import Session
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.notify import notify
from fieldwave.tasks.outcomes.ingest import pull_outcomes, record_outcomes, validate_outcomes
from fieldwave.tasks.privacy.erase import scrub_new_files
from fieldwave.tasks.roster.update import opt_out_sources
from fieldwave.tasks.waves.assign import assign_arms, draw_members, update_posteriors
from fieldwave.tasks.waves.close import close_waves
from fieldwave.tasks.waves.due import what_is_due
from fieldwave.tasks.waves.lists import write_lists
from fieldwave.tasks.waves.review import review_roster
from fieldwave.tasks.waves.revise import revise_lists
from fieldwave.tasks.waves.stopping import consider_stopping
from fieldwave.tasks.waves.timekeeping import check_in, wait_for_clock


@flow(name="fieldwave-wave", persist_result=False)
def wave_flow(folder: str, now: datetime | None = None) -> Any:
    """Bring the experiment in `folder` up to date. However often this runs, a wave is issued once."""
    drop_missed_runs()
    try:
        done = bring_up_to_date(folder, now)
    except (InputError, OSError, StepFailed) as error:
        notify(folder, "failed", str(error), reveal)
        raise
    done.notes.extend(notify(folder, "overdue" if done.overdue else done.action, done.message, reveal))
    summary = "\n".join(["```text", *(line.replace("`", "'") for line in [done.message, *done.notes]), "```"])
    create_markdown_artifact(summary, description=f"fieldwave: {done.action}")
    return Completed(name=done.action.capitalize(), message=done.message, data=done)


def bring_up_to_date(folder: str, now: datetime | None) -> Run:
    """Whatever stops the run, people who have said no come off the lists in the outbox."""
    with Session.for_writing(folder, now) as session:
        noticed = check_in(session)
        try:
            done = _reconcile(session)
        except InputError as error:
            committed = Session(folder, now)
            notes = revise_lists(committed)
            raise Screen(committed).error(error).in_context(after="".join(f"\n{note}" for note in notes)) from None
    done.notes.extend(note for note in noticed if note != done.message)
    return done


def _reconcile(session: Session) -> Run:
    notes = step(review_roster, session)
    require_clear_to_list(session.folder, session.study)
    if stalled := wait_for_clock(session):
        return Run("waiting", stalled, notes + _revise(session), overdue=True)
    if unfinished := step(write_lists, session):
        notes += _revise(session)
        return Run("issued", f"Finished an interrupted export: {unfinished[-1]}", notes, unfinished[-1])
    session.require_unedited()
    if arrivals := step(pull_outcomes, session, reveal):
        notes += step(validate_outcomes, session, arrivals)
        step(record_outcomes, session, arrivals)
    if session.ledger.of(Erased):
        notes += step(scrub_new_files, session)
    closed = step(close_waves, session)
    notes += closed
    notes += _revise(session)
    notes += consider_stopping(session)

    decision = what_is_due(session.study, session.now)
    if decision.action == "finish":
        page = write_report(session)
        return Run("finished", f"{decision.message} Report: {page}", notes, page)
    if decision.action == "wait":
        done = Run("waiting", decision.message, notes, overdue=decision.overdue)
    else:
        draft = step(draw_members, session, reuse=decision.overdue)
        propensities = step(update_posteriors, session, draft)
        notes += step(assign_arms, session, draft, propensities)
        path = step(write_lists, session)[-1]
        notes.append(opt_out_sources(session))
        done = Run(
            "issued", f"Issued wave {draft.number}, of {headcount(session.study, draft.members)}: {path}", notes, path
        )
    if closed and kind_of(session.design).reports_every_wave:
        notes.append(f"This wave's report: {write_report(session)}")
    return done


def _revise(session: Session) -> list[str]:
    """Whoever hears of new lists also hears when someone must come off one."""
    notes = revise_lists(session)
    return notes + (notify(session.folder.root, "issued", "\n".join(notes), reveal, "revised") if notes else [])
