"""A random study's logs, simulated row by row under the product's own engine. Arrays are (run, row)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwave.analysis.read_log import with_propensities
from fieldwave.methods.cells import Cells
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import Log
from fieldwave.methods.posterior import COARSE


class Rows(NamedTuple):
    arm: np.ndarray
    trait: np.ndarray  # from −1 to 1: what raises the outcome of a person, a block or a stratum
    person: np.ndarray
    stratum: np.ndarray
    outcome: np.ndarray
    chances: np.ndarray  # (run, row, arm)


def _outcomes(study, wave, arm, trait, random):
    """The mean is the wave's level, moved by the trait, plus the arm's effect."""
    widening = study.widening[wave]
    if study.outcome == "normal":
        noise = random.standard_normal(arm.shape) * (1 + study.tail * (arm % 3))
        return study.level[wave] + study.effects[arm] + widening * (2 * trait + noise)
    mean = study.base * study.level[wave] * (1 + min(0.9, 0.8 / study.base - 1 if study.base < 1 else 1) * trait)
    mean = mean + study.effects[arm]
    if study.outcome == "binary":
        return 1.0 * (random.random(arm.shape) < mean)
    if study.outcome == "count":
        dispersion = 0.05 + 2 * study.tail * widening
        return 1.0 * random.poisson(mean * random.gamma(1 / dispersion, dispersion, arm.shape))
    sigma = (0.5 + study.tail) * np.sqrt(widening) if study.outcome == "skewed" else 0.7 * widening
    amount = mean * np.exp(sigma * random.standard_normal(arm.shape) - sigma**2 / 2)
    giving = 1 if study.outcome == "skewed" else 0.5 * 0.04**study.tail
    return amount / giving * (random.random(arm.shape) < giving)


def deviation(study, random):
    """Of one outcome, over the study's waves."""
    sizes = np.array(study.design.waves.sizes)
    wave = random.choice(len(sizes), 20_000, p=sizes / sizes.sum())
    arm = random.integers(len(study.effects), size=len(wave))
    return _outcomes(study, wave, arm, random.uniform(-1, 1, len(wave)), random).std()


def _cluster_means(study, wave, arm, trait, random):
    """Of clusters with one to eight members."""
    members = random.integers(1, 9, arm.shape)
    return sum(_outcomes(study, wave, arm, trait, random) * (place < members) for place in range(8)) / members


def _arms(study, chances, random):
    shape = chances.shape[:2]
    if study.structure == "blocks":
        return np.broadcast_to(np.arange(shape[1]) % chances.shape[-1], shape)
    uniform = random.random(shape)
    if study.design.draw == "fixed" and study.structure not in ("unit propensities", "strata"):
        uniform = (np.arange(shape[1]) + uniform[:, :1]) / shape[1]
        uniform = random.permuted(uniform, axis=1)
    return (uniform[..., None] > chances.cumsum(-1)[..., :-1]).sum(-1)


def _wave(study, wave, shares, earlier, random):
    """`shares` is (run, stratum, arm), and `earlier` the rows of the wave before, if any."""
    runs, strata, arms = shares.shape
    size = study.design.waves.sizes[wave]
    structure = study.structure
    trait = random.uniform(-1, 1, (runs, size))
    stratum = ((trait + 1) / 2 * strata).astype(int)
    chances = shares[np.arange(runs)[:, None], stratum]
    if structure == "blocks":
        stratum = np.broadcast_to(np.arange(size) // arms, trait.shape)
        trait = np.take_along_axis(trait, stratum, 1)
    if structure == "unit propensities":
        chances = chances * np.exp(trait[..., None] * np.linspace(-1.5, 1.5, arms))
        chances /= chances.sum(-1, keepdims=True)
    arm = _arms(study, chances, random)
    person = np.broadcast_to(sum(study.design.waves.sizes[:wave]) + np.arange(size), trait.shape).copy()
    if earlier and structure.startswith("people"):
        back = random.permutation(earlier.arm.shape[1])[: size * 3 // 4]
        trait[:, : len(back)] = earlier.trait[:, back]
        person[:, : len(back)] = earlier.person[:, back]
        if structure == "people keep their arm":
            arm[:, : len(back)] = earlier.arm[:, back]
    outcome = (_cluster_means if structure == "clusters" else _outcomes)(study, wave, arm, trait, random)
    outcome[random.random(arm.shape) < study.missing[arm]] = np.nan
    return Rows(arm, trait, person, stratum, outcome, chances)


def _run(study, runs, random):
    engine = Engine(study.design, COARSE)
    strata = 3 if study.structure == "strata" else 1
    shape = (runs, strata, len(study.effects))
    past = engine.beliefs.nothing(runs, strata)
    waves = []
    for wave, size in enumerate(study.design.waves.sizes):
        if wave > study.delay:
            known = waves[wave - study.delay - 1]
            cell = (np.arange(runs)[:, None] * strata + known.stratum % strata) * shape[-1] + known.arm
            past = engine.beliefs.remember(past, Cells.tabulate(cell.ravel(), shape, Cells.of(known.outcome.ravel())))
        shares = engine.weights(past, wave + 1, np.full((runs, strata), -(-size // strata))) / TOTAL
        waves.append(_wave(study, wave, shares, waves[-1] if waves else None, random))
    return Rows(*(np.concatenate(field, axis=1) for field in zip(*waves, strict=True)))


def _not_yet_in(study, wave, rows, random):
    """The last third of the waves is a third complete. The first arm's good outcomes come sooner than its others."""
    recent = wave >= np.ceil(len(study.level) * 2 / 3)
    soon = (rows.arm == 0) & (rows.outcome > study.base / 2)
    return recent & (random.random(len(wave)) > np.where(soon, 0.5, 0.3))


def logs(study, runs, random):
    sizes = study.design.waves.sizes
    wave = np.repeat(np.arange(len(sizes)), sizes)
    structure = study.structure
    chunk = max(4_000_000 // (len(wave) * len(study.effects)), 1)
    for start in range(0, runs, chunk):
        for run in zip(*_run(study, min(chunk, runs - start), random), strict=True):
            rows = Rows(*run)
            outcome = rows.outcome
            if structure == "late rows":
                outcome = np.where(_not_yet_in(study, wave, rows, random), np.nan, outcome)
            log = Log(
                arms=study.design.arms,
                waves=[str(number) for number in range(len(sizes))],
                wave=wave,
                arm=rows.arm,
                outcome=Cells.of(outcome),
                assigned=np.ones(len(wave)),
                stratum=rows.stratum if structure in ("strata", "blocks") else None,
                person=rows.person if structure.startswith("people") else None,
            )
            if structure == "covariates":
                log = replace(log, covariates=np.column_stack([rows.trait, random.standard_normal((len(wave), 3))]))
            if structure == "unit propensities" and study.seed % 4 == 0:  # only the assigned arm's was logged
                yield with_propensities(log, np.take_along_axis(rows.chances, rows.arm[:, None], 1))
            else:
                yield log if structure == "people keep their arm" else with_propensities(log, rows.chances)
