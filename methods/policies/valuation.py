"""The value of a policy, from a log's doubly robust scores.

A row's score for an arm is an unbiased guess at its outcome under that arm: a model's prediction, plus the model's
error over the propensity if the row got the arm. A contrast (row, arm) is the probability that the policy gives each
row each arm, less that of a rival policy if there is one. Only rows with an outcome take part.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies import value
from fieldwave.methods.policies.evidence import Evidence, Measured, measure, stakes
from fieldwave.methods.policies.predictions import left_out_predictions, pooled_predictions
from fieldwave.methods.policies.response import Response

Replayed = Callable[[int], Floats]  # a wave's position: the propensities (row, arm) that its rule gives the scored rows


@dataclass(frozen=True)
class Scored:
    """Rows of a log that have an outcome, with what their scores are made of."""

    row: Ints  # its place in the log
    wave: Ints
    arm: Ints
    outcome: Floats
    features: Floats  # (row, feature)
    predicted: Floats  # (row, arm)
    propensity: Floats  # of its arm, among the arms that are not silent in its wave
    response: Floats  # its weight for unequal response
    vectors: Floats | None  # (row, arm) logged propensities, if every arm's is known
    silent: Bools  # (wave, arm), for all of the log's waves
    binary: bool

    def where(self, rows: Bools) -> Self:
        per_row = ("row", "wave", "arm", "outcome", "features", "predicted", "propensity", "response")
        vectors = None if self.vectors is None else self.vectors[rows]
        return replace(self, vectors=vectors, **{name: getattr(self, name)[rows] for name in per_row})

    def own(self, by_arm: Floats) -> Floats:
        """From (row, arm): each row's entry for the arm that it got."""
        return by_arm[np.arange(len(self.arm)), self.arm]

    def learning_scores(self) -> Floats:
        """(row, arm). For learning, a little bias toward the model is better than the noise of huge weights."""
        arms = self.predicted.shape[1]
        propensity = np.maximum(self.propensity, 0.5 / arms)
        scores = pooled_predictions(self.features, self.wave, self.arm, self.outcome, arms)
        scores[np.arange(len(scores)), self.arm] += (self.outcome - self.own(scores)) / propensity
        return scores

    def evidence(self, contrast: Floats) -> Evidence:
        pull = self.own(contrast) / self.propensity
        score = np.einsum("ik,ik->i", contrast, self.predicted) + pull * (self.outcome - self.own(self.predicted))
        return Evidence(score, pull, stakes(contrast), self.response, self.outcome, self.wave)


class Valuation(NamedTuple):
    """A contrast's value, and how the rows were weighted: "contextual", "by wave", "equal", or "" if none was used."""

    weights: str
    measured: Measured

    def row(self, question: Question, *, tested: bool) -> dict[str, Any]:
        """For a table of policies. It has a p-value only if `tested`, as a difference between policies is."""
        row = self.measured.row(question) | {"weights": self.weights}
        return row if tested else row | {"p": np.nan}


def _propensity_vectors(log: Log, rows: Ints) -> Floats | None:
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


def scored(log: Log) -> Scored:
    """The log's rows that have an outcome. There must be some."""
    if log.propensity is None or log.outcome.n.max() > 1:
        raise InputError(
            Phrase("Policies are evaluated from one row a unit, with propensities that pass ", Command("audit"), ".")
        )
    observed = log.outcome.n > 0
    rows = np.flatnonzero(observed)
    wave, arm, outcome = log.wave[rows], log.arm[rows], log.outcome.mean[rows]
    features = np.empty((len(rows), 0)) if log.covariates is None else log.covariates[rows]
    predicted = left_out_predictions(features, wave, arm, outcome, len(log.arms))
    vectors = _propensity_vectors(log, rows)
    response = Response.of(log.wave, log.arm, observed, len(log.arms))
    silent = response.silent

    # The units of a silent arm leave no rows, so those of the other arms stand for them too.
    shares = ratio(response.assigned, response.assigned.sum(1, keepdims=True))[wave] if vectors is None else vectors
    heard = np.maximum(1 - (shares * silent[wave]).sum(1), log.propensity[rows])
    return Scored(
        row=rows,
        wave=wave,
        arm=arm,
        outcome=outcome,
        features=features,
        predicted=np.clip(predicted, 0, 1) if log.binary else predicted,
        propensity=log.propensity[rows] / heard,
        response=response.weights[wave, arm] / heard,
        vectors=vectors,
        silent=silent,
        binary=log.binary,
    )


def informative_rows(data: Scored, contrast: Floats) -> Bools:
    """The rows of the waves in which the contrast was possible and its arms have outcomes."""
    lacking = data.silent[data.wave]
    if data.vectors is not None:
        lacking |= data.vectors == 0
    spoilt = data.wave[((contrast != 0) & lacking).any(1)]
    rows = ~np.isin(data.wave, spoilt)
    if contrast[rows].any() and not data.own(contrast)[rows].any():  # the scores would be only the model
        rows[:] = False
    return rows


def policy_value(data: Scored, contrast: Floats, replayed: Replayed | None = None) -> Valuation:
    """The contrast's value, with the best weights that the log allows."""
    rows = informative_rows(data, contrast)
    if not rows.any():
        return Valuation("", Measured.nothing())
    data, contrast = data.where(rows), contrast[rows]
    weight_error: Floats | float = 0
    if replayed is not None:
        name = "contextual"
        waves, wave = np.unique(data.wave, return_inverse=True)
        hardness = (value.difficulty(contrast, replayed(int(each))[rows]) for each in waves)
        weight = value.contextual_weights(wave, hardness)
    elif data.vectors is not None:
        name = "by wave"
        difficulty = value.difficulty(contrast, data.vectors)
        weight = value.wave_weights(data.wave, difficulty)
        weight_error = value.wave_weight_errors(data.wave, difficulty)
    else:
        name = "equal"
        weight = np.ones(len(data.wave))
    is_difference = np.allclose(contrast.sum(1), 0)
    bounds = (-1, 1) if is_difference else (0, 1)
    return Valuation(name, measure(data.evidence(contrast), weight, weight_error, binary=data.binary, bounds=bounds))


def weights_by_wave(data: Scored, contrast: Floats) -> Floats:
    hardness = None if data.vectors is None else value.difficulty(contrast, data.vectors)
    return value.wave_weights(data.wave, hardness)
