"""Conditional effects: each arm against the reference, for someone with given covariates."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.cells import Cells
from fieldwave.methods.policies.model import prior_precision, with_intercept

PENALTIES = 4.0 ** np.arange(7)


def linear_effects(x: Floats, scores: Floats, reference: int, new: Floats) -> Floats:
    """The doubly robust learner (Kennedy 2023): ridge regression of score differences, tuned by generalised CV."""
    x = with_intercept(x)
    differences = scores - scores[:, [reference]]
    gram = x.T @ x
    moment = x.T @ differences
    fits = []
    for penalty in PENALTIES:
        inverse = np.linalg.inv(gram + np.diag([0, *penalty * np.diag(prior_precision(x.shape[1]))[1:]]))
        error = np.square(differences - x @ inverse @ moment).sum() / (1 - np.trace(inverse @ gram) / len(x)) ** 2
        fits.append((error, penalty, inverse @ moment))
    return np.asarray(with_intercept(new) @ min(fits)[2])


def forest_effects(x: Floats, arm: Ints, outcome: Cells, vectors: Floats | None, reference: int, new: Floats) -> Floats:
    """econml's causal forest (Athey, Tibshirani and Wager 2019), with the arms centred on their logged propensities."""
    try:
        from econml.grf import CausalForest
    except ImportError:
        raise InputError("The forest learner needs the optional extra: install fieldwave with [forest].") from None
    if vectors is None:
        raise InputError("The forest learner needs a propensity column for each arm.")
    seen = outcome.n > 0
    given = np.delete(np.eye(vectors.shape[1])[arm] - vectors, reference, 1)[seen]
    y = outcome.mean[seen]
    residual = y - linear_effects(x[seen], np.column_stack([0 * y, y]), 0, x[seen])[:, 1]
    forest = CausalForest(500, min_samples_leaf=5 * vectors.shape[1], inference=False, random_state=0)
    return np.asarray(np.insert(forest.fit(x[seen], given, residual).predict(new), reference, 0, axis=1))
