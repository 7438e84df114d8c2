"""Analyse a staggered rollout: our own, or anyone's panel."""

from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.analysis.options import check_question
from fieldwave.analysis.read_panel import read_panel
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.panel import counterfactuals
from fieldwave.methods.panel.twoway import Panel, lag_effects
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.panel_wording import panel_summary
from fieldwave.reports.results.panel import PanelResult
from fieldwave.reports.results.record import Record
from fieldwave.storage.tables.readers import FileOrFrame

COLUMNS = ["estimate", "se", "z", "p", "ci_low", "ci_high"]
MOST_LAGS = 20


@validated
def analyze_panel(
    data: FileOrFrame, *, unit: str, period: str, outcome: str, treated: str, lags: int = 0, level: float = 0.95
) -> PanelResult:
    """Estimate the effects of a treatment that units start at different times and never stop.

    Args:
        data: A DataFrame or the path of a file, with one row for each unit and period.
        unit: The column that says who or what is observed.
        period: The column of the period, as numbers or dates.
        outcome: The outcome's column. A blank is a gap.
        treated: A column that is 0 before the unit starts treatment, and 1 from then on.
        lags: For how many periods after the start the effect may still change.
        level: Of the intervals.

    Returns:
        A PanelResult, with the effect by four counterfactual methods in `estimates` and by lag in `lags`.

    Example:
        >>> import fieldwave, numpy as np, pandas as pd
        >>> panel = pd.DataFrame([(school, year) for school in range(30) for year in range(8)], columns=["id", "year"])
        >>> panel["on"] = (panel["id"] < 12) & (panel["year"] >= 5)
        >>> panel["score"] = 2 * panel["on"] + np.random.default_rng(0).normal(0, 0.1, len(panel))  # simulated
        >>> result = fieldwave.analyze_panel(panel, unit="id", period="year", outcome="score", treated="on")
        >>> result.estimates["estimate"].round().tolist()
        [2.0, 2.0, 2.0, 2.0]
    """
    check_question(level)
    name, panel, periods = read_panel(data, unit, period, outcome, treated)
    if not 0 <= lags <= min(len(periods) - 2, MOST_LAGS):
        raise InputError(f"lags must be from 0 to {MOST_LAGS}, and {name} needs at least lags + 2 periods.")
    treated_throughout = panel.treated[:, 0]  # when these started is unknown, and so are their first lags
    panel.outcome[treated_throughout, :lags] = np.nan
    about = About(Path(name).name, outcome, binary=False, lower=False)
    result = estimate_panel(panel, periods, lags, Question(level), about)
    if result.estimates.empty and result.lags.empty:
        raise InputError(
            f"{name}: no effect can be told from the periods' own changes.",
            "Some units must start treatment while others are untreated.",
        )
    return result


def estimate_panel(
    panel: Panel, periods: list[str], lags: int, question: Question, about: About, variance_from: Bools | None = None
) -> PanelResult:
    """`variance_from` names the units whose residuals give the errors by lag, if not all of them may."""
    warnings = [wording.why_sequences(about)] if about.sequential else []
    by_lag = pd.DataFrame(columns=["lag", *COLUMNS])
    if found := lag_effects(panel, lags, variance_from):
        by_lag = _table(found, question, lag=[*map(str, range(lags + 1)), "total"])
        if _too_few_clusters(panel):
            by_lag[COLUMNS[1:]] = np.nan
            warnings.append(
                "Effects by lag have no intervals: clustered errors need more treated and comparison units."
            )
    part, left_out = _comparable(panel)
    warnings += _gaps(panel, part) + left_out
    estimates = pd.DataFrame(columns=["method", *COLUMNS, "errors"])
    paths = pd.DataFrame()
    if part is not None:
        estimates, paths = _counterfactuals(part, question, looks=len(periods))
    return PanelResult(
        summary=panel_summary(about, question.level, by_lag, estimates),
        warnings=warnings,
        about=about,
        optional=Record.fields,
        units=len(panel.outcome),
        periods=len(periods),
        level=question.level,
        estimates=estimates,
        lags=by_lag,
        adoption=pd.DataFrame({"period": periods, "treated": panel.treated.sum(0), "share": panel.treated.mean(0)}),
        paths=paths,
    )


def _table(statistic: Normal, question: Question, **labels: object) -> pd.DataFrame:
    return pd.DataFrame(labels | statistic.infer(question)._asdict())[[*labels, *COLUMNS]]


def _gaps(panel: Panel, part: Panel | None) -> list[str]:
    gaps = int(np.isnan(panel.outcome).sum())
    if not gaps:
        return []
    warning = f"{gaps:,} of {panel.outcome.size:,} cells have no outcome."
    if part is not None and np.isnan(part.outcome).any():
        warning += " Synthetic control and synthetic DiD need all of theirs."
    return [warning]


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
    treated_cells = part.treated & ~np.isnan(part.outcome)
    never_treated = ~part.treated.any(1)
    if not treated_cells.any() or never_treated.sum() < 2:
        return None, []
    if units.all() and periods.all():
        return part, []
    return part, [
        f"The counterfactual methods leave out {(~units).sum():,} units with fewer than two untreated periods, "
        f"and {(~periods).sum():,} periods with fewer than two untreated units."
    ]


def _counterfactuals(panel: Panel, question: Question, looks: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's estimate, and its path."""
    resampled = counterfactuals.resamples(panel)
    rows = []
    fits = {}
    for method, (fit, impute) in counterfactuals.imputers(panel).items():
        statistic = counterfactuals.estimate(panel, fit, impute, resampled)
        statistic.looks = np.array([float(looks)])
        rows.append(_table(statistic, question, method=[method]).assign(errors=resampled.kind))
        fits[method] = fit
    return pd.concat(rows, ignore_index=True), _paths(panel, fits)


def _paths(panel: Panel, fits: dict[str, Floats]) -> pd.DataFrame:
    """The treated units' mean outcome and counterfactuals, by periods since each one's start."""
    ever = panel.treated.any(1)
    start = (~panel.treated[ever]).sum(1, keepdims=True)
    cells = pd.DataFrame({"since_start": (np.arange(panel.treated.shape[1]) - start).ravel()})
    for name, values in ({"observed": panel.outcome} | fits).items():
        cells[name] = values[ever].ravel()
    return cells.dropna().groupby("since_start", as_index=False).mean()
