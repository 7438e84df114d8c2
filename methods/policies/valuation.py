"""The value of a policy, from a log's doubly robust scores."""

from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.inference.log import THIN, Log
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.policies import value
from fieldwave.methods.policies.model import doubly_robust


class Scored(NamedTuple):
    """Some rows of a log, with doubly robust scores (row, arm) whose model saw only earlier waves."""

    scores: Floats
    wave: Ints  # counted from these rows' first wave
    vectors: Floats | None
    arm: Ints
    observed: Bools
    binary: bool

    def involved(self, contrast: Floats) -> Bools:
        """Which rows got an arm that the contrast gives them."""
        return np.asarray(contrast[np.arange(len(self.arm)), self.arm] != 0)


def propensity_vectors(log: Log, rows: Bools) -> Floats | None:
    if log.vectors is not None and log.profile is not None:
        return log.vectors[log.profile[rows]]
    found = None if log.table is None else log.table.reshape(-1, len(log.arms))[log.cell[rows] // len(log.arms)]
    return None if found is None or np.isnan(found).any() else found


def scored(log: Log, rows: Bools, *, honest: bool = True) -> Scored:
    if log.propensity is None or log.outcome.n.max() > 1:
        raise InputError("Policies are evaluated from one row a unit, with propensities that pass `fieldwave audit`.")
    use = np.ones(len(rows), bool) if honest else rows
    y = np.where(log.outcome.n > 0, log.outcome.mean, np.nan)
    x = np.empty((len(y), 0)) if log.covariates is None else log.covariates
    scores = doubly_robust(
        x[use], log.wave[use], log.arm[use], y[use], log.propensity[use], len(log.arms), honest=honest
    )
    wave = np.unique(log.wave[rows], return_inverse=True)[1]
    return Scored(
        scores[rows[use]], wave, propensity_vectors(log, rows), log.arm[rows], log.outcome.n[rows] > 0, log.binary
    )


def informative_waves(data: Scored, contrast: Floats) -> Bools:
    """Waves in which the contrast was possible and its arms have outcomes. Elsewhere a score is only the model."""
    needed, arms = data.involved(contrast), contrast.shape[1]
    cells = (data.wave.max() + 1) * arms
    assigned, observed = (
        np.bincount(data.wave * arms + data.arm, each, cells).reshape(-1, arms)
        for each in (needed, needed & data.observed)
    )
    blank = (observed == 0) & ((assigned >= THIN) | (observed.sum(0) == 0) & (assigned.sum(0) >= THIN))
    closed = np.zeros(len(data.wave)) if data.vectors is None else ((contrast != 0) & (data.vectors == 0)).any(1)
    return np.asarray(
        ~blank.any(1) & (np.bincount(data.wave, closed) == 0) & (observed.sum() > 0 or not contrast.any())
    )


def policy_value(data: Scored, contrast: Floats, replayed: Iterable[Floats] | None = None) -> tuple[str, Normal]:
    """The best weights that the log allows. `replayed` yields each wave's propensities for all of the rows."""
    waves = informative_waves(data, contrast)
    if not (rows := waves[data.wave]).any():
        return "", Normal(np.zeros(1), np.zeros(1), np.zeros(1))
    score = np.einsum("ik,ik->i", contrast, data.scores)[rows]
    wave = (waves.cumsum() - 1)[data.wave[rows]]
    if replayed is not None:
        hardness = (value.difficulty(contrast, each)[rows] for each in compress(replayed, waves))
        name = "contextual"
        found = value.contextual_value(score, wave, hardness)
    else:
        own = None if data.vectors is None else value.difficulty(contrast, data.vectors)[rows]
        name = "equal" if own is None else "by wave"
        found = value.weighted_value(score, wave, value.wave_weights(wave, own))
    # An arm without events has scores that never vary. Two events more make its interval as wide as the rule of three.
    seen = np.bincount(data.arm[rows], (data.observed & data.involved(contrast))[rows], contrast.shape[1])
    doubt = 2 * data.binary * np.square(np.abs(contrast[rows]).mean(0) / (seen + 2)).sum()
    return name, Normal(found.estimate, np.sqrt(found.at(found.estimate)[1] ** 2 + doubt), found.waves)


def value_row(found: tuple[str, Normal], question: Question, *, tested: bool) -> dict[str, Any]:
    result = found[1].infer(question)
    row = {name: float(getattr(result, name)[0]) for name in ("estimate", "se", "ci_low", "ci_high", "p")}
    return row | {"p": row["p"] if tested else np.nan, "weights": found[0]}
