"""A wave's lists: a projection of the ledger, published once."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.exchange import ROSTER_ID
from fieldwave.methods.arrays import Bools, Floats, rows_by
from fieldwave.methods.draw.keys import stream, wave_key
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import sha256
from fieldwave.storage.ledger.chain import Entry, Ledger
from fieldwave.storage.people import identities
from fieldwave.storage.tables.writers import to_csv, to_xlsx
from fieldwave.study.session import Session
from fieldwave.study.state import OPTED_OUT, Study, Wave


def write_lists(session: Session) -> list[Path]:
    """Finish every export that is not done. After a crash the same list comes out; a done one never comes out again."""
    finished = []
    for wave in session.study.all_waves:
        if wave.void:
            outbox.withdraw(session.folder, wave.number)
        elif not wave.published:
            finished.append(write_wave(session, wave, staged=wave.exported is not None))
    return finished


def write_wave(session: Session, wave: Wave, *, staged: bool = False, reason: str | None = None) -> Path:
    if not staged:
        files = _files(session, wave)
        digests = {name: sha256(data) for name, data in files.items()}
        outbox.stage(session.folder, wave.number, files | {outbox.MANIFEST: _manifest(session.study, wave, digests)})
        session.append("export", {"wave": wave.number, "state": "staged", "files": digests, "reason": reason})
        session.commit()
    outbox.publish(session.folder, wave.number)
    session.append("export", {"wave": wave.number, "state": "done"})
    session.commit()
    return outbox.published(session.folder, wave.number) / outbox.LIST


def start_waves(study: Study, wave: Wave) -> Floats:
    """In a rollout, the wave in which each of this wave's units started treatment; NaN if it has not."""
    first = np.full(len(study.units["unit"]), np.nan)
    control = study.design.reference_index
    for each in reversed(study.waves[: study.waves.index(wave) + 1]):
        first[study.assignments["unit"][each.rows][study.assignments["arm"][each.rows] != control]] = each.number
    return np.asarray(first[study.assignments["unit"][wave.rows]])


def on_list(study: Study, wave: Wave) -> Bools:
    """Which of a wave's assignments are on its list. In a rollout, only the units that start treatment."""
    return start_waves(study, wave) == wave.number if wave.entry.body["rule"] == "rollout" else np.ones(wave.size, bool)


def _files(session: Session, wave: Wave) -> dict[str, bytes]:
    study, design = session.study, session.design
    order = np.argsort(stream(wave_key(session.secret, wave.number), "order", wave.size))
    unit, arm = (study.assignments[name][wave.rows][order] for name in ("unit", "arm"))
    table = identities.read_people(session.folder, unit)
    shown = on_list(study, wave)[order]
    people = table.as_text()
    index, distinct = pd.factorize(study.propensity(wave)[order])
    logged = {
        "wave": np.full(len(unit), wave.number),
        "arm": pd.array(design.arms, dtype="str").take(arm),
        "propensity": pd.array([f"{value:.9f}" for value in distinct], dtype="str").take(index),
    }
    everyone = pd.concat([people.iloc[:, :1], pd.DataFrame(logged), people.iloc[:, 1:]], axis=1)
    files = {outbox.LIST: to_csv(everyone if shown.all() else everyone[shown])}
    if wave.entry.body["rule"] == "rollout":
        everyone.insert(4, "started", pd.array(start_waves(study, wave)[order], dtype="Int64"), allow_duplicates=True)
        files["panel.csv"] = to_csv(everyone)
    if columns := design.lists.columns:
        people = pd.DataFrame(
            {title: table.text(design.roster.id if own == ROSTER_ID else own) for title, own in columns.items()}
        )
        if design.mapping.kind == "phone":  # diallers want one form
            for title in (title for title, own in columns.items() if own == design.match_column):
                dialled = identities.normalised(people[title], "phone", design.mapping.region)
                people[title] = dialled.mask(dialled == "", people[title])
    write = to_xlsx if design.lists.format == "xlsx" else to_csv
    shown &= study.units["standing"][unit] < OPTED_OUT
    for each, rows in enumerate(rows_by(arm[shown], len(design.arms))):
        if len(rows):
            slug = re.sub(r"[^A-Za-z0-9]+", "-", design.arms[each]).strip("-")[:40] or "arm"
            files[f"send/{each + 1:02d}-{slug}.{design.lists.format}"] = write(people.take(np.flatnonzero(shown)[rows]))
    return files


def manifest_figures(ledger: Ledger, entry: Entry) -> dict[str, dict[str, float]]:
    arms = entry.body["arms"]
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
        "rule": wave.entry.body["rule"],
        **manifest_figures(study.ledger, wave.entry),
        "commitment": study.ledger.entries[0].body["commitment"],
        "entry": wave.entry.seq,
        "chain_head": wave.entry.hash,
        "files": digests,
    }
    return json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n"
