"""Checks of the files in an experiment's folder against its ledger."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.storage.connectors import outbox
from fieldwave.storage.connectors.inbox import CLUTTER
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.chain import TABLES, Entry
from fieldwave.storage.people import identities
from fieldwave.storage.people.identities import locate
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.writers import undefused
from fieldwave.study.session import Session
from fieldwave.study.state import Wave
from fieldwave.tasks.audit.replay import fault, guarded, wave_of
from fieldwave.tasks.outcomes.ingest import archive_name
from fieldwave.tasks.outcomes.interpret import Reading
from fieldwave.tasks.waves.lists import on_list

FOLDER_CHECKS = {
    "design": "experiment.yaml is the design in force",
    "lists": "The exported lists are the ledger's",
    "outcomes": "The archived outcome files give the ledger's outcomes",
}


def check_files(session: Session) -> list[Finding]:
    def lists() -> Iterator[Finding]:
        for wave in session.study.waves:
            yield from guarded("lists", wave.number, partial(_check_lists, session, wave))

    found = guarded("design", None, partial(_check_design, session)) + guarded("lists", None, lists)
    for entry in session.ledger.of_kind("file"):
        found += guarded("outcomes", wave_of(entry), partial(_check_outcomes, session, entry))
    return found


def _check_design(session: Session) -> Iterator[Finding]:
    try:
        session.require_unedited()
    except InputError as error:
        yield fault("design", None, str(error))


def _check_lists(session: Session, wave: Wave) -> Iterator[Finding]:
    study = session.study
    place = outbox.published(session.folder, wave.number)
    staged = [e.body for e in study.ledger.of_kind("export") if e.body["wave"] == wave.number and "files" in e.body]
    recorded = staged[-1]["files"] if staged else {}
    for name in sorted(
        {f"send/{path.name}" for path in place.glob("send/*") if not CLUTTER.search(path.name)} - set(recorded)
    ):
        yield fault("lists", wave.number, f"{name} was not written by the export.")
    for name, digest in recorded.items():
        if not (place / name).exists():
            yield Finding("lists", "warning", wave.number, f"{name} is no longer in the outbox, so it was not checked.")
            continue
        data = read_bytes(place / name)
        differences = list(_list_differences(session, wave, data)) if name == outbox.LIST else []
        if not differences and sha256(data) not in study.versions(digest):
            differences = [f"{name} has been changed since it was exported."]
        yield from (fault("lists", wave.number, message) for message in differences)


def _list_differences(session: Session, wave: Wave, data: bytes) -> Iterator[str]:
    study = session.study
    shown = on_list(study, wave)
    unit, arm = (study.assignments[name][wave.rows][shown] for name in ("unit", "arm"))
    table = read_table(data, outbox.LIST, [study.design.roster.id, *outbox.LOGGED])
    ids = identities.normalised(table.text(study.design.roster.id))
    at = locate(study.units["tag"][unit], identities.tags(session.secret, ids))
    if lacking := len(unit) - len(np.unique(at[at >= 0])):
        yield f"{outbox.LIST} lacks {lacking:,} of the wave's units."
    table, foreign, at = table.keep(at >= 0), table.lines[(at < 0) | pd.Series(at).duplicated()], at[at >= 0]
    codes, names = table.distinct("arm")
    given = pd.Index(study.design.arms).get_indexer(undefused(names))[codes]
    problems = {
        "a unit that is repeated or not in this wave": foreign,
        "another wave than the ledger": table.lines[table.numbers("wave") != wave.number],
        "another arm than the ledger": table.lines[given != arm[at]],
        "another propensity than the ledger": table.lines[
            ~(np.abs(table.numbers("propensity") - study.propensity(wave)[shown][at]) < 6e-10)
        ],
    }
    yield from (
        f"{outbox.LIST} has {what} on {len(lines):,} lines, first on line {lines[0]}."
        for what, lines in problems.items()
        if len(lines)
    )


def _check_outcomes(session: Session, entry: Entry) -> Iterator[Finding]:
    name = entry.body["name"]
    wave = wave_of(entry)
    path = session.folder.archive / archive_name(name, entry.body["sha256"])
    if not path.exists():
        yield fault("outcomes", wave, f"The archived copy of {name} is missing.")
        return
    data = read_bytes(path)
    if sha256(data) not in session.study.versions(entry.body["sha256"]):
        yield fault("outcomes", wave, f"The archived copy of {name} has been changed.")
        return
    read = pd.DataFrame(Reading(session, session.study.before(entry.seq), name, data).news()[0])
    logged = pd.DataFrame(session.ledger.rows("outcomes", entry.seq))[list(TABLES["outcomes"])]
    if read.shape != logged.shape or not read.astype(logged.dtypes).equals(logged):
        differing = pd.concat([read.astype(logged.dtypes), logged]).drop_duplicates(keep=False)["assignment"].unique()
        for each in session.study.all_waves:
            if count := int(each.holds(differing).sum()):
                yield fault(
                    "outcomes", each.number, f"{name} and the ledger differ on the outcomes of {count:,} units."
                )
