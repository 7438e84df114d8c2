"""The value of a policy, from a log's doubly robust scores.

A row's score for an arm is an unbiased guess at its outcome under that arm: a model's prediction, plus the model's
error over the propensity if the row got the arm. A contrast (row, arm) is the probability that the policy gives each
row each arm, less that of a rival policy if there is one.
"""

from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.inference.log import THIN, Log
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.policies import value
from fieldwave.methods.policies.model import doubly_robust


class Scored(NamedTuple):
    """Some rows of a log, with their doubly robust scores (row, arm)."""

    scores: Floats
    wave: Ints  # counted from these rows' first wave
    vectors: Floats | None  # (row, arm) propensities, if every arm's is known
    arm: Ints
    observed: Bools
    binary: bool

    def involved(self, contrast: Floats) -> Bools:
        """Which rows got an arm that the contrast gives them."""
        return np.asarray(contrast[np.arange(len(self.arm)), self.arm] != 0)


class Valuation(NamedTuple):
    """A contrast's value, and how the rows were weighted: "contextual", "by wave", "equal", or "" if none was used."""

    weights: str
    statistic: Normal


def propensity_vectors(log: Log, rows: Bools) -> Floats | None:
    """Every arm's propensity (row, arm) for the chosen rows, or None if the log does not tell them all."""
    if log.vectors is not None and log.profile is not None:
        return log.vectors[log.profile[rows]]
    if log.table is None:
        return None
    arms = len(log.arms)
    wave_and_stratum = log.cell[rows] // arms
    vectors = log.table.reshape(-1, arms)[wave_and_stratum]
    if np.isnan(vectors).any():
        return None
    return vectors


def scored(log: Log, rows: Bools, *, honest: bool = True) -> Scored:
    """The chosen rows with their scores.

    If `honest`, each wave's model is fitted to all of the log's earlier waves. If not, it is cross-fitted among
    the chosen rows, which serves for learning a policy but not for its interval.
    """
    if log.propensity is None or log.outcome.n.max() > 1:
        raise InputError(
            Phrase("Policies are evaluated from one row a unit, with propensities that pass ", Command("audit"), ".")
        )
    used = np.ones(len(rows), bool) if honest else rows
    observed = log.outcome.n > 0
    outcome = np.where(observed, log.outcome.mean, np.nan)
    covariates = log.covariates
    if covariates is None:
        covariates = np.empty((len(outcome), 0))
    scores = doubly_robust(
        covariates[used],
        log.wave[used],
        log.arm[used],
        outcome[used],
        log.propensity[used],
        len(log.arms),
        honest=honest,
    )
    _, wave = np.unique(log.wave[rows], return_inverse=True)
    return Scored(
        scores=scores[rows[used]],
        wave=wave,
        vectors=propensity_vectors(log, rows),
        arm=log.arm[rows],
        observed=observed[rows],
        binary=log.binary,
    )


def informative_waves(data: Scored, contrast: Floats) -> Bools:
    """Waves in which the contrast was possible and its arms have outcomes. Elsewhere a score is only the model."""
    arms = contrast.shape[1]
    waves = data.wave.max() + 1
    cell = data.wave * arms + data.arm
    involved = data.involved(contrast)
    assigned = np.bincount(cell, involved, waves * arms).reshape(waves, arms)
    observed = np.bincount(cell, involved & data.observed, waves * arms).reshape(waves, arms)
    if observed.sum() == 0 and contrast.any():
        return np.zeros(waves, bool)

    # A few units may lack outcomes by chance. An arm is silent if THIN or more got it and none has one.
    silent_in_wave = (observed == 0) & (assigned >= THIN)
    silent_throughout = (observed.sum(0) == 0) & (assigned.sum(0) >= THIN)
    informative = ~(silent_in_wave | silent_throughout).any(1)
    if data.vectors is not None:
        needs_closed_arm = ((contrast != 0) & (data.vectors == 0)).any(1)
        informative &= np.bincount(data.wave, needs_closed_arm) == 0
    return np.asarray(informative)


def policy_value(data: Scored, contrast: Floats, replayed: Iterable[Floats] | None = None) -> Valuation:
    """The contrast's value, with the best weights that the log allows.

    `replayed` yields, for each wave, the propensities (row, arm) that its rule would have given all of the rows.
    """
    waves = informative_waves(data, contrast)
    rows = waves[data.wave]
    if not rows.any():
        return Valuation("", Normal(np.zeros(1), np.zeros(1), np.zeros(1)))
    score = np.einsum("ik,ik->i", contrast, data.scores)[rows]
    renumbered = waves.cumsum() - 1
    wave = renumbered[data.wave[rows]]
    if replayed is not None:
        weights = "contextual"
        by_wave = (value.difficulty(contrast, vectors)[rows] for vectors in compress(replayed, waves))
        found = value.contextual_value(score, wave, by_wave)
    elif data.vectors is not None:
        weights = "by wave"
        difficulty = value.difficulty(contrast, data.vectors)[rows]
        found = value.weighted_value(score, wave, value.wave_weights(wave, difficulty))
    else:
        weights = "equal"
        found = value.weighted_value(score, wave, value.wave_weights(wave, None))
    _, se = found.at(found.estimate)
    variance = se**2 + _variance_of_unseen_events(data, contrast, rows)
    return Valuation(weights, Normal(found.estimate, np.sqrt(variance), found.waves))


def _variance_of_unseen_events(data: Scored, contrast: Floats, rows: Bools) -> float:
    """What two more events in each arm would add to the variance of a binary outcome's value.

    An arm without events has scores that never vary. This makes its interval as wide as the rule of three.
    """
    counted = data.observed & data.involved(contrast)
    outcomes = np.bincount(data.arm[rows], counted[rows], contrast.shape[1])
    arm_share = np.abs(contrast[rows]).mean(0)
    return float(2 * data.binary * np.square(arm_share / (outcomes + 2)).sum())


def value_row(found: Valuation, question: Question, *, tested: bool) -> dict[str, Any]:
    """A row for a table of policies. It has a p-value only if `tested`, as a difference between policies is."""
    result = found.statistic.infer(question)
    return {
        "estimate": result.estimate.item(),
        "se": result.se.item(),
        "ci_low": result.ci_low.item(),
        "ci_high": result.ci_high.item(),
        "p": result.p.item() if tested else np.nan,
        "weights": found.weights,
    }
