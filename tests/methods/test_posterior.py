from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

from fieldwave.methods.cells import Cells
from fieldwave.methods.posterior import COARSE, beta_prob_best, normal_prob_best, posterior


def slow_beta(a, b, arm):
    """Adaptive integration on the logit scale, with exact distribution functions."""
    others = np.arange(len(a)) != arm

    def integrand(x):
        density = np.exp(a[arm] * x - (a[arm] + b[arm]) * np.logaddexp(0, x) - special.betaln(a[arm], b[arm]))
        below = special.betainc(a, b, special.expit(x)) if x < 0 else special.betaincc(b, a, special.expit(-x))
        return density * below[others].prod()

    marks = (np.log(a / b) + np.sqrt(1 / a + 1 / b) * np.array([-8, -2, 0, 2, 8])[:, None]).ravel()
    edges = np.unique(
        np.clip([-400, *np.quantile(marks, np.linspace(0, 1, min(len(marks), 30)), method="nearest"), 400], -400, 400)
    )
    return sum(integrate.quad(integrand, low, high, epsabs=1e-11, limit=200)[0] for low, high in pairwise(edges))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, 5000], [1, 95000]),
        ([0.5, 0.3, 5000], [0.5, 2, 95000]),
        ([0.1, 0.1], [1000, 0.3]),
        ([1, 1, 1], [1, 1, 1]),
        ([1e6, 1.001e6, 3], [1e7, 1e7, 20]),
        (np.arange(200) % 17 + 40, np.arange(200) % 29 + 400),
    ],
)
def test_quadrature_is_within_a_millionth_of_adaptive_integration(a, b):
    a, b = np.array(a, float), np.array(b, float)
    arms = range(len(a))[:: max(len(a) // 4, 1)]
    assert beta_prob_best(a, b)[list(arms)] == pytest.approx([slow_beta(a, b, arm) for arm in arms], abs=1e-6)


def test_two_normals_match_the_closed_form():
    found = normal_prob_best(np.array([1e6 + 0.3, 1e6]), np.array([0.001, 1.0]))
    assert found[0] == pytest.approx(stats.norm.cdf(0.3 / np.hypot(0.001, 1)), abs=1e-8)


def test_the_simulators_grid_is_close_to_the_live_one():
    random = np.random.default_rng(0)
    n = random.integers(100, 4000, (200, 6))
    successes = random.binomial(n, 0.18)
    shapes = successes + 1.0, n - successes + 1.0
    assert np.abs(beta_prob_best(*shapes, COARSE) - beta_prob_best(*shapes)).max() < 1e-4


@pytest.mark.parametrize("binary", [True, False])
def test_lower_is_better_mirrors_higher(binary):
    n, mean = np.array([50.0, 80, 20]), np.array([0.2, 0.25, 0.4])
    spread = n * mean * (1 - mean)
    lower = posterior(Cells(n, mean, spread), binary=binary, lower=True).prob_best()
    assert lower == pytest.approx(posterior(Cells(n, 1 - mean, spread), binary=binary).prob_best(), abs=1e-9)
    assert lower.argmax() == 0
