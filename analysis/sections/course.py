"""How the study unfolded: a row for each wave and arm, and the figures drawn from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.comparisons import Comparisons, with_small_waves_merged
from fieldwave.reports import wording
from fieldwave.reports.about import About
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
    about: About

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            by_wave=_wave_table(case),
            arms=case.arms,
            contrasts=case.contrasts,
            reference=case.reference,
            best_arm=case.best_arm,
            level=case.request.level,
            about=case.about,
        )

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures import analysis as figures

        course = figures.Course(self.by_wave, self.arms, self.reference, self.best_arm, self.about)
        yield Heading("How the study unfolded")
        yield Figure(figures.shares(course), f"The share of the {self.about.unit} assigned to each arm.")
        if "prob_best" in self.by_wave:
            caption = "What the outcomes, as they now stand, said after each wave. Each wave has a level of its own."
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
    if not log.contextual and log.outcome.n.any():
        columns |= _beliefs(case)
    labels = {"wave": np.repeat(log.waves, len(log.arms)), "arm": np.tile(log.arms, len(log.waves))}
    return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})


def _counts(case: Case) -> dict[str, Floats]:
    tally = case.whole.tally
    cells = case.wave_cells
    assigned = tally.assigned.sum(1)
    columns = {
        "assigned": assigned.astype(int),
        "observed": tally.cells.n.sum(1).astype(int),
        "mean": np.where(cells.n > 0, cells.mean, np.nan),
        "share": ratio(assigned, assigned.sum(1, keepdims=True)),
    }
    if case.whole.table is not None:
        implied = tally.size * np.where(tally.size > 0, case.whole.table, 0)
        columns["propensity"] = ratio(implied.sum(1), tally.size.sum(1), np.nan)
    return columns


def _differences(case: Case) -> dict[str, Floats]:
    """Each wave's difference from the reference, and its weight in the two default estimates."""
    if not case.estimators.batched:
        return {}
    pairs = case.estimators.pairs
    waves = pairs.by_wave
    columns = {"difference": waves.difference, "se": np.sqrt(waves.variance), "bols_weight": waves.weight}
    if case.log.table is not None:
        columns["aw_aipw_weight"] = pairs.aw_aipw_weights()
    used = pairs.used & (np.arange(len(case.log.arms)) != case.request.reference)
    return {name: np.where(used, values, np.nan) for name, values in columns.items()}


def _beliefs(case: Case) -> dict[str, Floats]:
    """The posterior after each traced wave; NaN after the others. Means are at the level of the study as a whole."""
    tally = case.log.tally
    arms = len(case.log.arms)
    seen = tally.totals.n > 0
    last_wave, groups = with_small_waves_merged(tally.cells)
    traced = np.unique(np.linspace(0, len(last_wave) - 1, TRACED_WAVES).round().astype(int))
    steps = (Comparisons.of(groups[start + 1 : end + 1].reshaped(-1, arms)) for start, end in pairwise([-1, *traced]))

    mean, sd, prob_best = np.full((3, len(case.log.waves), arms), np.nan)
    for wave, comparisons in zip(last_wave[traced], accumulate(steps), strict=True):
        belief = case.belief(comparisons)
        effect = case.about.sign * belief.mean  # a posterior is turned so that higher is better
        mean[wave, seen] = tally.everyone.mean + effect - np.average(effect, weights=tally.totals.n[seen])
        sd[wave, seen] = np.sqrt(belief.variance)
        prob_best[wave, seen] = belief.prob_best()
    return {
        "posterior_mean": np.clip(mean, 0, 1) if case.about.binary else mean,
        "posterior_sd": sd,
        "prob_best": prob_best,
    }
