"""Checks that need only the ledger and the keys of past waves, so that an outsider can run them."""

import json
from collections.abc import Iterator

import numpy as np

from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.methods.draw.keys import earlier_key
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.entries import WaveDrawn
from fieldwave.study.measures import DELIVERED
from fieldwave.study.state import Study, Wave
from fieldwave.tasks.audit.findings import Made, Remark, fault, wave_of
from fieldwave.tasks.waves import assign
from fieldwave.tasks.waves.due import what_is_due
from fieldwave.tasks.waves.list_files import manifest_figures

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


def check_chain(ledger: Ledger) -> Iterator[Remark]:
    for entry, how in ledger.breaks():
        yield fault("chain", wave_of(entry), f"Entry {entry.seq} ({entry.kind}) {how}.")
    for place, drawn in enumerate(ledger.of(WaveDrawn), 1):
        if drawn.body.wave != place:
            yield fault("chain", place, f"Entry {drawn.seq} is called wave {drawn.body.wave}, but is wave {place}.")
        yield Made("chain", place)
    yield Made("chain", None)


def check_registration(study: Study, registered: str) -> Iterator[Finding]:
    if registered not in [entry.hash for entry in study.before_wave_one.ledger.entries]:
        yield fault("chain", None, "The chain does not pass through the pre-registered head before wave 1.")


def check_manifest(ledger: Ledger, name: str, data: bytes, expected: int | None) -> Iterator[Remark]:
    """`expected` is the wave that the file's place says it is for, if any."""
    manifest = json.loads(data)
    wave = int(manifest["wave"])
    entry = next((entry for entry in ledger.of(WaveDrawn) if entry.body.wave == wave), None)
    if expected not in (None, wave):
        yield fault("manifests", expected, f"{name} is the manifest of wave {wave}.")
    elif entry is None:
        message = f"{name} shows a wave that the ledger lacks: the ledger is old or was cut short."
        yield fault("manifests", wave, message)
    elif entry.hash != manifest["chain_head"]:
        message = f"{name} has another chain head: it, or the ledger up to this wave, was rewritten."
        yield fault("manifests", wave, message)
    elif any(manifest[key] != figures for key, figures in manifest_figures(ledger, entry).items()):
        yield fault("manifests", wave, f"{name} states other counts or propensities than the ledger.")
    else:
        yield Made("manifests", wave)


def check_wave(study: Study, wave: Wave, key: bytes | None) -> Iterator[Remark]:
    then = study.before(wave.entry.seq)
    yield from _check_timing(then, wave)
    yield Made("timing", wave.number)
    if problem := _wrong_rule(then, wave) or _wrong_propensities(study, then, wave):
        yield fault("probabilities", wave.number, problem)
    yield Made("probabilities", wave.number)
    if key is None or earlier_key(key, wave.number).hex() != study.commitment:
        yield fault("keys", wave.number, "The wave's key is absent, or does not hash down to the commitment.")
    else:
        yield Made("keys", wave.number)
        yield from _check_draw(study, then, wave, key)


def _check_timing(then: Study, wave: Wave) -> Iterator[Finding]:
    decision = what_is_due(then, wave.entry.time)
    saw = wave.entry.seq - 1
    step = len(then.waves) + 1
    if decision.overdue and then.waves:  # it reused the last wave's probabilities
        saw = then.waves[-1].drawn.saw
        step = then.waves[-1].drawn.step
    if decision.action != "issue" or wave.drawn.saw != saw or wave.drawn.step != step:
        message = f"The wave was not due, or did not use the outcomes then at hand. {decision.message}"
        yield fault("timing", wave.number, message)


def _wrong_rule(then: Study, wave: Wave) -> str | None:
    engine = then.engine
    if wave.drawn.rule != engine.kind or list(wave.drawn.arms) != then.design.arms:
        return f"The wave's rule or arms are not the design's ({engine.kind})."
    if wave.drawn.version != engine.rule.VERSION:
        return f"It used version {wave.drawn.version} of {engine.kind}; audit it with that release."
    return None


def _wrong_propensities(study: Study, then: Study, wave: Wave) -> str | None:
    arms = then.design.arms
    rows = study.ledger.rows("assignments", wave.entry.seq)
    profile = rows["profile"].astype(np.int64)
    weights = study.weights(wave)[:, : len(arms)]
    codes = study.ledger.rows("covariates", wave.entry.seq)["code"].reshape(len(profile), len(then.codebook))
    again = assign.propensities(then, rows["unit"], codes, wave.drawn.saw, wave.drawn.step)

    # Compare each pair of a logged and a replayed profile that some member has.
    pairs = np.unique(profile * len(again.weights) + again.profile)
    logged_profiles, replayed_profiles = np.divmod(pairs, len(again.weights))
    logged = weights[logged_profiles] / TOTAL
    replayed = again.weights[replayed_profiles] / TOTAL
    gap = np.abs(replayed - logged)
    if gap.max() > TOLERANCE or (weights.sum(1) != TOTAL).any():
        pair, arm = np.unravel_index(gap.argmax(), gap.shape)
        return f"Arm '{arms[arm]}' is logged at {logged[pair, arm]:.6f}; the data give {replayed[pair, arm]:.6f}."
    if not np.array_equal(profile, again.profile) or again.notes.evaluation != wave.drawn.notes.evaluation:
        return "The units' profiles, or the policy under evaluation, are not the rule's."
    return None


def _check_draw(study: Study, then: Study, wave: Wave, key: bytes) -> Iterator[Remark]:
    logged = study.ledger.rows("assignments", wave.entry.seq)
    members = logged["unit"]
    drawn = assign.choose_members(then, key)
    if not np.array_equal(drawn, members) or (then.units["stratum"][members] != logged["stratum"]).any():
        extra = len(np.setdiff1d(members, drawn))
        lacking = len(np.setdiff1d(drawn, members))
        message = f"The members or their strata differ: {extra:,} units are extra and {lacking:,} are lacking."
        yield fault("members", wave.number, message)
        return
    yield Made("members", wave.number)
    weights = study.weights(wave)[:, : len(then.design.arms)]
    arms = assign.choose_arms(then, key, members, logged["profile"].astype(np.int64), weights)
    wrong = np.flatnonzero(arms != logged["arm"])
    if wrong.size:
        message = f"{len(wrong):,} units, such as unit {members[wrong[0]]}, have another arm than the key gives."
        yield fault("arms", wave.number, message)
    yield Made("arms", wave.number)


def check_delivery(study: Study) -> Iterator[Remark]:
    arms = study.design.arms
    assigned = study.assignments["arm"]
    sent = study.measure(DELIVERED).value
    wrong = np.flatnonzero(~np.isnan(sent) & (sent != assigned))
    for wave in study.waves:
        own = wrong[wave.holds(wrong)]
        if not own.size:
            continue
        first = own[0]
        got = f"'{arms[int(sent[first])]}'" if sent[first] >= 0 else "something that is no arm"
        example = f"unit {study.assignments['unit'][first]} got {got} for '{arms[assigned[first]]}'"
        message = f"{len(own):,} units were sent another arm than assigned: {example}. They are analysed as assigned."
        yield fault("delivery", wave.number, message)
    for file in study.files:
        yield from (Made("delivery", number) for number in file.body.delivered)
