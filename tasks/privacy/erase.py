"""Remove a person's identifying data from every file in the folder. Their outcomes stay, under a tag."""

from datetime import datetime
from pathlib import Path

import numpy as np

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Ints
from fieldwave.reports.results.changes import Erasure, deletions
from fieldwave.storage.ledger.chain import TABLES
from fieldwave.storage.people import file_names, identities
from fieldwave.study.directory import Directory
from fieldwave.study.erased import entry_for
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.privacy.sweep import Sweeper
from fieldwave.tasks.privacy.whom import identifiers_of, units_of
from fieldwave.tasks.roster.update import record_sure_opt_outs, update_roster
from fieldwave.tasks.waves.revise import revise_lists


@validated
def erase(folder: str | Path, person: str, now: datetime | None = None) -> Erasure:
    """Remove one person's identifying data from the whole folder, and never invite them again.

    This rewrites the roster too, and cannot be undone. Their arm and outcome stay, under a keyed tag. If a file that
    cannot be rewritten still names them, an InputError lists it: deal with it, and erase them again to check.

    Args:
        folder: The study's folder.
        person: Their id, email address or phone number.
        now: Stands in for the clock. The ledger records it, so use it only on a copy of a study.

    Returns:
        A sentence, whose `rewritten`, `deleted` and `unsearched` list files. `remaining` lists those with a name or
        address that others have too, and the ledger if it names them.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": [f"member-{n}" for n in range(6000)]}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.register("study")
        >>> fieldwave.erase("study", "member-42").rewritten
        ['roster.csv']
    """
    with Session.for_writing(folder, now) as session:
        if not session.started:
            raise InputError(f"{folder} has not started.", "Remove the person from the roster, and delete private/.")
        try:
            update_roster(session)
        except InputError:  # an erasure cannot wait for the roster to be mended
            session = Session(folder, now)
            record_sure_opt_outs(session)
        people = Directory.of(session)
        units = units_of(session, people, person)
        namesakes = people.table.text_at(0)[people.namesakes(units)].tolist()
        _record(session, people, units)
        sweep = Sweeper(session, people, anew=True).sweep()
        sweep.namesakes = namesakes
        record_sure_opt_outs(session)  # of those who share the person's contacts
        revise_lists(session)
        if sweep.left:
            files = ", ".join(sweep.left)
            remedy = Phrase("Then run ", Command("erase"), " again to check.")
            cause = f"\nAn erased person is still in these, or in their names, so edit or delete them: {files}."
            raise InputError(Phrase(sweep.account(len(units)), cause), remedy)
        return Erasure.of(sweep, len(units))


def scrub_new_files(session: Session) -> list[str]:
    """Later exports go on naming erased people. This also finishes an erasure that was cut short.

    A file's name may be a person's, and notes reach Prefect's database, so only recorded names are given.
    """
    sweep = Sweeper(session, Directory.of(session), anew=False).sweep()
    recorded = {file.body.name for file in session.study.files}
    deleted = [file_names.known_as(session.folder, name, recorded) for name in sweep.deleted]
    notes = [deletions(deleted)] if deleted else []
    if sweep.left:
        files = counted(len(sweep.left), "file")
        notes.append(
            Phrase(f"An erased person is still named in {files}. To see which, run ", Command("erase"), " again.")
        )
    return notes


def _record(session: Session, people: Directory, units: Ints) -> None:
    """Mark the units as erased, with the tags by which they will be known again."""
    study = session.study
    new = units[study.units["standing"][units] != Standing.ERASED]
    if not len(new):
        return
    found = identifiers_of(session, people, units)
    unsure = people.unsure(found, np.union1d(units, np.flatnonzero(study.units["standing"] == Standing.ERASED)))
    loose_ids = identities.loosened(people.table.text(session.design.match_column))
    own_ids = loose_ids[units][~identities.among(loose_ids[units], loose_ids.drop(units))]
    for unit in new.tolist():
        row = {name: study.units[name][[unit]] for name in TABLES["roster"]}
        body = entry_for(session.secret, unit, found - unsure, unsure, own_ids[own_ids.index == unit])
        session.append(body, roster=row | {"standing": np.array([Standing.ERASED])})
