"""Missing outcomes: whether they differ by arm, and how far they could move a contrast."""

from dataclasses import replace

import numpy as np

from fieldwave.methods.arrays import Floats, ratio, rows_by
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.log import Log, Tally


def missingness(log: Log) -> Log:
    """The same log with "the outcome is missing" as its outcome."""
    rate = 1 - ratio(log.outcome.n, log.assigned, 1.0)
    return replace(log, outcome=Cells(log.assigned, rate, log.assigned * rate * (1 - rate)), covariates=None)


def lee_bounds(log: Log, reference: int) -> Floats:
    """Lee's (2009) bounds (arm, 2) on the effect among units that would report under either arm.

    Both arms are reweighted to one mix of waves, with BOLS's weights, before the better observed arm is trimmed.
    """
    tally, rows = log.tally, rows_by(log.arm, len(log.arms))
    bounds = np.full((len(log.arms), 2), np.nan)
    for arm in range(len(log.arms)):
        weight = _shared_weight(tally, arm, reference)
        if arm == reference or not weight.any():
            continue
        (y, w), (base_y, base_w) = (_distribution(log, rows[k], weight) for k in (arm, reference))
        if keep := min(w.sum(), base_w.sum()):
            bounds[arm] = (
                _lowest(y, w, keep) - _lowest(base_y[::-1], base_w[::-1], keep),
                _lowest(y[::-1], w[::-1], keep) - _lowest(base_y, base_w, keep),
            )
    return bounds


def _shared_weight(tally: Tally, arm: int, reference: int) -> Floats:
    """The weight of one unit of each cell."""
    a, b = tally.assigned[..., [arm]], tally.assigned[..., [reference]]
    size = tally.size * (a > 0) * (b > 0)
    share = ratio(size, size.sum(1, keepdims=True))
    return ratio(ratio(share, np.sqrt(ratio(share**2 * (a + b), a * b).sum(1, keepdims=True))), tally.assigned).ravel()


def _distribution(log: Log, rows: np.ndarray, weight: Floats) -> tuple[Floats, Floats]:
    """Sorted outcomes and their weights."""
    y = log.outcome.mean[rows]
    w = log.outcome.n[rows] * weight[log.cell[rows]]
    if log.binary:
        return np.array([0.0, 1.0]), np.array([w @ (1 - y), w @ y])
    order = np.argsort(y)
    return y[order], w[order]


def _lowest(y: Floats, w: Floats, keep: float) -> float:
    return float(np.clip(keep - (w.cumsum() - w), 0, w) @ y / keep)
