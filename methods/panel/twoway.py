"""Regressions with unit and period effects. Arrays are (unit, period); a missing outcome is NaN."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal

FEW_UNITS = 10  # on one side of a comparison


class Panel(NamedTuple):
    outcome: Floats
    treated: Bools  # once true, true in every later period

    def units(self, rows: Ints | Bools) -> "Panel":
        return Panel(self.outcome[rows], self.treated[rows])


class LagFit(NamedTuple):
    """Each array has an entry for each lag, and a last one for their sum."""

    estimate: Floats
    se: Floats
    periods: Floats
    freedom: Floats
    largest_share: Floats  # of the variance that one unit would give, if all were equally noisy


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
    """`fit_lags` for consecutive periods, as a statistic."""
    fit = fit_lags(panel.outcome, lagged(panel.treated, lags), variance_from)
    if fit is None:
        return None
    return Normal(fit.estimate, fit.se, fit.periods, fit.freedom)


def fit_lags(outcome: Floats, exposure: Floats, variance_from: Bools | None = None) -> LagFit | None:
    """What each lag adds, then their sum, with errors clustered by unit; None if the design cannot tell them apart.

    `exposure` is as `lagged` gives it, and `variance_from` names the units whose residuals give the variance. Each
    unit's residuals are those of a fit without it, as near as leverage tells (the CR2 correction, to first order),
    which matters when few units are treated.
    """
    lags = len(exposure) - 1
    seen = ~np.isnan(outcome)
    if not seen.any():
        return None
    stacked = np.concatenate([exposure, outcome[None]])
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
    periods = np.full(lags + 2, float(seen.any(0).sum()))
    return LagFit(totals @ effects, np.sqrt(variance), periods, freedom, weight.max(0) / weight.sum(0))


def small_sample(fit: LagFit, panel: Panel) -> Normal:
    """The fit as a statistic that allows for few units. Its standard error is 0 where none can be had.

    A unit's residuals cannot show the noise of an estimate that rests mostly on that unit. With few units on one
    side, that side sets the degrees of freedom.
    """
    alone = fit.largest_share > 0.5 + 1e-9
    se = np.where(alone, 0, np.nan_to_num(fit.se))
    fewest = _smaller_side(panel)
    freedom = np.clip(fit.freedom, 1, max(fewest - 1, 1)) if fewest < FEW_UNITS else fit.freedom
    return Normal(fit.estimate, se, fit.periods, freedom)


def _smaller_side(panel: Panel) -> int:
    """How many units do not share the commonest start. Never starting is one start."""
    informative = (~np.isnan(panel.outcome)).sum(1) > 1
    start = (~panel.treated[informative]).sum(1)
    return int(len(start) - np.bincount(start).max())
