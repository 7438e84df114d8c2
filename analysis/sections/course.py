"""How the study unfolded: a row for each wave and arm, and the figures drawn from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.statistic import Batched
from fieldwave.methods.posterior import posterior
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Figure, Heading

TRACED_WAVES = 60  # the probability of being best is followed through at most so many waves


@dataclass(frozen=True)
class Course(Computed):
    fields = csv_only = ("by_wave",)

    by_wave: pd.DataFrame
    arms: pd.DataFrame
    contrasts: pd.DataFrame
    reference: str
    best_arm: str | None
    level: float
    unit: str

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            by_wave=_wave_table(case),
            arms=case.arms,
            contrasts=case.contrasts,
            reference=case.reference,
            best_arm=case.best_arm,
            level=case.request.level,
            unit=case.about.unit,
        )

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures import analysis as figures

        course = figures.Course(self.by_wave, self.arms, self.reference, self.best_arm)
        yield Heading("How the study unfolded")
        yield Figure(figures.shares(course), f"The share of the {self.unit} assigned to each arm.")
        if "prob_best" in self.by_wave:
            caption = "What was believed after each wave, from a flat prior and the outcomes as they now stand."
            yield Figure(figures.beliefs(course), caption)
        if "difference" in self.by_wave:
            caption = (
                f"Each wave's own difference with its approximate {wording.percent(self.level)} interval, "
                "and as a band the BOLS interval from all waves."
            )
            if len(self.arms) > figures.COLOURED:
                caption += " The leading arms are shown; by_wave.csv has all."
            yield Figure(figures.wave_estimates(course, self.contrasts, self.level), caption)


def _wave_table(case: Case) -> pd.DataFrame:
    log = case.log
    columns = _counts(case) | _differences(case)
    if not log.contextual:
        columns |= _beliefs(case)
    labels = {"wave": np.repeat(log.waves, len(log.arms)), "arm": np.tile(log.arms, len(log.waves))}
    return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})


def _counts(case: Case) -> dict[str, Floats]:
    tally = case.log.tally
    cells = case.wave_cells
    assigned = tally.assigned.sum(1)
    columns = {
        "assigned": assigned.astype(int),
        "observed": tally.cells.n.sum(1).astype(int),
        "mean": np.where(cells.n > 0, cells.mean, np.nan),
        "share": ratio(assigned, assigned.sum(1, keepdims=True)),
    }
    if case.log.table is not None:
        implied = tally.size * np.where(tally.size > 0, case.log.table, 0)
        columns["propensity"] = ratio(implied.sum(1), tally.size.sum(1), np.nan)
    return columns


def _differences(case: Case) -> dict[str, Floats]:
    """Each wave's difference from the reference, and its weight in the two default estimates."""
    columns: dict[str, Floats] = {}
    used = case.estimators.pairs.used & (np.arange(len(case.log.arms)) != case.request.reference)
    for method in ("bols", "aw_aipw"):
        statistic = case.statistics.get(method)
        if isinstance(statistic, Batched):
            variance = statistic.variance(np.nan_to_num(statistic.estimate))
            weight = statistic.weights(variance)
            columns["difference"] = np.where(used, statistic.estimates, np.nan)
            columns["se"] = np.where(used, np.sqrt(variance), np.nan)
            columns[f"{method}_weight"] = np.where(used, ratio(weight, weight.sum(0)), np.nan)
    return columns


def _beliefs(case: Case) -> dict[str, Floats]:
    """The posterior after each traced wave; NaN after the others."""
    log = case.log
    waves = len(log.waves)
    traced = np.unique(np.linspace(0, waves - 1, min(waves, TRACED_WAVES)).round().astype(int))
    so_far = [case.wave_cells[: wave + 1].pooled(0) for wave in traced]
    stacked = np.array([(cells.n, cells.mean, cells.m2) for cells in so_far]).swapaxes(0, 1)
    belief = posterior(Cells(*stacked), binary=log.binary, lower=case.about.lower)
    # A posterior is turned so that higher is better: a rate becomes 1 − rate, and any other mean changes its sign.
    mean = log.binary - belief.mean if case.about.lower else belief.mean
    found = {"posterior_mean": mean, "posterior_sd": np.sqrt(belief.variance), "prob_best": belief.prob_best()}
    columns: dict[str, Floats] = {name: np.full((waves, len(log.arms)), np.nan) for name in found}
    for name, values in found.items():
        columns[name][traced] = values
    return columns
