"""What a simulated coverage of 95% intervals is held to."""

import numpy as np
import pytest


def slack(runs):
    """Three Monte Carlo errors of a coverage of 95%. Too few runs to tell that from 92% are refused."""
    three_errors = 3 * np.sqrt(0.05 * 0.95 / runs)
    assert three_errors <= 0.03, f"{runs} runs would accept a coverage of {0.95 - three_errors:.1%}"
    return three_errors


def nominal(runs):
    """Equals any coverage, or array of them, that is within the slack of 95% on either side."""
    return pytest.approx(0.95, abs=slack(runs))
