"""The precision-optimal rollout, and hurrying or ending it on precision (Xiong, Athey, Bayati and Imbens 2023)."""

from functools import cache

import numpy as np
from scipy import special

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.panel.twoway import Panel, lag_effects, lagged
from fieldwave.methods.policies.cohorts import History


def rollout_fractions(periods: int, lags: int = 0) -> Floats:
    """Give the rollout that estimates the instantaneous and lagged effects most precisely.

    Args:
        periods: The number of periods, from lags + 2 to 1,000.
        lags: For how many periods after the start the effect may still change.

    Returns:
        An array with the share of the units that are treated by each period.

    Example:
        >>> import fieldwave
        >>> fieldwave.rollout_fractions(5, lags=1).tolist()
        [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    if not (
        isinstance(periods, int | np.integer) and isinstance(lags, int | np.integer) and 0 <= lags <= periods - 2 <= 998
    ):
        raise InputError("periods and lags are whole numbers: lags from 0, and periods from lags + 2 to 1,000.")
    return _fractions(int(periods), int(lags)).copy()


@cache
def _fractions(periods: int, lags: int) -> Floats:
    """Maximises the trace of the precision matrix, a quadratic in w = 2 × share − 1 with one term for each lag."""
    from scipy.optimize import lsq_linear

    span = periods - lags
    windows = np.vstack([(np.eye(span) - 1 / span) @ np.eye(span, periods, lag) for lag in range(lags + 1)])
    ramp = np.tile((2 * np.arange(1, span + 1) - 1 - span) / span, lags + 1)
    mirror = (np.eye(periods) - np.eye(periods)[::-1])[:, : periods // 2]  # the curve is symmetric about its middle
    early = lsq_linear(windows @ mirror, ramp, (-1, 0), method="bvls").x
    return np.asarray(np.maximum.accumulate((1 + mirror @ early) / 2).round(12))


def panel_of(history: History, control: int) -> Panel:
    units, row = np.unique(history.unit, return_inverse=True)
    outcome = np.full((len(units), len(history.notes)), np.nan)
    treated = np.zeros((len(units), len(history.notes)), bool)
    outcome[row, history.wave] = history.outcome
    treated[row, history.wave] = history.arm != control
    return Panel(outcome, np.maximum.accumulate(treated, axis=1))


def steering_half(units: int) -> Bools:
    """These units' variance steers and stops the study. The others' gives the final interval."""
    return np.asarray(np.arange(units) % 2 == 0)


def design_variance(fractions: Floats, lags: int) -> float:
    """Of the total effect, for one unit with independent noise of variance 1."""
    periods = len(fractions)
    mass = np.diff(fractions, prepend=0, append=1)
    x = lagged(np.arange(periods + 1)[:, None] <= np.arange(periods), lags)  # a row for each starting period, and never
    x -= x.mean(-1, keepdims=True)
    x -= np.einsum("u,aut->at", mass, x)[:, None]
    precision = np.einsum("u,aut,but->ab", mass, x, x)
    return float(np.linalg.inv(precision).sum()) if np.linalg.eigvalsh(precision)[0] > 1e-9 else np.inf


def _noise(panel: Panel, lags: int) -> float | None:
    """The factor that turns `design_variance` into the study's variance, from residuals and never from the effect."""
    half = panel.units(steering_half(len(panel.outcome)))
    known = int(np.flatnonzero(~np.isnan(half.outcome).all(0)).max(initial=-1)) + 1
    found = lag_effects(half, lags) if known >= max(3, lags + 2) else None
    if found is None:
        return None
    variance = found.at(found.estimate)[1][-1] ** 2 * len(half.outcome) / len(panel.outcome)
    # An upper bound, because a rollout that was hurried on a lucky estimate cannot be slowed again.
    assert found.freedom is not None
    variance *= found.freedom[-1] / special.chdtri(found.freedom[-1], 0.9)
    return float(variance / design_variance(half.treated.mean(0)[:known], lags))


def planned_fractions(panel: Panel, periods: int, lags: int, target_se: float | None) -> Floats:
    """The shares so far, then the optimal curve of the shortest study that is expected to reach the target."""
    so_far = panel.treated.mean(0) if panel.treated.size else np.empty(0)
    noise = _noise(panel, lags) if target_se and len(so_far) else None
    if not target_se or noise is None:
        return rollout_fractions(periods, lags)
    for horizon in range(len(so_far) + 1, periods + 1):
        curve = np.maximum.accumulate(np.append(so_far, rollout_fractions(horizon, lags)[len(so_far) :]))
        if noise * design_variance(curve, lags) <= target_se**2:
            break
    return curve


def precise_enough(panel: Panel, lags: int, target_se: float | None) -> bool:
    noise = _noise(panel, lags) if target_se else None
    return bool(
        target_se and noise is not None and noise * design_variance(panel.treated.mean(0), lags) <= target_se**2
    )
