"""Regressions with unit and period effects. Arrays are (unit, period); a missing outcome is NaN."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal


class Panel(NamedTuple):
    outcome: Floats
    treated: Bools  # once true, true in every later period

    def units(self, rows: Ints | Bools) -> "Panel":
        return Panel(self.outcome[rows], self.treated[rows])


def additive_fit(values: Floats, seen: Bools) -> Floats:
    """Unit effect plus period effect for every cell, fitted to the cells `seen`. `values` may be stacked."""
    values = np.where(seen, values, 0)
    weight = ratio(seen, seen.sum(1, keepdims=True))
    system = np.diag(seen.sum(0)) - seen.T @ weight
    by_unit = (weight * values).sum(-1, keepdims=True)
    by_period = (seen * (values - by_unit)).sum(-2, keepdims=True) @ np.linalg.pinv(system, 1e-10, hermitian=True)
    return np.asarray(by_unit - (weight * by_period).sum(-1, keepdims=True) + by_period)


def lagged(treated: Bools | Floats, lags: int) -> Floats:
    """(lag, unit, period): treated at least that many periods ago. Nobody was treated before the first period."""
    return np.array([np.pad(treated, ((0, 0), (lag, 0)))[:, : treated.shape[1]] for lag in range(lags + 1)], float)


def lag_effects(panel: Panel, lags: int, variance_from: Bools | None = None) -> Normal | None:
    """What each lag adds, then their sum, with errors clustered by unit; None if the design cannot tell them apart.

    `variance_from` names the units whose residuals give the variance. Each unit's residuals are those of a fit without
    it, as near as leverage tells (the CR2 correction, to first order), which matters when few units are treated.
    """
    seen = ~np.isnan(panel.outcome)
    stacked = np.concatenate([lagged(panel.treated, lags), panel.outcome[None]])
    *regressors, outcome = np.where(seen, stacked - additive_fit(stacked, seen), 0)
    x = np.array(regressors)
    own = np.einsum("aut,but->uab", x, x)
    if np.linalg.eigvalsh(own.sum(0))[0] < 1e-8:
        return None
    bread = np.linalg.inv(own.sum(0))
    totals = np.vstack([np.eye(lags + 1), np.ones(lags + 1)])
    effects = bread @ np.einsum("aut,ut->a", x, outcome)
    influence = np.einsum("aut,ut->ua", x, outcome - np.tensordot(effects, x, 1)) @ bread @ totals.T
    weight = np.einsum("ea,uab,eb->ue", totals @ bread, own, totals @ bread)  # each unit's part in each variance
    use = seen.sum(1) > 1 if variance_from is None else variance_from
    leverage = np.minimum(np.einsum("uab,ba->u", own, bread) / (lags + 1) + 1 / len(own), 0.9)[:, None]
    variance = (influence**2 / (1 - leverage))[use].sum(0) * ratio(weight.sum(0), weight[use].sum(0), np.nan)
    freedom = np.maximum(ratio(weight[use].sum(0) ** 2, (weight[use] ** 2).sum(0)) - 1, 1)
    return Normal(totals @ effects, np.sqrt(variance), np.full(lags + 2, float(seen.any(0).sum())), freedom)
