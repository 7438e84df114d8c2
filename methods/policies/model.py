"""The outcome model behind contextual rules and doubly robust scores: ridge regression for each arm."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, Ints, rows_by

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


def prior_system(arms: int, features: int, likeness: Floats | None = None) -> Floats:
    """The prior precision of all arms' coefficients. `likeness` is their correlation; by default they share half."""
    require_fittable(arms, features)
    correlation = (1 + np.eye(arms)) / 2 if likeness is None else likeness
    return np.kron(np.linalg.inv(correlation), prior_precision(features))


def coefficients(summed: Floats, likeness: Floats | None = None) -> Floats:
    """(arm, feature), from `moments`."""
    arms, features = summed.shape[:2]
    system = prior_system(arms, features, likeness)
    system.reshape(arms, features, arms, features)[np.arange(arms), :, np.arange(arms)] += summed[..., :-1]
    return np.asarray(np.linalg.solve(system, summed[..., -1].ravel()), float).reshape(arms, features)


def doubly_robust(features: Floats, wave: Ints, arm: Ints, y: Floats, propensity: Floats, arms: int) -> Floats:
    """The cross-fitted scores (row, arm) that rules steer by. `y` has no missing values."""
    x = with_intercept(features)
    centre = y[wave == wave.min()].mean()
    y = y - centre
    fold = np.arange(len(y)) % FOLDS
    folds = rows_by(fold, int(fold.max()) + 1)
    parts = np.array([moments(x[rows], arm[rows], y[rows], arms) for rows in folds])
    scores = np.empty((len(y), arms))
    for rows, seen in zip(folds, parts.sum(0) - parts, strict=True):
        scores[rows] = x[rows] @ coefficients(seen).T
    rows = np.arange(len(y))
    # For learning, a little bias toward the model is better than the noise of huge weights.
    scores[rows, arm] += (y - scores[rows, arm]) / np.maximum(propensity, 0.5 / arms)
    return np.asarray(scores + centre)
