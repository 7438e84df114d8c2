"""Covariate adjustment with an outcome model that has seen only earlier waves."""

from dataclasses import replace

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio, rows_by
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.log import Log, Tally

STEADYING = 30  # degrees of freedom that draw a wave's or an arm's explained share toward the overall one


def _centred(values: Floats, group: Ints) -> Floats:
    """Columns less their group's mean."""
    _, index, counts = np.unique(group, return_inverse=True, return_counts=True)
    return values - np.column_stack([np.bincount(index, column) / counts for column in values.T])[index]


def predictions(log: Log) -> Floats:
    """Each row's predicted departure from its wave's mean, by ridge regression on within-cell variation."""
    assert log.covariates is not None
    if not (features := log.covariates.shape[1]):
        return np.zeros(len(log.wave))
    gram = features * np.eye(features)
    moment = np.zeros(features)
    predicted = np.zeros(len(log.wave))
    for rows in rows_by(log.wave, len(log.waves)):
        if len(rows):
            fitted = log.covariates[rows] @ np.linalg.solve(gram, moment)
            predicted[rows] = _centred(fitted[:, None], log.cell[rows] // len(log.arms))[:, 0]
        if len(seen := rows[log.outcome.n[rows] > 0]):
            x = _centred(log.covariates[seen], log.cell[seen])
            gram += x.T @ x
            moment += x.T @ log.outcome.mean[seen]
    return predicted


def adjusted(log: Log) -> Tally:
    """The log's tally with means net of covariates, and the share of variance left in each wave and arm."""
    if log.covariates is None or not log.covariates.size:
        return log.tally
    tally = log.tally
    net = Cells.tabulate(log.cell, log.shape, replace(log.outcome, mean=log.outcome.mean - predictions(log)))
    before, after = tally.cells.m2.sum(1), net.m2.sum(1)
    prior = STEADYING * np.nan_to_num(tally.pooled_variance)
    by_wave = ratio(after.sum(1) + prior * ratio(after.sum(), before.sum()), before.sum(1) + prior, 1.0)[:, None]
    by_arm = ratio(after.sum(0) + prior, (by_wave * before).sum(0) + prior, 1.0)
    return replace(tally, adjusted=net.mean, unexplained=by_wave * by_arm)
