"""Changes to a running study. Each is appended to the ledger with its reason, and appears in the report."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from fieldwave.design.arguments import validated
from fieldwave.design.errors import Held, InputError
from fieldwave.design.phrases import Option, Phrase
from fieldwave.reports.results.changes import FINISHED, PAUSED, RESUMED, Amended, Closed, Done, Rewritten, Voided
from fieldwave.storage.connectors import outbox
from fieldwave.storage.connectors.inbox import read_inbox
from fieldwave.storage.ledger.entries import Change, Confirmed, Finished, Paused, Resumed, WaveClosed, WaveVoided
from fieldwave.study.recordable import require_recordable
from fieldwave.study.secondary import absent_columns
from fieldwave.study.session import Session
from fieldwave.study.state import Study, Wave
from fieldwave.tasks import gate
from fieldwave.tasks.manage.amendments import added_outcomes, require_compatible
from fieldwave.tasks.outcomes.archive import read_added
from fieldwave.tasks.outcomes.ingest import unread
from fieldwave.tasks.outcomes.interpret import Reading
from fieldwave.tasks.roster.update import confirm_roster, update_roster
from fieldwave.tasks.waves import lists


@validated
def amend(folder: str | Path, reason: str, now: datetime | None = None) -> Amended:
    """Put the edited experiment.yaml into force, from the next wave on.

    A secondary outcome that it adds is also read from the outcome files that have come so far.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence, whose `edits` has each changed key with its old and its new value.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> from pathlib import Path
        >>> design = Path("study/experiment.yaml")
        >>> _ = design.write_text(design.read_text().replace("count: 10", "count: 8"))
        >>> fieldwave.amend("study", "Less funding than planned").edits
        {'waves.count': (10, 8)}
    """
    with Session.for_writing(folder, now) as session:
        edits = session.edits()
        if not edits:
            raise InputError(f"{session.folder.design_file} is the design in force.", "Edit it first, then amend.")
        if session.study.all_waves:
            require_compatible(session, list(edits))
        lists.write_lists(session)
        added = added_outcomes(session)
        _append(session, session.written_entry(edits), reason)
        notes = read_added(session, added) + absent_columns(session.study)
        try:
            update_roster(session)  # commits the amendment too, unless the roster does not fit it
        except Held as doubt:  # which can be confirmed only under the design in force
            notes.append(f"No list is written yet. {doubt}")
        session.commit()
        return Amended.of(edits, notes + session.study.roster_warnings)


@validated
def confirm(folder: str | Path, reason: str, now: datetime | None = None) -> Done:
    """Accept a roster or an opt-out file that holds the lists because it looks damaged, but is right as it is.

    Rows that are set aside stay so. A study that has not started is registered by this.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says what was confirmed.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(8000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> print(fieldwave.confirm("study", "One district has left the programme"))
        Confirmed: study/roster.csv has lost 2,000 of the 8,000 people who could still be drawn.
        Roster: 0 added, 6,000 available.
        No column looks like email addresses or phone numbers. If one is, list it in roster.contacts.
    """
    with Session.for_writing(folder, now) as session:
        session.require_unedited()
        require_recordable(session, reason)
        entry = Confirmed(reason=reason, informed=bool(session.study.files))
        return Done(Phrase("\n".join(confirm_roster(session, entry))))


@validated
def pause(folder: str | Path, reason: str, now: datetime | None = None) -> Done:
    """Issue no wave until `resume`. Outcomes are still taken in.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says so.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> print(fieldwave.pause("study", "Floods"))
        Paused.
    """
    with Session.for_writing(folder, now) as session:
        if session.study.paused:
            raise InputError("The study is already paused.")
        _append(session, Paused(), reason)
        session.commit()
        return PAUSED


@validated
def resume(folder: str | Path, reason: str, now: datetime | None = None) -> Done:
    """End a pause.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says so.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> _ = fieldwave.pause("study", "Floods")
        >>> print(fieldwave.resume("study", "The roads are open"))
        Resumed.
    """
    with Session.for_writing(folder, now) as session:
        if not session.study.paused:
            raise InputError("The study is not paused.")
        _append(session, Resumed(), reason)
        session.commit()
        return RESUMED


@validated
def finish(folder: str | Path, reason: str, now: datetime | None = None) -> Done:
    """Issue no more waves. If outcomes have been seen, the report gives confidence sequences.

    Args:
        folder: The study's folder.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says what happens next.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> print(fieldwave.finish("study", "Funding ended"))
        No more waves will be issued. Once the open ones are complete, `fieldwave run` writes the report.
    """
    with Session.for_writing(folder, now) as session:
        if session.study.stopped or not 0 < len(session.study.waves) < session.design.waves.count:
            raise InputError("There is nothing to cut short: no wave has been issued, or no more are planned.")
        _append(session, Finished(), reason)
        session.commit()
        return FINISHED


@validated
def close(
    folder: str | Path,
    wave: int,
    reason: str,
    silence: Literal["missing", "zero"] = "missing",
    now: datetime | None = None,
) -> Closed:
    """Stop waiting for a wave's outcomes. Rows that come later still reach the analysis.

    Args:
        folder: The study's folder.
        wave: The wave's number.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        silence: What the units that are still pending become: "missing" or "zero".
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence, whose `silent` is the number of those units.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> print(fieldwave.close("study", 1, "The logs were lost"))
        Wave 1 is closed; 600 units count as missing.
    """
    with Session.for_writing(folder, now) as session:
        found = _wave(session.study, wave)
        if found.closing:
            raise InputError(f"Wave {wave} is already closed.")
        silent = int(session.study.outcomes.pending[found.rows].sum())
        _append(session, WaveClosed(wave=wave, silence=silence, silent=silent), reason)
        session.commit()
        return Closed.of(wave, silent, silence)


@validated
def void(folder: str | Path, wave: int, reason: str, now: datetime | None = None) -> Voided:
    """Cancel a wave that never went out. Its lists are deleted, and its units can be drawn again.

    Args:
        folder: The study's folder.
        wave: The wave's number.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence that says so, with the `wave`.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> fieldwave.void("study", 1, "The upload failed and nothing was sent").wave
        1
    """
    with Session.for_writing(folder, now) as session:
        _require_unsent(session, _wave(session.study, wave))
        _append(session, WaveVoided(wave=wave), reason)
        session.commit()
        lists.write_lists(session)
        return Voided.of(wave)


@validated
def export(folder: str | Path, wave: int, reason: str, now: datetime | None = None) -> Rewritten:
    """Write a wave's lists again, with the same units and arms, after they were lost.

    Args:
        folder: The study's folder.
        wave: The wave's number.
        reason: Why. It is recorded for good and printed in the report, so name no person.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence, whose `path` is the wave's assignments.csv.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> import shutil
        >>> shutil.rmtree("study/outbox/wave-001")
        >>> fieldwave.export("study", 1, "The list was deleted before it was sent").path.exists()
        True
    """
    with Session.for_writing(folder, now) as session:
        found = _wave(session.study, wave)
        path = outbox.published(session.folder, wave)
        if path.exists():
            raise InputError(f"{path} exists.", "Move it away first if you want it written again.")
        require_recordable(session, reason)
        if gate.cleared(session, session.study.assignments["unit"][found.rows]).mean() < 0.5:
            cause = f"Most of wave {wave}'s units have since left the roster, become ineligible or opted out."
            raise InputError(cause, "If they were only marked as invited, undo that on the roster first.")
        withheld = lists.stage(session, found, reason)
        return Rewritten.of(wave, lists.publish(session, found), withheld)


def _append(session: Session, change: Change, reason: str) -> None:
    require_recordable(session, reason)
    if not session.started:
        raise InputError(f"{session.folder.root} has not started, so there is nothing to change yet.")
    session.append(change.model_copy(update={"reason": reason, "informed": bool(session.study.files)}))


def _wave(study: Study, number: int) -> Wave:
    for wave in study.waves:
        if wave.number == number:
            return wave
    raise InputError(f"Wave {number} has not been issued, or is void.")


def _require_unsent(session: Session, wave: Wave) -> None:
    """Refuse to void a wave that shows any sign of having gone out, or that the study cannot do without."""
    study = session.study
    number = wave.number
    if wave.closing or any(number in file.body.waves for file in study.files):
        raise InputError(f"Wave {number} has outcomes or is closed, so it went out and cannot be voided.")
    for arrival in unread(session, read_inbox(session.folder.inbox)):
        if wave.holds(Reading(session, study, arrival.name, arrival.data).assignment).any():
            raise InputError(f"{arrival.name} has outcomes of wave {number}, so it went out and cannot be voided.")
    if study.stopped and len(study.waves) == 1:
        raise InputError("The study is finished, and this is its only wave.")
    if study.design.roster.repeat and wave is not study.waves[-1]:
        remedy = Phrase("Close it with `", Option("silence", "missing"), "`.")
        raise InputError(f"Later waves depend on wave {number}.", remedy)
