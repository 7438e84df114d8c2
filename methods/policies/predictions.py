"""The outcome model behind reported values: each row's outcome under every arm, predicted without that row."""

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, rows_by
from fieldwave.methods.policies.model import moments, prior_system, with_intercept

LEVEL_PRECISION = 5.0  # a wave's own level is drawn toward the usual one as if by so many rows


def informative_columns(features: Floats) -> Floats:
    """Without the columns that are 0 in all of these rows. Rows that are left out then leave no trace in a prior."""
    return features[:, features.any(0)]


def left_out_predictions(features: Floats, wave: Ints, arm: Ints, y: Floats, arms: int) -> Floats:
    """(row, arm), from a ridge regression for each arm with a level for each wave. `y` has no missing values.

    A row's model is fitted to the earlier waves and to the other rows of its own wave. None of those depends on the
    row's arm or outcome, as later waves do, so doubly robust scores stay unbiased.
    """
    x = with_intercept(informative_columns(features))
    width = x.shape[1]
    centre = y[wave == wave.min()].mean()
    y = y - centre
    # The normal equations. The last unknown is the level of the wave in hand.
    system = np.pad(prior_system(arms, width), (0, 1))
    target = np.zeros(len(system))
    predicted = np.empty((len(y), arms))
    for rows in rows_by(wave, int(wave.max()) + 1):
        if not len(rows):
            continue
        summed = moments(x[rows], arm[rows], y[rows], arms)
        for index, own in enumerate(summed):
            block = slice(index * width, (index + 1) * width)
            system[block, block] += own[:, :-1]
        system[-1, :-1] = system[:-1, -1] = summed[:, 0, :-1].ravel()
        system[-1, -1] = len(rows) + LEVEL_PRECISION
        target[:-1] += summed[..., -1].ravel()
        target[-1] = y[rows].sum()
        predicted[rows] = _without_own_row(system, target, x[rows], arm[rows], y[rows])
        # Eliminate this wave's level, which keeps what the wave says about the coefficients.
        per_level = system[:, -1] / system[-1, -1]
        target -= per_level * target[-1]
        system -= np.outer(per_level, system[-1])
    return np.asarray(predicted + centre)


def pooled_predictions(features: Floats, wave: Ints, arm: Ints, y: Floats, arms: int) -> Floats:
    """The same from the other rows of all waves. It is more precise, which serves learning but not an interval."""
    as_one = np.zeros_like(wave)
    first_guess = left_out_predictions(features, as_one, arm, y, arms)
    residual = y - first_guess[np.arange(len(y)), arm]
    level = (np.bincount(wave, residual) / (np.bincount(wave) + LEVEL_PRECISION))[wave]
    return np.asarray(left_out_predictions(features, as_one, arm, y - level, arms) + level[:, None])


def _without_own_row(system: Floats, target: Floats, x: Floats, arm: Ints, y: Floats) -> Floats:
    """One wave's fitted values (row, arm), less what each row itself contributes to them."""
    width = x.shape[1]
    arms = (len(system) - 1) // width
    inverse = np.linalg.inv(system)
    inverse[:-1:width] += inverse[-1]  # adds the wave's level to every arm's intercept
    fitted = x @ (inverse[:-1] @ target).reshape(arms, width).T
    inverse[:, :-1:width] += inverse[:, -1:]
    for index, rows in enumerate(rows_by(arm, arms)):
        block = inverse[index * width : (index + 1) * width, :-1]
        influence = np.einsum("ikp,ip->ik", (x[rows] @ block).reshape(len(rows), arms, width), x[rows])
        surprise = (y[rows] - fitted[rows, index]) / (1 - influence[:, index])
        fitted[rows] -= influence * surprise[:, None]
    return np.asarray(fitted)
