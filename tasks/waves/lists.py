"""A wave's lists: a projection of the ledger, published once."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.methods.arrays import rows_by
from fieldwave.methods.draw.keys import stream, wave_key
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import sha256
from fieldwave.storage.ledger.chain import Entry, Ledger
from fieldwave.storage.ledger.entries import READER, ListsWritten, WaveDrawn
from fieldwave.storage.people import identities
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import to_csv, to_xlsx
from fieldwave.study.evidence import draw_hash
from fieldwave.study.holds import require_clear_to_list
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Study, Wave
from fieldwave.tasks.kinds import kind_of


def write_lists(session: Session) -> list[Path]:
    """Finish every wave's lists that are not out. After a crash the same ones come out, and only once."""
    finished = []
    for wave in session.study.all_waves:
        if wave.void:
            outbox.withdraw(session.folder, wave.number)
        elif not wave.published:
            if wave.lists is None or outbox.is_staged(session.folder, wave.number):  # what is staged may be stale
                stage(session, wave)
            finished.append(publish(session, wave))
    return finished


def stage(session: Session, wave: Wave, reason: str = "") -> None:
    """Write the files where nobody collects them yet, and record their hashes."""
    require_clear_to_list(session.folder, session.study)
    files = _files(session, wave)
    digests = {name: sha256(data) for name, data in files.items()}
    files[outbox.MANIFEST] = _manifest(session.study, wave, digests)
    outbox.stage(session.folder, wave.number, files)
    session.append(ListsWritten(wave=wave.number, state="staged", files=digests, reader=READER, reason=reason))
    session.commit()


def publish(session: Session, wave: Wave) -> Path:
    """Move the staged files into the outbox. Returns the path of the main list."""
    outbox.publish(session.folder, wave.number)
    session.append(ListsWritten(wave=wave.number, state="done", reader=READER))
    session.commit()
    return outbox.published(session.folder, wave.number) / outbox.LIST


def _files(session: Session, wave: Wave) -> dict[str, bytes]:
    """Every file has its rows in one keyed random order."""
    study = session.study
    design = study.design
    kind = kind_of(design)
    order = np.argsort(stream(wave_key(session.secret, wave.number), "order", wave.size))
    unit = study.assignments["unit"][wave.rows][order]
    arm = study.assignments["arm"][wave.rows][order]
    listed = kind.listed(study, wave)[order]
    table = identities.read_people(session.folder, unit)
    people = table.as_text()

    index, distinct = pd.factorize(study.propensity(wave)[order])
    logged = {
        "wave": np.full(len(unit), wave.number),
        "arm": pd.array(design.arms, dtype="str").take(arm),
        "propensity": pd.array([f"{value:.9f}" for value in distinct], dtype="str").take(index),
    }
    everyone = pd.concat([people.iloc[:, :1], pd.DataFrame(logged), people.iloc[:, 1:]], axis=1).set_axis(order)
    files = {outbox.LIST: to_csv(everyone if listed.all() else everyone[listed])}
    files |= {name: to_csv(frame) for name, frame in kind.more_lists(study, wave, everyone).items()}

    upload = _upload_columns(design, table) if design.lists.columns else people
    write = to_xlsx if design.lists.format == "xlsx" else to_csv
    sent = np.flatnonzero(listed & (study.units["standing"][unit] < Standing.OPTED_OUT))
    for each, rows in enumerate(rows_by(arm[sent], len(design.arms))):
        if len(rows):
            files[_arm_file(design, each)] = write(upload.take(sent[rows]))
    return files


def _upload_columns(design: Design, people: Table) -> pd.DataFrame:
    """The columns that the sending tool wants."""
    columns = {}
    for title, source in design.lists.columns.items():
        text = people.text(design.roster.id if source == ROSTER_ID else source)
        if design.export.kind == "phone" and source == design.match_column:  # diallers want one form
            dialled = identities.normalised(text, "phone", design.export.region)
            text = dialled.mask(dialled == "", text)
        columns[title] = text
    return pd.DataFrame(columns)


def _arm_file(design: Design, arm: int) -> str:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", design.arms[arm]).strip("-")[:40] or "arm"
    return f"send/{arm + 1:02d}-{slug}.{design.lists.format}"


def manifest_figures(ledger: Ledger, entry: Entry[WaveDrawn]) -> dict[str, dict[str, float]]:
    arms = entry.body.arms
    counts = np.bincount(ledger.rows("assignments", entry.seq)["arm"], minlength=len(arms))
    return {
        "units": dict(zip(arms, counts.tolist(), strict=True)),
        "mean_propensities": {arm: weight / TOTAL for arm, weight in arms.items()},
    }


def _manifest(study: Study, wave: Wave, digests: dict[str, str]) -> bytes:
    manifest = {
        "experiment": study.design.name,
        "wave": wave.number,
        "issued": wave.entry.at,
        "rule": wave.drawn.rule,
        **manifest_figures(study.ledger, wave.entry),
        "commitment": study.commitment,
        "entry": wave.entry.seq,
        "chain_head": wave.entry.hash,
        "draw": draw_hash(study, wave),
        "files": digests,
    }
    return json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n"
