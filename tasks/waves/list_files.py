"""The content of a wave's lists: a projection of the ledger and the private copy of the roster."""

import json
import unicodedata

import numpy as np
import pandas as pd

from fieldwave.design.exchange import ROSTER_ID
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Ints, rows_by
from fieldwave.methods.draw.keys import stream, wave_key
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.storage.connectors import outbox
from fieldwave.storage.ledger.chain import Entry, Ledger
from fieldwave.storage.ledger.entries import WaveDrawn
from fieldwave.storage.people import emails, identities
from fieldwave.storage.tables.table import Table, plain
from fieldwave.storage.tables.writers import to_csv, to_xlsx
from fieldwave.study.evidence import draw_hash
from fieldwave.study.people import read_people
from fieldwave.study.session import Session
from fieldwave.study.state import Study, Wave
from fieldwave.tasks.kinds import kind_of

NAME_LENGTH = 40  # characters of an arm's name in its file's


def list_files(session: Session, wave: Wave, design: Design, withheld: Ints, unlisted: Ints) -> dict[str, bytes]:
    """By name, in the layout that `design` gives. Every file has its rows in one keyed random order.

    The `withheld` units are left out of the files to be sent, and the `unlisted` ones out of the others too.
    """
    study = session.study
    kind = kind_of(design)
    order = np.argsort(stream(wave_key(session.secret, wave.number), "order", wave.size))
    order = order[~np.isin(study.assignments["unit"][wave.rows][order], unlisted)]
    unit = study.assignments["unit"][wave.rows][order]
    arm = study.assignments["arm"][wave.rows][order]
    listed = kind.listed(study, wave)[order]
    table = read_people(session, unit)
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

    upload = (
        _upload_columns(design, table, study.roster.contact_columns if study.roster else [])
        if design.lists.columns
        else people
    )
    write = to_xlsx if design.lists.format == "xlsx" else to_csv
    sent = _rows_to_send(study, design, unit, np.flatnonzero(listed & ~np.isin(unit, withheld)))
    for each, rows in enumerate(rows_by(arm[sent], len(design.arms))):
        if len(rows):
            files[_arm_file(design, each)] = write(upload.take(sent[rows]))
    return files


def _rows_to_send(study: Study, design: Design, unit: Ints, rows: Ints) -> Ints:
    """An address that exports go by is sent once, however many share it. A household's other rows stand together."""
    if design.matches_by_address:
        rows = rows[~pd.Series(study.units["address"][unit[rows]]).duplicated()]
    if design.roster.shared == "household":
        household, _ = pd.factorize(study.units["cluster"][unit[rows]])
        rows = rows[np.argsort(household, kind="stable")]
    return rows


def _upload_columns(design: Design, people: Table, contact_columns: list[str]) -> pd.DataFrame:
    """The columns that the sending tool wants."""
    columns = {}
    for title, source in design.lists.columns.items():
        text = people.text(design.roster.id if source == ROSTER_ID else source)
        if design.export.kind == "phone" and source == design.match_column:  # diallers want one form
            dialled = identities.normalised(text, "phone", design.export.region)
            text = dialled.mask(dialled == "", text)
        elif plain(source) in map(plain, contact_columns):
            text = _bare_contacts(text)
        columns[title] = text
    return pd.DataFrame(columns)


def _bare_contacts(cells: pd.Series) -> pd.Series:
    """One address without the words around it, and a number without the ".0" that a statistical package gave it."""
    wordy = cells.str.contains("@", regex=False) & ~cells.str.fullmatch(emails.PLAIN)
    first = emails.first_valid(cells[wordy])
    cells = cells.mask(cells.index.isin(first.index[first != ""]), first)
    return cells.str.replace(r"^(\d{7,})\.0+$", r"\1", regex=True).astype("str")


def _arm_file(design: Design, arm: int) -> str:
    """Named by the arm's letters and digits, in any script. Vowel signs and accents count as letters."""
    name = unicodedata.normalize("NFC", design.arms[arm])
    words = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in name).split()
    slug = "-".join(words)[:NAME_LENGTH] or "arm"
    return f"send/{arm + 1:02d}-{slug}.{design.lists.format}"


def manifest_figures(ledger: Ledger, entry: Entry[WaveDrawn]) -> dict[str, dict[str, float]]:
    arms = entry.body.arms
    counts = np.bincount(ledger.rows("assignments", entry.seq)["arm"], minlength=len(arms))
    return {
        "units": dict(zip(arms, counts.tolist(), strict=True)),
        "mean_propensities": {arm: weight / TOTAL for arm, weight in arms.items()},
    }


def manifest(study: Study, wave: Wave, digests: dict[str, str]) -> bytes:
    content = {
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
    return json.dumps(content, indent=2, ensure_ascii=False).encode() + b"\n"
