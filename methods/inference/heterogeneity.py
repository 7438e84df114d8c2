"""Whether an arm's effect differs between waves."""

import numpy as np
from scipy import special

from fieldwave.methods.arrays import ratio
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.log import THIN


def differs_by_wave(pairs: Pairs, arm: int) -> float:
    """A p-value: twice the smaller of two. Cochran's Q finds any pattern, and the other test finds the one that matters
    most, that the default average and the average over units disagree.
    """
    waves = pairs.by_wave(pairs.bols_weights())
    difference, variance, weight = (each[:, arm] for each in waves)
    over_units = ratio(pairs.size[:, arm], pairs.size[:, arm].sum())
    gap = np.where(np.abs(weight - over_units) > 1e-9, weight - over_units, 0)
    p_of_gap = special.chdtrc(1, ratio((gap @ difference) ** 2, gap**2 @ variance))

    # Only where both arms have outcomes enough, and events enough, for a wave's difference to be nearly normal.
    tally = pairs.tally
    per_event = ratio(1, tally.pooled_variance) if tally.binary else 1 + ratio(tally.slope[arm] ** 2, tally.variance[arm])
    inverse_n = np.maximum(pairs.arm.inverse_n, pairs.base.inverse_n)[:, arm]
    precision = ratio(inverse_n * per_event * THIN <= 1, variance)
    mean = ratio(precision @ difference, precision.sum())
    freedom = np.count_nonzero(precision) - 1
    p_of_q = special.chdtrc(freedom, precision @ (difference - mean) ** 2) if freedom > 0 else 1.0
    return float(min(2 * p_of_gap, 2 * p_of_q, 1))
