"""Whether an arm's effect differs between waves."""

import numpy as np
from scipy import special

from fieldwave.methods.arrays import ratio
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.tally import THIN

ALIKE = 0.02  # two sets of weights that differ by less in all are the same


def differs_by_wave(pairs: Pairs, arm: int) -> float:
    """The least p-value of up to three tests, times their number.

    Cochran's Q finds any pattern. The others are stronger where it matters most: they hold the average over units
    against the default one, and against one in which small waves count for more.
    """
    if pairs.tally.people is not None:  # then the waves are not independent, and nothing is tested
        return 1.0
    difference, variance, weight = (each[:, arm] for each in pairs.by_wave)
    size = pairs.size[:, arm]
    found = []
    for other in (weight, ratio(np.sqrt(size), np.sqrt(size).sum())):
        gap = other - ratio(size, size.sum())
        if np.abs(gap).sum() > ALIKE:
            found.append(special.chdtrc(1, ratio((gap @ difference) ** 2, gap**2 @ variance)))

    # Q takes the waves in which both arms have outcomes enough, and events enough, for a nearly normal difference.
    tally = pairs.tally
    per_event = 1 + ratio(tally.slope[arm] ** 2, tally.variance[arm])
    if tally.binary:
        per_event = ratio(1, tally.pooled_variance)
    inverse_n = np.maximum(pairs.arm.inverse_n, pairs.base.inverse_n)[:, arm]
    precision = ratio(inverse_n * per_event * THIN <= 1, variance)
    if freedom := max(np.count_nonzero(precision) - 1, 0):
        mean = precision @ difference / precision.sum()
        found.append(special.chdtrc(freedom, precision @ (difference - mean) ** 2))
    return float(min(min(found) * len(found), 1)) if found else 1.0
