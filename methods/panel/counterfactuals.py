"""What the treated units' outcomes would have been, by four methods."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.panel.completion import complete
from fieldwave.methods.panel.twoway import Panel, additive_fit

Imputer = Callable[[Panel], Floats]


def _untreated(panel: Panel) -> np.ndarray:
    return ~panel.treated & ~np.isnan(panel.outcome)


def identified(panel: Panel) -> Panel:
    """Without the treated outcomes whose unit and period are linked by no chain of untreated outcomes."""
    untreated = _untreated(panel)
    one_links_all = untreated.all(1).any() and untreated.any(1).all()
    if one_links_all or not untreated.size:
        return panel
    from scipy.sparse.csgraph import connected_components

    shared_units = untreated.T @ untreated.astype(float)
    _, group_of_period = connected_components(shared_units, directed=False)
    group_of_unit = np.where(untreated.any(1), group_of_period[untreated.argmax(1)], -1)
    unlinked = group_of_unit[:, None] != group_of_period
    return Panel(np.where(unlinked, np.nan, panel.outcome), panel.treated)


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
        noise = _noise(before)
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


def _noise(before: Floats) -> float:
    """The spread of the controls' changes from one period to the next, or 1 if they show none."""
    changes = np.diff(before, axis=0)
    spread = float(changes.std(ddof=1)) if changes.size > 1 else 0.0
    return spread or 1.0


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
