"""What the treated units' outcomes would have been, by four methods, and the uncertainty of the gap."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.inference.statistic import Normal
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.panel.twoway import Panel, additive_fit

Imputer = Callable[[Panel], Floats]
GROUPS, PLACEBOS, FEW_TREATED = 20, 50, 10


def _untreated(panel: Panel) -> np.ndarray:
    return ~panel.treated & ~np.isnan(panel.outcome)


def did(panel: Panel) -> Floats:
    """Unit and period effects fitted to untreated cells. With one start date this is the textbook estimator."""
    return additive_fit(panel.outcome, _untreated(panel))


def synthetic(panel: Panel, *, differenced: bool) -> Floats:
    """Synthetic control or, `differenced`, synthetic DiD (Arkhangelsky et al. 2021), for each start date in turn."""
    from diff_diff.utils import compute_sdid_unit_weights, compute_time_weights

    start, fit = (~panel.treated).sum(1), panel.outcome.copy()
    controls = panel.outcome[start == panel.treated.shape[1]].T
    for first in np.unique(start[start < len(controls)]):
        own, before = panel.outcome[start == first], controls[:first]
        noise = float(np.diff(before, axis=0).std(ddof=1)) or 1.0
        strength = (len(own) * (len(controls) - first)) ** 0.25 if differenced else 1e-6
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the reference algorithm stops at a fixed number of steps
            path = controls @ compute_sdid_unit_weights(
                before, own[:, :first].mean(0), strength * noise, differenced, 1e-5 * noise
            )
            periods = (
                compute_time_weights(before, controls[first:], 1e-6 * noise, True, 1e-5 * noise)
                if differenced
                else np.zeros(first)
            )
        fit[start == first] = path + ((own - path)[:, :first] @ periods)[:, None]
    return fit


def imputers(panel: Panel) -> dict[str, tuple[Floats, Imputer]]:
    """For each method that the panel supports: its fit, and how to refit it to a resample."""
    found: dict[str, Imputer] = {"did": did}
    if not np.isnan(panel.outcome).any():
        found |= {"sc": partial(synthetic, differenced=False), "sdid": partial(synthetic, differenced=True)}
    fit, penalty = complete(panel.outcome, _untreated(panel))

    def completed(part: Panel) -> Floats:
        return complete(part.outcome, _untreated(part), penalty * np.sqrt(len(part.outcome) / len(panel.outcome)))[0]

    return {name: (impute(panel), impute) for name, impute in found.items()} | {"mc": (fit, completed)}


def effect(panel: Panel, fit: Floats) -> float:
    return float(np.nanmean((panel.outcome - fit)[panel.treated]))


class Resamples(NamedTuple):
    kind: str
    panels: list[Panel]
    freedom: int


def resamples(panel: Panel) -> Resamples:
    """A jackknife over groups of units; with few treated units, placebos among the controls; or nothing."""
    start = (~panel.treated).sum(1)
    treated = np.flatnonzero(panel.treated.any(1))
    controls = np.flatnonzero(~panel.treated.any(1))
    if len(treated) >= FEW_TREATED and len(controls) >= 4:
        group = np.argsort(np.lexsort((np.random.default_rng(0).random(len(start)), start))) % min(GROUPS, len(start))
        parts = [panel.units(group != each) for each in range(group.max() + 1)]
        return Resamples("jackknife", parts, min(len(parts), len(treated)) - 1)
    parts = list(_placebos(panel, treated, controls)) if len(controls) >= len(treated) + 2 else []
    return Resamples("placebo", parts, min(len(parts), len(controls)) - 1)


def _placebos(panel: Panel, treated: np.ndarray, controls: np.ndarray) -> Iterator[Panel]:
    random = np.random.default_rng(0)
    picks = (
        random.permutation(len(controls))[:PLACEBOS, None]
        if len(treated) == 1
        else [random.choice(len(controls), len(treated), replace=False) for _ in range(PLACEBOS)]
    )
    for pick in picks:
        pretend = np.zeros_like(panel.treated[controls])
        pretend[pick] = panel.treated[treated]
        yield Panel(panel.outcome[controls], pretend)


def estimate(panel: Panel, fit: Floats, impute: Imputer, resampled: Resamples) -> Normal:
    kind, parts, freedom = resampled
    again = np.array([effect(part, impute(part)) for part in parts])
    variance = np.nan if not parts else again.var() * (len(parts) - 1) if kind == "jackknife" else again.var(ddof=1)
    return Normal(np.array([effect(panel, fit)]), np.sqrt([variance]), np.ones(1), np.array([max(freedom, 1.0)]))
