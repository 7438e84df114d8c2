"""Checks of what `mend` recorded. The waves that it drew again are replayed like any others."""

from collections.abc import Iterator

from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.storage.connectors.outbox import Manifest
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.entries import Mended
from fieldwave.study.evidence import draw_hash
from fieldwave.study.state import Study
from fieldwave.tasks.audit import replay
from fieldwave.tasks.audit.findings import Made, Remark, fault


def _draws(study: Study) -> dict[int, str]:
    return {wave.number: draw_hash(study, wave) for wave in study.all_waves}


def check_mendings(study: Study) -> Iterator[Finding]:
    for entry in study.ledger.of(Mended):
        then = study.before(entry.seq)
        draws = _draws(then)
        for number, draw in entry.body.redrawn.items():
            if draws.get(number) == draw:
                yield Finding("chain", "warning", number, "The wave's entry was lost, and it was drawn again.")
            else:
                yield fault("chain", number, "The wave was drawn again, but is not the wave that was lost.")
        for number in entry.body.given_up:
            if not then.stopped:
                yield fault("chain", None, f"A draw of wave {number} was lost, and yet the study went on.")
            yield Finding("chain", "warning", None, f"A draw of wave {number} was lost, and is not analysed.")
        if entry.body.clock and not any(earlier.time > entry.time for earlier in then.ledger.entries):
            yield fault("timing", None, f"Entry {entry.seq} mends a clock that was not ahead.")


def check_manifest(ledger: Ledger, name: str, data: bytes, expected: int | None) -> Iterator[Remark]:
    """A manifest from a lost ledger has another chain head, but must be of the same draw."""
    mendings = ledger.bodies(Mended)
    lost = {head for body in mendings for head in body.heads} - {entry.hash for entry in ledger.entries}
    manifest = Manifest.model_validate_json(data) if lost else None
    if manifest is None or manifest.chain_head not in lost or expected not in (None, manifest.wave):
        yield from replay.check_manifest(ledger, name, data, expected)
        return
    draws = _draws(Study(ledger))
    if manifest.wave not in draws:  # it was given up
        return
    if manifest.draw == draws[manifest.wave]:
        yield Made("manifests", manifest.wave)
    elif manifest.draw:
        yield fault("manifests", manifest.wave, f"{name} is of another draw than the ledger's.")
