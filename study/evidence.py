"""What a study is known to have done, from witnesses, manifests and other copies of its ledger."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.draw.keys import digest
from fieldwave.storage import copies
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import sha256
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger import database, witnesses
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.entries import Erased, Mended, Scrubbed, WaveClosed, WaveDrawn, WaveVoided
from fieldwave.storage.ledger.witnesses import Ending, WaveMark, Witness
from fieldwave.study.state import Standing, Study, Wave


class Evidence(NamedTuple):
    """A file that shows something which the ledger lacks."""

    path: Path
    source: Literal["witness", "manifest", "newer ledger", "other ledger"]  # a newer one has all of this one's entries
    witness: Witness


def witness_of(study: Study) -> Witness:
    ledger = study.ledger
    endings = _endings(ledger)
    waves = [
        WaveMark(
            number=wave.number,
            issued=study.clock.latest(wave.entry),
            head=wave.entry.hash,
            draw=draw_hash(study, wave),
            sent=wave.published,
            ending=endings.get(wave.number),
        )
        for wave in study.all_waves
    ]
    return Witness(
        commitment=study.commitment,
        head=ledger.head,
        waves=waves,
        barred=barred(ledger),
        erased={spelt(study.units["tag"][each.unit]): each for each in ledger.bodies(Erased)},
        scrubbed=ledger.bodies(Scrubbed),
        design=design_hash(study),
        roster=study.roster.sha256 if study.roster else "",
        paused=study.paused,
        stopped=bool(study.stopped),
    )


def spelt(tag: int) -> str:
    return f"{tag:016x}"


def draw_hash(study: Study, wave: Wave) -> str:
    """The same for two draws of the same people, arms and propensities, wherever they stand in a chain."""
    tags = study.units["tag"][study.assignments["unit"][wave.rows]]
    tables = [wave.entry.rows[table]["sha256"] for table in ("assignments", "weights", "covariates")]
    return digest("draw", sha256(tags.astype("<u8").tobytes()), *tables).hex()


def design_hash(study: Study) -> str:
    return sha256(json.dumps(study.design_entry.stored["design"]).encode())


def barred(ledger: Ledger) -> dict[str, int]:
    """The tag of each unit that has opted out or been erased, and how many waves had been drawn by then."""
    rows = ledger.table("roster")
    theirs = rows["standing"] >= Standing.OPTED_OUT
    events = list(zip(rows["seq"][theirs].tolist(), map(spelt, rows["tag"][theirs].tolist()), strict=True))
    events += [(entry.seq, tag) for entry in ledger.of(Mended) for tag in entry.body.barred]
    first = {tag: seq for seq, tag in sorted(events, reverse=True)}
    waves_then = np.searchsorted([entry.seq for entry in ledger.of(WaveDrawn)], list(first.values()))
    return dict(zip(first, waves_then.tolist(), strict=True))


def _endings(ledger: Ledger) -> dict[int, Ending]:
    endings = {}
    next_wave = 1
    for entry in ledger.entries:
        if entry.kind == WaveDrawn.kind:
            next_wave += 1
        elif entry.kind in (WaveVoided.kind, WaveClosed.kind) and entry.stored.get("reason"):
            endings[entry.stored["wave"]] = Ending(how=entry.stored.get("silence", "void"), next_wave=next_wave)
    return endings


def accounted_for(ledger: Ledger) -> set[str]:
    """The hashes of its own entries, and of the lost ones that were mended."""
    mended = {head for body in ledger.bodies(Mended) for head in body.heads}
    return mended | {entry.hash for entry in ledger.entries}


def unrecorded(folder: Folder, study: Study) -> list[Evidence]:
    """The most telling come first."""
    known = accounted_for(study.ledger)
    found = [*_other_ledgers(folder, study, known), *_manifests(folder, study, known)]
    for path in witnesses.places(folder, study.commitment):
        witness = witnesses.read(path)
        if witness and witness.head not in known:
            found.append(Evidence(path, "witness", witness))
    return found


def _other_ledgers(folder: Folder, study: Study, known: set[str]) -> Iterator[Evidence]:
    for path in copies.databases_beside(folder.database):
        hashes = database.hashes(path)
        if not hashes and folder.database.stem in path.name:
            raise InputError(
                f"{path} is named as a copy of the ledger, but cannot be read as one, so it may be newer.",
                "Close any program that has it open, and let syncing finish. If it is damaged, move it away.",
            )
        if not hashes or hashes[-1] in known:
            continue
        other = Study(database.load(path))
        if other.commitment == study.commitment:
            is_newer = study.head in hashes or not folder.database.exists()
            yield Evidence(path, "newer ledger" if is_newer else "other ledger", witness_of(other))


def _manifests(folder: Folder, study: Study, known: set[str]) -> Iterator[Evidence]:
    """Those of a wave that the ledger lacks, or whose lists it would put into the outbox a second time."""
    sent = outbox.manifests(folder)
    for path, manifest in (sent | outbox.staged_manifests(folder)).items():
        if manifest.commitment != study.commitment:
            continue
        again = path in sent and _is_about_to_go_out(folder, study, manifest.wave)
        if again or manifest.chain_head not in known:
            head = manifest.chain_head
            mark = WaveMark(
                number=manifest.wave, issued=manifest.issued, head=head, draw=manifest.draw, sent=path in sent
            )
            yield Evidence(path, "manifest", Witness(commitment=manifest.commitment, head=head, waves=[mark]))


def _is_about_to_go_out(folder: Folder, study: Study, number: int) -> bool:
    """Whether the next run would publish the wave's lists, though nobody asked for them again."""
    wave = next((wave for wave in study.waves if wave.number == number), None)
    if wave is None or wave.published:
        return False
    return wave.lists is None or (not wave.lists.reason and outbox.is_staged(folder, number))
