"""Audit one of our own experiments, from its folder or from a bundle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.methods.draw.keys import wave_key
from fieldwave.reports.results.audit import Audit
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes
from fieldwave.storage.ledger import bundle as bundles
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.entries import WaveDrawn, WaveVoided
from fieldwave.study.holds import ledger_holds
from fieldwave.study.registration import registration
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.audit import mendings, replay
from fieldwave.tasks.audit.coverage import Coverage
from fieldwave.tasks.audit.files import FOLDER_CHECKS, check_files
from fieldwave.tasks.audit.findings import Remark, fault, guarded, wave_of


class Manifest(NamedTuple):
    path: Path
    wave: int | None = None  # that its place in the outbox says it is for


@validated
def audit(folder: str | Path, *, manifests: Sequence[str | Path] = (), registered: str | None = None) -> Audit:
    """Replay a study wave by wave, and check its files against its ledger. Nothing is changed.

    Someone who holds the secret can rebuild a whole folder so that it agrees with itself. Only outside evidence,
    given as `manifests` or `registered`, can expose that.

    Args:
        folder: The study's folder, or a bundle.
        manifests: Paths of the copies of manifest.json that the field partner received.
        registered: The chain head in the pre-registration.

    Returns:
        An Audit, whose `ok` is False if it found a fault. A check that had nothing to look at is "not checked".

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> hashes = fieldwave.register("study")
        >>> _ = fieldwave.run("study")
        >>> fieldwave.audit("study", registered=hashes["chain_head"]).ok
        True
    """
    if registered is not None and not registered.strip():
        remedy = Phrase("Give the chain head that ", Command("register"), " printed.")
        raise InputError(Phrase(Option("registered"), " is empty."), remedy)
    root = Path(folder)
    outside = [Manifest(Path(path)) for path in manifests]
    if bundles.is_bundle(root):
        ledger, keys = bundles.read(root)
        copies = [Manifest(path) for path in sorted(root.glob("manifests/*.json"))]
        return _result(root, ledger, replay.CHECKS, _ledger_findings(ledger, keys, copies + outside, registered))
    session = Session(root)
    if not session.started and not any(ledger_holds(session.folder, session.study)):
        raise InputError(f"{root} has not started, so there is nothing to audit.")
    return audit_session(session, outside, registered)


def audit_session(session: Session, outside: Sequence[Manifest] = (), registered: str | None = None) -> Audit:
    found: list[Remark] = guarded("chain", None, partial(_check_newest, session))
    found += _ledger_findings(session.ledger, _keys(session), [*_own_manifests(session), *outside], registered)
    found += check_files(session)
    return _result(session.folder.root, session.ledger, replay.CHECKS | FOLDER_CHECKS, found)


@validated
def bundle(folder: str | Path, out: str | Path) -> Path:
    """Write what an outsider needs to audit the study: no ids or contact details, and no key of a future wave.

    Args:
        folder: The study's folder.
        out: A new or empty folder for the bundle.

    Returns:
        The bundle's path.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> fieldwave.audit(fieldwave.bundle("study", "for-the-auditor")).ok
        True
    """
    session = Session(folder)
    if not session.started:
        raise InputError(f"{folder} has not started, so there is nothing to bundle.")
    copies = {wave: read_bytes(path) for path, wave in _own_manifests(session) if wave}
    bundles.write(Path(out), session.ledger, _keys(session), copies)
    return Path(out)


def _check_newest(session: Session) -> Iterator[Remark]:
    for hold in islice(ledger_holds(session.folder, session.study), 1):
        yield fault("chain", None, hold.sentence)


def _own_manifests(session: Session) -> list[Manifest]:
    """A folder that has kept its name must have that wave's manifest. Any other is taken at its manifest's word."""
    folder = session.folder
    waves = {path: manifest.wave for path, manifest in outbox.manifests(folder).items()}
    for wave in outbox.named_waves(folder).values():
        waves[outbox.published(folder, wave) / outbox.MANIFEST] = wave
    return [Manifest(path, wave) for path, wave in waves.items() if path.exists()]


def _wave_numbers(ledger: Ledger) -> range:
    return range(1, len(ledger.of(WaveDrawn)) + 1)


def _keys(session: Session) -> dict[int, bytes]:
    return {wave: wave_key(session.secret, wave) for wave in _wave_numbers(session.ledger)}


def _ledger_findings(
    ledger: Ledger, keys: dict[int, bytes], manifests: list[Manifest], registered: str | None
) -> list[Remark]:
    study = Study(ledger)

    def waves() -> Iterator[Remark]:
        for wave in study.all_waves:
            check = partial(replay.check_wave, study, wave, keys.get(wave.number))
            yield from guarded("probabilities", wave.number, check)
        if registered:
            yield from replay.check_registration(study, registered)

    found = guarded("chain", None, partial(replay.check_chain, ledger))
    for path, wave in manifests:
        found += guarded("manifests", wave, partial(mendings.check_manifest, ledger, str(path), read_bytes(path), wave))
    found += guarded("chain", None, waves)
    found += guarded("chain", None, partial(mendings.check_mendings, study))
    found += guarded("delivery", None, partial(replay.check_delivery, study))
    return found


def _void_waves(ledger: Ledger) -> set[int | None]:
    return {wave_of(entry) for entry in ledger.of(WaveVoided)}


def _result(root: Path, ledger: Ledger, checks: dict[str, str], remarks: list[Remark]) -> Audit:
    coverage = Coverage(remarks, _wave_numbers(ledger), _void_waves(ledger))
    found = coverage.findings
    result = Audit.of(root.resolve().name, checks, found, coverage.by_wave(checks), coverage.gaps(checks))
    result = replace(result, ledger_hash=ledger.head)
    if any(finding.check == "chain" and finding.severity == "fault" for finding in found):
        return result
    return replace(result, registration=registration(Study(ledger)))
