"""Conditional effects: each arm against the reference, for someone with given covariates."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.policies.model import prior_precision, with_intercept
from fieldwave.methods.policies.valuation import Scored

PENALTIES = 4.0 ** np.arange(7)


def linear_effects(x: Floats, scores: Floats, weight: Floats, reference: int, new: Floats) -> Floats:
    """The doubly robust learner (Kennedy 2023): ridge regression of score differences, tuned by generalised CV."""
    root = np.sqrt(weight)[:, None]
    x = with_intercept(x) * root
    differences = (scores - scores[:, [reference]]) * root
    gram = x.T @ x
    moment = x.T @ differences
    fits = []
    for penalty in PENALTIES:
        inverse = np.linalg.inv(gram + np.diag([0, *penalty * np.diag(prior_precision(x.shape[1]))[1:]]))
        unspent = 1 - np.trace(inverse @ gram) / len(x)
        error = ratio(np.square(differences - x @ inverse @ moment).sum(), unspent**2, np.inf)
        fits.append((float(error), penalty, inverse @ moment))
    return np.asarray(with_intercept(new) @ min(fits)[2])


def forest_effects(x: Floats, data: Scored, reference: int, new: Floats) -> Floats:
    """econml's causal forest (Athey, Tibshirani and Wager 2019), with the arms centred on their logged propensities."""
    try:
        from econml.grf import CausalForest
    except ImportError:
        raise InputError("The forest learner needs the optional extra: install fieldwave with [forest].") from None
    if data.vectors is None:
        raise InputError("The forest learner needs a propensity column for each arm.")
    arms = data.vectors.shape[1]
    given = np.delete(np.eye(arms)[data.arm] - data.vectors, reference, 1)
    y = data.outcome
    residual = y - linear_effects(x, np.column_stack([0 * y, y]), data.response, 0, x)[:, 1]
    forest = CausalForest(500, min_samples_leaf=5 * arms, inference=False, random_state=0)
    forest.fit(x, given, residual, sample_weight=data.response)
    return np.asarray(np.insert(forest.predict(new), reference, 0, axis=1))
