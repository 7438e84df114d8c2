"""The uncertainty of a counterfactual method, from fitting it again to parts of the panel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.inference.statistic import Normal
from fieldwave.methods.panel.counterfactuals import Imputer, did, effect, identified
from fieldwave.methods.panel.twoway import FEW_UNITS, Panel

GROUPS = 20
PLACEBOS = 50
MOST_FOR_PLACEBOS = 4  # treated units; more can show their own noise


class Resamples(NamedTuple):
    kind: str
    sets: list[list[Panel]]  # each set gives one part of the variance
    freedom: float
    noisier: float = 1.0  # how many times the controls' variance the treated units have


def resamples(panel: Panel) -> Resamples:
    """Placebos among the controls for few treated units, if there is room for them, and otherwise a jackknife.

    The panel has a treated unit and two controls. The smaller side sets the degrees of freedom, so that the two sides
    may differ in noise.
    """
    ever = panel.treated.any(1)
    treated = np.flatnonzero(ever)
    controls = np.flatnonzero(~ever)
    room_for_placebos = len(controls) >= len(treated) + 2 or len(treated) == 1
    if len(treated) <= MOST_FOR_PLACEBOS and room_for_placebos:
        parts = list(_placebos(panel, treated, controls))
        noisier, known_from = _noise_before_the_start(panel)
        freedom = min(len(parts) - 1, len(controls) - 1, known_from if noisier > 1 else np.inf)
        return Resamples("placebo", [parts], freedom, max(noisier, 1))
    few = min(len(treated), len(controls)) < FEW_UNITS
    sides = [treated, controls] if few else [np.arange(len(panel.outcome))]
    sets = [list(_without_each_group(panel, side)) for side in sides]
    return Resamples("jackknife", sets, min(GROUPS, len(treated), _comparison_units(panel)) - 1)


def _noise_before_the_start(panel: Panel) -> tuple[float, float]:
    """The treated units' variance over the controls', around unit and period effects, and its degrees of freedom."""
    ever = panel.treated.any(1)
    before = ~panel.treated & ~np.isnan(panel.outcome)
    squares = np.where(before, panel.outcome - did(panel), 0) ** 2
    freedom = np.maximum(before.sum(1) - 1, 0)
    own, of_controls = (ratio(squares[side].sum(), freedom[side].sum()) for side in (ever, ~ever))
    return float(ratio(own, of_controls, 1.0)), float(freedom[ever].sum())


def _comparison_units(panel: Panel) -> float:
    """The harmonic mean, over the treated cells, of the number of untreated outcomes in the cell's period."""
    seen = ~np.isnan(panel.outcome)
    treated_cells = (seen & panel.treated).sum(0)
    untreated_cells = (seen & ~panel.treated).sum(0)
    return float(treated_cells.sum() / (treated_cells / untreated_cells).sum())


def _without_each_group(panel: Panel, units: Ints) -> Iterator[Panel]:
    """`units` are dealt into groups that are alike in their starts."""
    start = (~panel.treated[units]).sum(1)
    tie_break = np.random.default_rng(0).random(len(units))
    group = np.argsort(np.lexsort((tie_break, start))) % GROUPS
    for each in range(group.max() + 1):
        kept = np.ones(len(panel.outcome), bool)
        kept[units[group == each]] = False
        yield identified(panel.units(kept))


def _placebos(panel: Panel, treated: Ints, controls: Ints) -> Iterator[Panel]:
    random = np.random.default_rng(0)
    if len(treated) == 1:
        picks = list(random.permutation(len(controls))[:PLACEBOS, None])
    else:
        picks = [random.choice(len(controls), len(treated), replace=False) for _ in range(PLACEBOS)]
    unseen = np.isnan(panel.outcome[treated])  # an effect from fewer cells is noisier, so the placebos lack them too
    for pick in picks:
        pretend = np.zeros_like(panel.treated[controls])
        pretend[pick] = panel.treated[treated]
        outcome = panel.outcome[controls]
        outcome[pick] = np.where(unseen, np.nan, outcome[pick])
        yield identified(Panel(outcome, pretend))


def estimate(panel: Panel, fit: Floats, impute: Imputer, resampled: Resamples) -> Normal:
    """The mean effect on the treated cells. Its standard error is 0 where none can be had."""
    variance = resampled.noisier * sum(_variance(parts, impute, resampled.kind) for parts in resampled.sets)
    se = np.sqrt(np.nan_to_num([variance]))
    return Normal(np.array([effect(panel, fit)]), se, np.ones(1), np.array([max(resampled.freedom, 1.0)]))


def _variance(parts: list[Panel], impute: Imputer, kind: str) -> float:
    """NaN if the effect cannot be estimated without some group, or in two placebos."""
    usable = [part for part in parts if not np.isnan(part.outcome[part.treated]).all()]
    needed = len(parts) if kind == "jackknife" else 2
    if len(usable) < needed:
        return np.nan
    again = np.array([effect(part, impute(part)) for part in usable])
    if kind == "jackknife":
        return float(again.var() * (len(again) - 1))
    return float(again.var(ddof=1))
