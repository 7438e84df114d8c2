"""A fixed panel whose units start treatment wave by wave, and never stop (Xiong, Athey, Bayati and Imbens 2023)."""

import numpy as np
from pydantic import Field

from fieldwave.design.base import Settings
from fieldwave.design.model import Design
from fieldwave.methods.arrays import ratio
from fieldwave.methods.panel.adaptive import panel_of, planned_fractions
from fieldwave.methods.policies.cohorts import Cohort, History, Notes, Occasion, Shares

VERSION = 1
PANEL = True


class Parameters(Settings):
    lags: int = Field(0, ge=0, le=20)
    blocks: int = Field(1, ge=1, le=100)
    target_se: float | None = Field(None, gt=0)


def default_floor(arms: int, earlier_units: int, parameters: Parameters) -> float:
    return 0.0


def conflicts(design: Design, parameters: Parameters) -> list[tuple[object, str]]:
    roster, repeat, waves = design.roster, design.roster.repeat, design.waves
    others = design.capacity or roster.unavailable or roster.top_ups or design.rule.floor is not None or design.factors
    return [
        (len(design.arms) != 2 or not design.control, "needs two arms, one of them the control"),
        (not parameters.lags + 2 <= waves.count <= 200, f"needs from {parameters.lags + 2} (lags + 2) to 200 waves"),
        (roster.clustered, f"cannot start whole {roster.noun}s together; give the roster one row for each"),
        (len(set(waves.size)) > 1 or waves.size[0] < 4, "needs one size for all waves: that of the panel, at least 4"),
        (
            repeat and (repeat.rest or repeat.max_contacts < waves.count),
            "observes every unit in every wave; remove roster.repeat",
        ),
        (
            others or design.draw != "fixed",
            "cannot be combined with capacity, unavailable, top_ups, factors, a floor or independent draws",
        ),
        (
            design.analysis.subgroups or design.analysis.targeting or design.outcome.secondary,
            "has no subgroups, targeting or secondary outcomes",
        ),
        (design.schedule and design.schedule.when_overdue == "reuse", "cannot reuse a wave's probabilities"),
        (
            parameters.blocks > 1 and not roster.covariates,
            "forms blocks from past outcomes; name them under roster.covariates",
        ),
        (parameters.target_se and waves.size[0] < 40, "needs at least 40 units to stop on precision"),
    ]


def contextual(history: History, cohort: Cohort, occasion: Occasion, parameters: Parameters) -> Shares:
    """In each stratum, enough untreated units start for the share treated to be the curve's."""
    control = occasion.design.reference_index
    curve = planned_fractions(
        panel_of(history, control), occasion.design.waves.count, parameters.lags, parameters.target_se
    )
    treated = np.isin(cohort.unit, history.unit[history.arm != control])
    past = np.zeros(len(cohort.unit))
    for covariate, code in zip(history.codebook, cohort.codes.T, strict=True):
        past += np.array([*covariate.values, 0.0])[code] if covariate.values else 0
    block = np.searchsorted(np.sort(past.round(4)), past.round(4)) * parameters.blocks // len(past)
    stratum = cohort.stratum * parameters.blocks + block
    size = np.bincount(stratum)
    already = np.bincount(stratum, treated)
    starts = np.append(np.clip(ratio(size * curve[occasion.wave - 1] - already, size - already), 0, 1), 1)
    shares = np.column_stack([1 - starts, starts])[:, :: 1 if control == 0 else -1]
    return Shares(
        np.where(treated, len(size), stratum),
        shares,
        Notes(start_probabilities=np.diff(curve, prepend=0).round(9).tolist()),
    )
