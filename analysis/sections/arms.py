"""What a log looks like, apart from any contrast: its arms, its waves and its weak spots."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import THIN, Log
from fieldwave.methods.inference.statistic import Batched, Normal
from fieldwave.methods.posterior import posterior
from fieldwave.reports.about import About

TRACED_WAVES = 60  # the probability of being best is followed through at most so many waves


def arm_table(log: Log, about: About) -> pd.DataFrame:
    totals = log.tally.totals
    assigned = log.tally.assigned.sum((0, 1))
    seen, chance = totals.n > 0, np.full(len(log.arms), np.nan)
    if seen.any() and not log.contextual:
        chance[seen] = posterior(_comparable(log).pooled(0)[seen], binary=log.binary, lower=about.lower).prob_best()
    columns = {
        "n": totals.n.astype(int),
        "mean": np.where(seen, totals.mean, np.nan),
        "share": ratio(assigned, assigned.sum()),
    }
    return pd.DataFrame({"arm": log.arms} | columns | {"prob_best": chance})


def _comparable(log: Log) -> Cells:
    """(wave, arm) statistics, with strata that had their own propensities put back in the wave's proportions."""
    cells = log.tally.cells
    if log.stratum is None:
        return cells[:, 0]
    share = log.tally.size * (cells.n > 0)
    share = ratio(share, share.sum(1, keepdims=True))
    n = ratio(1, ratio(share**2, cells.n).sum(1))
    return Cells(n, (share * cells.mean).sum(1), n * np.nan_to_num(log.tally.variance))


def published_totals(log: Log, about: About) -> dict[str, float] | None:
    """The published totals from pooled arm means, which overstate the gain."""
    totals = log.tally.totals
    if not (totals.n > 0).all():
        return None
    n = totals.n.sum()
    best = totals.mean.min() if about.lower else totals.mean.max()
    return {
        "observed": float(totals.n @ totals.mean),
        "naive_best_arm": n * best,
        "naive_equal_shares": n * totals.mean.mean(),
    }


def wave_table(estimators: Estimators, statistics: dict[str, Normal], about: About) -> pd.DataFrame:
    log, tally, pairs = estimators.log, estimators.tally, estimators.pairs
    cells = _comparable(log)
    assigned = tally.assigned.sum(1)
    waves, _, arms = log.shape
    columns: dict[str, Floats] = {
        "assigned": assigned.astype(int),
        "observed": tally.cells.n.sum(1).astype(int),
        "mean": np.where(cells.n > 0, cells.mean, np.nan),
        "share": ratio(assigned, assigned.sum(1, keepdims=True)),
    }
    if log.table is not None:
        columns["propensity"] = ratio(
            (tally.size * np.where(tally.size > 0, log.table, 0)).sum(1), tally.size.sum(1), np.nan
        )
    used = pairs.used & (np.arange(arms) != estimators.reference)
    for method in ("bols", "aw_aipw"):
        if isinstance(statistic := statistics.get(method), Batched):
            variance = statistic.variance(np.nan_to_num(statistic.estimate))
            weight = statistic.weights(variance)
            columns["difference"], columns["se"] = (
                np.where(used, each, np.nan) for each in (statistic.estimates, np.sqrt(variance))
            )
            columns[f"{method}_weight"] = np.where(used, ratio(weight, weight.sum(0)), np.nan)
    if not log.contextual:
        traced = np.unique(np.linspace(0, waves - 1, min(waves, TRACED_WAVES)).round().astype(int))
        so_far = [cells[: wave + 1].pooled(0) for wave in traced]
        belief = posterior(
            Cells(*np.array([(c.n, c.mean, c.m2) for c in so_far]).swapaxes(0, 1)), binary=log.binary, lower=about.lower
        )
        mean = belief.mean if not about.lower else log.binary - belief.mean
        for name, values in (
            ("posterior_mean", mean),
            ("posterior_sd", np.sqrt(belief.variance)),
            ("prob_best", belief.prob_best()),
        ):
            columns[name] = np.full((waves, arms), np.nan)
            columns[name][traced] = values
    labels = {"wave": np.repeat(log.waves, arms), "arm": np.tile(log.arms, waves)}
    return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})


def diagnose(estimators: Estimators) -> dict[str, Any]:
    log, tally = estimators.log, estimators.tally
    n = tally.cells.n
    live = np.broadcast_to(tally.size > 0, tally.cells.n.shape)
    live = live & (log.table != 0) if log.table is not None else live
    # Drift: how much the waves' means differ once each arm's (in each stratum) is taken out.
    residual = (n * (tally.cells.mean - tally.cells.pooled(0).mean)).sum((1, 2))
    spread = (n * np.nan_to_num(tally.variance)).sum((1, 2))
    testable = estimators.batched and (spread > 0).sum() > 1
    return {
        "cells": int(live.sum()),
        "empty_cells": int((live & (n == 0)).sum()),
        "thin_cells": int((live & (n > 0) & (n < THIN)).sum()),
        "least_propensity": None if log.propensity is None else float(log.propensity[log.assigned > 0].min(initial=1)),
        "drift_p": float(special.chdtrc((spread > 0).sum() - 1, ratio(residual**2, spread).sum()))
        if testable
        else None,
    }
