"""Checks that need only the ledger and the keys of past waves, so that an outsider can run them."""

import json
from collections.abc import Callable, Iterator

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.methods.draw.keys import earlier_key
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.storage.ledger.chain import Entry, Ledger
from fieldwave.study.decide import decide
from fieldwave.study.measures import DELIVERED
from fieldwave.study.state import Study, Wave
from fieldwave.tasks.waves import assign
from fieldwave.tasks.waves.lists import manifest_figures

TOLERANCE = 1e-5  # on a probability recomputed with another machine's floating point

CHECKS = {
    "chain": "Every entry and its rows match their hashes",
    "manifests": "The chain passes through the head in each manifest that went out",
    "keys": "Each wave's key hashes down to the commitment made before wave 1",
    "timing": "Each wave was due, and used the outcomes then in the ledger",
    "probabilities": "The design and the data as they then stood give the logged propensities",
    "members": "The key draws exactly these units from the roster",
    "arms": "The key and the propensities give exactly these arms",
    "delivery": "The arm that was sent is the arm that was assigned, where outcome files say",
}


def fault(check: str, wave: int | None, message: str) -> Finding:
    return Finding(check, "fault", wave, message)


def guarded(check: str, wave: int | None, work: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """A ledger that has been tampered with can break the replay in any way. That is a finding, not a crash."""
    found: list[Finding] = []
    try:
        found.extend(work())
    except InputError as error:
        found.append(fault(check, wave, f"This cannot be replayed: {error}"))
    except Exception as error:
        found.append(fault(check, wave, f"The records are too inconsistent to replay ({type(error).__name__})."))
    return found


def wave_of(entry: Entry) -> int | None:
    try:
        return int(entry.body.get("wave") or entry.body["waves"][-1])
    except (ValueError, LookupError, TypeError):
        return None


def check_chain(ledger: Ledger) -> Iterator[Finding]:
    for entry, how in ledger.breaks():
        yield fault("chain", wave_of(entry), f"Entry {entry.seq} ({entry.kind}) {how}.")
    for place, entry in enumerate(ledger.of_kind("wave"), 1):
        if entry.body["wave"] != place:
            yield fault("chain", place, f"Entry {entry.seq} is called wave {entry.body['wave']}, but is wave {place}.")


def check_manifest(ledger: Ledger, name: str, data: bytes, expected: int | None) -> Iterator[Finding]:
    manifest = json.loads(data)
    wave = int(manifest["wave"])
    entry = next((entry for entry in ledger.of_kind("wave") if entry.body["wave"] == wave), None)
    if expected not in (None, wave):
        yield fault("manifests", expected, f"{name} is the manifest of wave {wave}.")
    elif entry is None:
        yield fault(
            "manifests", wave, f"{name} shows a wave that the ledger lacks: the ledger is old or was cut short."
        )
    elif entry.hash != manifest["chain_head"]:
        yield fault(
            "manifests", wave, f"{name} has another chain head: it, or the ledger up to this wave, was rewritten."
        )
    elif any(manifest[key] != figures for key, figures in manifest_figures(ledger, entry).items()):
        yield fault("manifests", wave, f"{name} states other counts or propensities than the ledger.")


def check_wave(study: Study, wave: Wave, key: bytes | None) -> Iterator[Finding]:
    then = study.before(wave.entry.seq)
    yield from _check_timing(then, wave)
    if problem := _wrong_propensities(study, then, wave):
        yield fault("probabilities", wave.number, problem)
    if key is None or earlier_key(key, wave.number).hex() != study.ledger.entries[0].body["commitment"]:
        yield fault("keys", wave.number, "The wave's key is absent, or does not hash down to the commitment.")
    else:
        yield from _check_draw(study, then, wave, key)


def _check_timing(then: Study, wave: Wave) -> Iterator[Finding]:
    decision = decide(then, wave.entry.time)
    fresh = {"saw": wave.entry.seq - 1, "step": len(then.waves) + 1}
    basis = then.waves[-1].entry.body if decision.overdue and then.waves else fresh
    if decision.action != "issue" or any(wave.entry.body[name] != basis[name] for name in fresh):
        message = f"The wave was not due, or did not use the outcomes then at hand. {decision.message}"
        yield fault("timing", wave.number, message)


def _wrong_propensities(study: Study, then: Study, wave: Wave) -> str | None:
    body = wave.entry.body
    arms = then.design.arms
    engine = Engine(then.design)
    if (body["rule"], list(body["arms"])) != (engine.kind, arms):
        return f"The wave's rule or arms are not the design's ({engine.kind})."
    if body["version"] != engine.rule.VERSION:
        return f"It used version {body['version']} of {engine.kind}; audit it with that release."
    logged = study.ledger.rows("assignments", wave.entry.seq)
    profile = logged["profile"].astype(np.int64)
    weights = study.weights(wave)[:, : len(arms)]
    codes = study.ledger.rows("covariates", wave.entry.seq)["code"].reshape(len(profile), len(then.codebook))
    again = assign.propensities(then, logged["unit"], codes, body["saw"], body["step"])
    logged_rows, replayed_rows = np.divmod(np.unique(profile * len(again.weights) + again.profile), len(again.weights))
    ours = again.weights[replayed_rows] / TOTAL
    theirs = weights[logged_rows] / TOTAL
    row, arm = np.unravel_index(np.abs(ours - theirs).argmax(), ours.shape)
    if abs(ours[row, arm] - theirs[row, arm]) > TOLERANCE or (weights.sum(1) != TOTAL).any():
        return f"Arm '{arms[arm]}' is logged at {theirs[row, arm]:.6f}; the data give {ours[row, arm]:.6f}."
    if not np.array_equal(profile, again.profile) or (
        again.notes.evaluation and again.notes.evaluation.recorded()
    ) != body["notes"].get("evaluation"):
        return "The units' profiles, or the policy under evaluation, are not the rule's."
    return None


def _check_draw(study: Study, then: Study, wave: Wave, key: bytes) -> Iterator[Finding]:
    logged = study.ledger.rows("assignments", wave.entry.seq)
    members = logged["unit"]
    drawn = assign.choose_members(then, key)
    if not np.array_equal(drawn, members) or (then.units["stratum"][members] != logged["stratum"]).any():
        extra = len(np.setdiff1d(members, drawn))
        lacking = len(np.setdiff1d(drawn, members))
        message = f"The members or their strata differ: {extra:,} units are extra and {lacking:,} are lacking."
        yield fault("members", wave.number, message)
        return
    weights = study.weights(wave)[:, : len(then.design.arms)]
    arms = assign.choose_arms(then, key, members, logged["profile"].astype(np.int64), weights)
    if (wrong := np.flatnonzero(arms != logged["arm"])).size:
        message = f"{len(wrong):,} units, such as unit {members[wrong[0]]}, have another arm than the key gives."
        yield fault("arms", wave.number, message)


def check_delivery(study: Study) -> Iterator[Finding]:
    sent = study.measure(DELIVERED).value
    wrong = ~np.isnan(sent) & (sent != study.assignments["arm"])
    for wave in study.waves:
        if count := int(wrong[wave.rows].sum()):
            first = np.flatnonzero(wrong[wave.rows])[0] + wave.rows.start
            got = f"'{study.design.arms[int(sent[first])]}'" if sent[first] >= 0 else "something that is no arm"
            example = (
                f"unit {study.assignments['unit'][first]} got {got} for "
                f"'{study.design.arms[study.assignments['arm'][first]]}'"
            )
            yield fault(
                "delivery",
                wave.number,
                f"{count:,} units were sent another arm than assigned: {example}. They are analysed as assigned.",
            )
