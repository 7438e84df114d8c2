"""Checks of the files in an experiment's folder against its ledger."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger import entries
from fieldwave.storage.ledger.chain import TABLES, Entry
from fieldwave.storage.ledger.entries import FileRead, FileReread
from fieldwave.storage.packed import CLUTTER
from fieldwave.storage.people import identities
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import undefused
from fieldwave.study.recordable import Screen
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Wave
from fieldwave.tasks.audit.findings import Made, Remark, fault, guarded, wave_of
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.outcomes.archive import Rereading, archived
from fieldwave.tasks.outcomes.interpret import Reading
from fieldwave.tasks.outcomes.news import news

PRINTED = 6e-10  # a list has propensities to nine decimals

FOLDER_CHECKS = {
    "design": "experiment.yaml is the design in force",
    "lists": "The exported lists are the ledger's",
    "outcomes": "The archived outcome files give the ledger's outcomes",
}


def check_files(session: Session) -> list[Remark]:
    def lists() -> Iterator[Remark]:
        for wave in session.study.waves:
            yield from guarded("lists", wave.number, partial(_check_lists, session, wave))

    found = guarded("design", None, partial(_check_design, session))
    found += guarded("lists", None, lists)
    for entry in session.study.files:
        found += guarded("outcomes", wave_of(entry), partial(_check_outcomes, session, entry))
    return found


def _check_design(session: Session) -> Iterator[Remark]:
    if not session.started:
        return
    try:
        session.require_unedited()
    except InputError as error:
        yield fault("design", None, error.sentence)
    yield Made("design", None)


def _allowing_for_reader(found: list[Finding], reader: int) -> list[Finding]:
    """A file whose hash is right may be read differently by a later reader. That is no fault in the study."""
    if reader == entries.READER:
        return found
    why = "The file is unchanged, but this fieldwave reads files differently from the one that recorded it."
    return [finding._replace(severity="warning", message=f"{finding.message} {why}") for finding in found]


def _check_lists(session: Session, wave: Wave) -> Iterator[Remark]:
    study = session.study
    place = outbox.published(session.folder, wave.number)
    if wave.lists is None:
        return
    yield from _check_withheld(session, wave)
    ever_written = {name for entry in wave.writings for name in entry.body.files}
    present = {f"send/{path.name}" for path in place.glob("send/*") if not CLUTTER.search(path.name)}
    for name in sorted(present - ever_written):
        yield fault("lists", wave.number, f"{Screen(session).file_name(name)} was not written by the export.")
    for name in wave.lists.files:
        if not (place / name).exists():
            yield Finding("lists", "warning", wave.number, f"{name} is no longer in the outbox, so it was not checked.")
            continue
        data = read_bytes(place / name)
        differences = []
        if name == outbox.LIST:
            differences = guarded("lists", wave.number, partial(_list_differences, session, wave, data))
        if sha256(data) in study.list_versions(wave, name):
            yield from _allowing_for_reader(differences, wave.lists.reader)
        else:
            yield from differences or [fault("lists", wave.number, f"{name} has been changed since it was exported.")]
        yield Made("lists", wave.number)


def _check_withheld(session: Session, wave: Wave) -> Iterator[Finding]:
    """A unit may be left off a list only if it could not be contacted when that was first recorded."""
    earlier: list[int] = []
    for entry in wave.writings:
        if len(units := np.setdiff1d(entry.body.withheld + entry.body.unlisted, earlier).astype(np.int64)):
            standing = session.study.before(entry.seq).units["standing"][units]
            if count := int((standing == Standing.ELIGIBLE).sum()):
                yield fault(
                    "lists", wave.number, f"{count:,} units were left off the lists, though they were eligible."
                )
        earlier = entry.body.withheld


def _list_differences(session: Session, wave: Wave, data: bytes) -> Iterator[Finding]:
    study = session.study
    design = study.design
    listed = kind_of(design).listed(study, wave)
    unit = study.assignments["unit"][wave.rows][listed]
    table = read_table(data, outbox.LIST, [design.roster.id, *outbox.LOGGED])
    tags = identities.tags(session.secret, identities.normalised(table.text(design.roster.id)))
    place = identities.locate(study.units["tag"][unit], tags)  # of each row among the listed units
    known = place >= 0
    # A mended ledger does not know that someone who opted out came off the list.
    barred = unit[study.units["standing"][unit] == Standing.OPTED_OUT]
    unlisted = np.union1d(barred, wave.lists.unlisted if wave.lists else [])
    if lacking := len(np.setdiff1d(unit, np.concatenate([unit[place[known]], unlisted]))):
        yield fault("lists", wave.number, f"{outbox.LIST} lacks {lacking:,} of the wave's units.")
    foreign_lines = table.lines[~known | pd.Series(place).duplicated()]

    table = table.keep(known)
    rows = np.flatnonzero(listed)[place[known]]
    codes, names = table.distinct("arm")
    arm = pd.Index(design.arms).get_indexer(undefused(names))[codes]
    same_propensity = np.abs(table.numbers("propensity") - study.propensity(wave)[rows]) < PRINTED
    problems = {
        "a unit that is repeated or not in this wave": foreign_lines,
        "another wave than the ledger": table.lines[table.numbers("wave") != wave.number],
        "another arm than the ledger": table.lines[arm != study.assignments["arm"][wave.rows][rows]],
        "another propensity than the ledger": table.lines[~same_propensity],
    }
    for what, lines in problems.items():
        if len(lines):
            message = f"{outbox.LIST} has {what} on {len(lines):,} lines, first on line {lines[0]}."
            yield fault("lists", wave.number, message)


def _check_outcomes(session: Session, entry: Entry[FileRead]) -> Iterator[Remark]:
    file = entry.body
    wave = wave_of(entry)
    try:
        data = archived(session, file)
    except InputError as error:
        yield fault("outcomes", wave, error.cause)
        return
    rereadings = [later for later in session.study.rereadings if later.body.file == entry.seq]
    readings: list[Entry[FileRead | FileReread]] = [entry, *rereadings]
    for each in readings:
        differences = guarded("outcomes", wave, partial(_outcome_differences, session, entry, each, data))
        yield from _allowing_for_reader(differences, each.body.reader)
        if not differences:
            yield from (Made("outcomes", number) for number in file.waves)


def _outcome_differences(
    session: Session, file: Entry[FileRead], entry: Entry[FileRead | FileReread], data: bytes | Table
) -> Iterator[Finding]:
    """Read the file as `entry` did, against the ledger as it stood."""
    name = file.body.name
    then = session.study.before(entry.seq)
    logged = pd.DataFrame(session.ledger.rows("outcomes", entry.seq))[list(TABLES["outcomes"])]
    if isinstance(entry.body, FileReread):
        reading: Reading = Rereading(session, then, file, data, entry.body.columns)
    else:
        reading = Reading(session, then, name, data)
        for number in sorted(set(file.body.delivered) - set(reading.waves_with_arm_sent())):
            yield fault(
                "outcomes", number, f"{name} does not say which arm was sent, but the ledger says that it does."
            )
    read = pd.DataFrame(news(reading).rows).astype(logged.dtypes)
    if read.equals(logged):
        return
    differing = pd.concat([read, logged]).drop_duplicates(keep=False)["assignment"].unique()
    for wave in session.study.all_waves:
        if count := int(wave.holds(differing).sum()):
            yield fault("outcomes", wave.number, f"{name} and the ledger differ on the outcomes of {count:,} units.")
