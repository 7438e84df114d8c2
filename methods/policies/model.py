"""The outcome model behind contextual rules and doubly robust scores: ridge regression for each arm."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, Ints, rows_by
from fieldwave.methods.cells import units_represented

MAX_COEFFICIENTS = 5000
FOLDS = 5


def with_intercept(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def moments(x: Floats, arm: Ints, y: Floats, arms: int, weight: Floats | None = None) -> Floats:
    """For each arm, X'W[X y] over the rows whose outcome is known: (arm, feature, feature + 1)."""
    weight = ~np.isnan(y) * (1.0 if weight is None else weight)
    both = np.column_stack([x, np.nan_to_num(y)])
    return np.array([(x[rows] * weight[rows, None]).T @ both[rows] for rows in rows_by(arm, arms)])


def prior_precision(features: int) -> Floats:
    """In units of the noise's: the intercept may be anything, and all slopes together explain about a third."""
    return np.diag([0.25, *[2.0 * (features - 1)] * (features - 1)])


def require_fittable(arms: int, features: int) -> None:
    if arms * features > MAX_COEFFICIENTS:
        raise InputError(
            f"{arms} arms × {features} covariate columns is above {MAX_COEFFICIENTS:,}.", "Use fewer covariates."
        )


def coefficients(summed: Floats, likeness: Floats | None = None) -> Floats:
    """(arm, feature). `likeness` is the prior correlation of the arms' coefficients; by default they share half."""
    arms, features = summed.shape[:2]
    require_fittable(arms, features)
    system = np.kron(np.linalg.inv((1 + np.eye(arms)) / 2 if likeness is None else likeness), prior_precision(features))
    system.reshape(arms, features, arms, features)[np.arange(arms), :, np.arange(arms)] += summed[..., :-1]
    return np.asarray(np.linalg.solve(system, summed[..., -1].ravel()), float).reshape(arms, features)


def doubly_robust(
    features: Floats, wave: Ints, arm: Ints, y: Floats, propensity: Floats, arms: int, *, honest: bool
) -> Floats:
    """Scores (row, arm). `honest` models see only earlier waves, as intervals require; others are cross-fitted."""
    x, known = with_intercept(features), ~np.isnan(y)
    first = y[known & (wave == wave[known].min())] if known.any() else np.zeros(1)
    y, fold = y - first.mean(), wave if honest else np.arange(len(y)) % FOLDS
    folds = rows_by(fold, int(fold.max()) + 1)
    parts = np.array([moments(x[rows], arm[rows], y[rows], arms) for rows in folds])
    scores = np.empty((len(y), arms))
    for rows, seen in zip(folds, (parts.cumsum(0) if honest else parts.sum(0)) - parts, strict=True):
        scores[rows] = x[rows] @ coefficients(seen).T
    cell = wave * arms + arm
    rows = np.arange(len(y))
    cells = (int(wave.max()) + 1) * arms
    weight = units_represented(
        *(np.bincount(cell, each, cells).reshape(-1, arms) * 1.0 for each in (None, known))
    ).ravel()[cell]
    if not honest:  # for learning, a little bias toward the model is better than the noise of huge weights
        propensity = np.maximum(propensity, 0.5 / arms)
    scores[rows, arm] += np.nan_to_num(y - scores[rows, arm]) * weight / propensity
    return np.asarray(scores + first.mean())
