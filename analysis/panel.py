"""Analyse a staggered rollout: our own, or anyone's panel."""

from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.analysis.options import check_question
from fieldwave.analysis.read_panel import read_panel
from fieldwave.design.errors import InputError
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.panel import counterfactuals
from fieldwave.methods.panel.adaptive import steering_half
from fieldwave.methods.panel.twoway import Panel, lag_effects
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.panel import PanelResult
from fieldwave.storage.tables.readers import FileOrFrame

COLUMNS = ["estimate", "se", "z", "p", "ci_low", "ci_high"]


def analyze_panel(
    data: FileOrFrame, *, unit: str, period: str, outcome: str, treated: str, lags: int = 0, level: float = 0.95
) -> PanelResult:
    """Effects of a treatment that units start and never stop, from one row for each unit and period."""
    check_question(level)
    name, panel, periods = read_panel(data, unit, period, outcome, treated)
    if not 0 <= lags <= min(len(periods) - 2, 20):
        raise InputError(f"lags must be from 0 to 20, and {name} needs at least lags + 2 periods.")
    if lags and panel.treated[:, 0].any():  # when these started is unknown, and so are their first lags
        panel.outcome[panel.treated[:, 0], :lags] = np.nan
    about = About(Path(name).name, outcome, binary=False, lower=False)
    result = estimate_panel(panel, periods, lags, Question(level), about)
    if result.estimates.empty and result.lags.empty:
        raise InputError(
            f"{name}: no effect can be told from the periods' own changes. "
            "Some units must start treatment while others are untreated."
        )
    return result


def _table(statistic: Normal, question: Question, **labels: object) -> pd.DataFrame:
    return pd.DataFrame(labels | statistic.infer(question)._asdict())[[*labels, *COLUMNS]]


def estimate_panel(
    panel: Panel, periods: list[str], lags: int, question: Question, about: About, *, split: bool = False
) -> PanelResult:
    warnings = [wording.why_sequences(about)] if about.sequential else []
    by_lag = pd.DataFrame(columns=["lag", *COLUMNS])
    if found := lag_effects(panel, lags, ~steering_half(len(panel.outcome)) if split else None):
        by_lag = _table(found, question, lag=[*map(str, range(lags + 1)), "total"])
        if _too_few_clusters(panel):
            by_lag[COLUMNS[1:]] = np.nan
            warnings.append(
                "Effects by lag have no intervals: clustered errors need more treated and comparison units."
            )
    part, left_out = _comparable(panel)
    if gaps := int(np.isnan(panel.outcome).sum()):
        lost = (
            " Synthetic control and synthetic DiD need all of theirs." if part and np.isnan(part.outcome).any() else ""
        )
        warnings.append(f"{gaps:,} of {panel.outcome.size:,} cells have no outcome.{lost}")
    rows, paths = [], pd.DataFrame()
    if part is not None:
        warnings += left_out
        fits = counterfactuals.imputers(part)
        resampled = counterfactuals.resamples(part)
        for method, (fit, impute) in fits.items():
            statistic = counterfactuals.estimate(part, fit, impute, resampled)
            statistic.looks = np.array([float(len(periods))])
            rows.append(_table(statistic, question, method=[method]).assign(errors=resampled.kind))
        paths = _paths(part, {method: fit for method, (fit, _) in fits.items()})
    estimates = pd.concat(rows, ignore_index=True) if rows else pd.DataFrame(columns=["method", *COLUMNS, "errors"])
    adoption = pd.DataFrame({"period": periods, "treated": panel.treated.sum(0), "share": panel.treated.mean(0)})
    summary = wording.panel_summary(about, question.level, by_lag, estimates)
    return PanelResult(
        len(panel.outcome), len(periods), question.level, summary, warnings, estimates, by_lag, adoption, paths, about
    )


def _too_few_clusters(panel: Panel) -> bool:
    """Of units that are treated, or of units that start at another time than the first of those."""
    ever = panel.treated.any(1)
    unlike = (panel.treated != panel.treated[ever.argmax()]).any(1)
    return bool(min(ever.sum(), unlike.sum()) < counterfactuals.FEW_TREATED // 2)


def _comparable(panel: Panel) -> tuple[Panel | None, list[str]]:
    """The periods in which some units are still untreated, and the units with two untreated outcomes in them."""
    untreated = ~panel.treated & ~np.isnan(panel.outcome)
    units = untreated.sum(1) >= 2
    periods = untreated[units].sum(0) >= 2
    part = Panel(panel.outcome[units][:, periods], panel.treated[units][:, periods])
    if not (part.treated & ~np.isnan(part.outcome)).any() or (~part.treated.any(1)).sum() < 2:
        return None, []
    lost = (
        f"{(~units).sum():,} units with fewer than two untreated periods, "
        f"and {(~periods).sum():,} periods with fewer than two untreated units"
    )
    return part, [] if units.all() and periods.all() else [f"The counterfactual methods leave out {lost}."]


def _paths(panel: Panel, fits: dict[str, np.ndarray]) -> pd.DataFrame:
    """The treated units' mean outcome and counterfactuals, by periods since each one's start."""
    ever = panel.treated.any(1)
    since = np.arange(panel.treated.shape[1]) - (~panel.treated[ever]).sum(1, keepdims=True)
    columns = {name: values[ever].ravel() for name, values in ({"observed": panel.outcome} | fits).items()}
    return pd.DataFrame({"since_start": since.ravel()} | columns).dropna().groupby("since_start", as_index=False).mean()
