"""Audit one of our own experiments, from its folder or from a bundle."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.methods.draw.keys import wave_key
from fieldwave.reports.results.audit import Audit
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes
from fieldwave.storage.ledger import bundle as bundles
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.study.registration import registration
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.audit import replay
from fieldwave.tasks.audit.files import FOLDER_CHECKS, check_files
from fieldwave.tasks.audit.replay import fault, guarded

Manifests = list[tuple[Path, int | None]]  # each with the wave that its place says it is for


def audit(folder: str | Path, *, manifests: Sequence[str | Path] = (), registered: str | None = None) -> Audit:
    """Replay an experiment's folder or bundle, wave by wave.

    `manifests` are copies that the field partner received, and `registered` is the chain head in the pre-registration.
    Only such outside evidence can expose someone who rebuilt the whole folder.
    """
    root = Path(folder)
    outside = [(Path(path), None) for path in manifests]
    if not bundles.is_bundle(root):
        session = Session(root)
        if not session.started and not outbox.waves_present(session.folder):
            raise InputError(f"{root} has not started, so there is nothing to audit.")
        return audit_session(session, [*outside], registered)
    ledger, keys = bundles.read(root)
    copies: Manifests = [(path, None) for path in sorted(root.glob("manifests/*.json"))]
    return _result(root, ledger, replay.CHECKS, _ledger_findings(ledger, keys, [*copies, *outside], registered))


def _own_manifests(session: Session) -> dict[int, Path]:
    paths = {
        wave: outbox.published(session.folder, wave) / outbox.MANIFEST for wave in outbox.waves_present(session.folder)
    }
    return {wave: path for wave, path in paths.items() if path.exists()}


def _keys(session: Session) -> dict[int, bytes]:
    return {wave: wave_key(session.secret, wave) for wave in range(1, len(session.ledger.of_kind("wave")) + 1)}


def audit_session(session: Session, manifests: Manifests | None = None, registered: str | None = None) -> Audit:
    own: Manifests = [(path, wave) for wave, path in _own_manifests(session).items()]
    found = _ledger_findings(session.ledger, _keys(session), own + (manifests or []), registered)
    found += check_files(session)
    return _result(session.folder.root, session.ledger, replay.CHECKS | FOLDER_CHECKS, found)


def _ledger_findings(
    ledger: Ledger, keys: dict[int, bytes], manifests: Manifests, registered: str | None
) -> list[Finding]:
    study = Study(ledger)
    found = guarded("chain", None, partial(replay.check_chain, ledger))
    for path, wave in manifests:
        found += guarded("manifests", wave, partial(replay.check_manifest, ledger, str(path), read_bytes(path), wave))

    def waves() -> Iterator[Finding]:
        for wave in study.all_waves:
            yield from guarded(
                "probabilities", wave.number, partial(replay.check_wave, study, wave, keys.get(wave.number))
            )
        if registered and registered not in [entry.hash for entry in study.before_wave_one.entries]:
            yield fault("chain", None, "The chain does not pass through the pre-registered head before wave 1.")

    return found + guarded("chain", None, waves) + guarded("delivery", None, partial(replay.check_delivery, study))


def _result(root: Path, ledger: Ledger, checks: dict[str, str], found: list[Finding]) -> Audit:
    failed = {(finding.wave, finding.check) for finding in found if finding.severity == "fault"}
    grid = pd.DataFrame({"wave": range(1, len(ledger.of_kind("wave")) + 1)})
    for check in (name for name in checks if name != "design"):
        grid[check] = ["fault" if (wave, check) in failed else "passed" for wave in grid["wave"]]
    whole = not any(check == "chain" for _, check in failed)
    pledges = registration(Study(ledger)) if whole else None
    return Audit.of(root.resolve().name, checks, found, grid, registration=pledges, ledger_hash=ledger.head)


def bundle(folder: str | Path, out: str | Path) -> Path:
    """Write what an outsider needs to audit the study: no personal data, and nothing that predicts a future wave."""
    session = Session(folder)
    if not session.started:
        raise InputError(f"{folder} has not started, so there is nothing to bundle.")
    copies = {wave: read_bytes(path) for wave, path in _own_manifests(session).items()}
    bundles.write(Path(out), session.ledger, _keys(session), copies)
    return Path(out)
