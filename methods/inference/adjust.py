"""Covariate adjustment, with an outcome model that has never seen the outcome that it predicts."""

from dataclasses import replace

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio, rows_by
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import merged_waves
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.tally import Tally

STEADYING = 30  # degrees of freedom that draw a wave's or an arm's explained share toward the overall one
FOLDS = 5  # of people, where they appear in several rows
STAGE = 50  # the model is fitted again once so many more outcomes have come


def _centred(values: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Columns less their group's mean, and the size of each row's group."""
    _, index, counts = np.unique(group, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(index, column) / counts for column in values.T])
    return values - means[index], counts[index] * 1.0


def predictions(log: Log) -> Floats:
    """Each observed row's predicted departure from the rows of its time, by ridge regression within cells.

    The model is fitted to earlier waves. The first outcomes have none, so each is predicted from the others.
    """
    assert log.covariates is not None
    predicted = np.zeros(len(log.wave))
    features = log.covariates.shape[1]
    seen = np.flatnonzero(log.outcome.n > 0)
    if not features or not len(seen):
        return predicted
    tally = log.tally
    stage = merged_waves(tally.heard.sum((1, 2)), STAGE)[log.wave]
    cells_show_spread = tally.freedom.sum() >= len(seen) / 2  # not so in matched pairs, or in waves of one unit
    cell = log.cell if cells_show_spread else log.arm
    block = log.cell // len(log.arms) if cells_show_spread else stage

    fold = np.zeros(len(log.wave), np.int64)
    if log.person is not None:
        fold[seen] = np.unique(log.person[seen], return_inverse=True)[1] % FOLDS
    prior = features * np.eye(features)
    sums = np.zeros((int(fold.max()) + 1, features, features + 1))  # X'[X y] of each fold's rows so far
    for place, members in enumerate(filter(len, rows_by(stage[seen], int(stage.max()) + 1))):
        rows = seen[members]
        departures, _ = _centred(log.covariates[rows], block[rows])
        both, sizes = _centred(np.column_stack([log.covariates[rows], log.outcome.mean[rows]]), cell[rows])
        earlier = sums.sum(0)
        sums += [both[own, :-1].T @ both[own] for own in rows_by(fold[rows], len(sums))]
        if log.person is not None:  # from other people's rows, as a person's own earlier ones hold this outcome too
            slopes = np.array([_slopes(sums.sum(0) - own, prior) for own in sums])
            predicted[rows] = np.einsum("ip,ip->i", departures, slopes[fold[rows]])
        elif place == 0:
            inverse = np.linalg.inv(prior + sums[0, :, :-1])
            predicted[rows] = _from_the_others(departures, both[:, :-1], both[:, -1], sizes, inverse)
        else:
            predicted[rows] = departures @ _slopes(earlier, prior)
    return predicted


def _slopes(sums: Floats, prior: Floats) -> Floats:
    return np.asarray(np.linalg.solve(prior + sums[:, :-1], sums[:, -1]), float)


def _from_the_others(departures: Floats, x: Floats, y: Floats, sizes: Floats, inverse: Floats) -> Floats:
    """Each row's prediction under the slopes fitted without it. `x` and `y` are centred in cells of `sizes`."""
    slopes = inverse @ (x.T @ y)
    pull = x @ inverse
    leverage = np.einsum("ip,ip->i", pull, x) + 1 / sizes
    own_part = np.einsum("ip,ip->i", pull, departures) * ratio(y - x @ slopes, 1 - leverage)
    return np.asarray(departures @ slopes - own_part)


def net_outcomes(log: Log) -> Floats:
    """Each row's outcome, less what its covariates predict."""
    if log.covariates is None or not log.covariates.size:
        return log.outcome.mean
    return log.outcome.mean - predictions(log)


def adjusted(log: Log, outcomes: Floats) -> Tally:
    """The log's tally with the means of the net `outcomes`, and the share of variance left in each wave and arm."""
    tally = log.tally
    if outcomes is log.outcome.mean:
        return tally
    net = Cells.tabulate(log.cell, log.shape, replace(log.outcome, mean=outcomes))
    before, after = tally.cells.m2.sum(1), net.m2.sum(1)
    prior = STEADYING * tally.pooled_variance
    by_wave = ratio(after.sum(1) + prior * ratio(after.sum(), before.sum(), 1.0), before.sum(1) + prior, 1.0)[:, None]
    by_arm = ratio(after.sum(0) + prior, (by_wave * before).sum(0) + prior, 1.0)
    of_predictions = ratio(log.outcome.n @ (log.outcome.mean - outcomes) ** 2, log.outcome.n.sum())
    totals = net.pooled((0, 1))
    least = np.minimum(of_predictions, ratio(totals.m2, totals.n - 1, np.inf))
    return replace(
        tally, adjusted=net.mean, unexplained=by_wave * by_arm, least_variance=least, people=log.people(outcomes)
    )
