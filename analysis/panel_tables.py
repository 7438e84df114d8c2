"""A panel's effects by lag and by counterfactual method, each with what must be said about them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.design.messages import counted, those_that_apply
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.panel import counterfactuals, resampling
from fieldwave.methods.panel.timing import Timing
from fieldwave.methods.panel.twoway import Panel, fit_lags, small_sample

COLUMNS = ["estimate", "se", "z", "p", "ci_low", "ci_high"]
ROUNDING = 1e-11  # an error below this share of the largest outcome comes from arithmetic, and not from noise


class ByLag(NamedTuple):
    table: pd.DataFrame
    warnings: list[str]


class ByMethod(NamedTuple):
    table: pd.DataFrame
    paths: pd.DataFrame
    warnings: list[str]


def by_lag(panel: Panel, timing: Timing, lags: int, question: Question, variance_from: Bools | None) -> ByLag:
    outcome = np.where(timing.in_doubt(lags), np.nan, panel.outcome)
    fit = fit_lags(outcome, timing.exposure(lags), variance_from)
    if fit is None:
        reason = "too few units are seen at each time since their start, beside others that are not at that time"
        warnings = those_that_apply([(lags, f"There are no effects by lag, as {reason}.")])
        return ByLag(pd.DataFrame(columns=["lag", *COLUMNS]), warnings)
    statistic = small_sample(fit, Panel(outcome, panel.treated))
    table = _table(statistic, question, panel, lag=[*map(str, range(lags + 1)), "total"])
    return ByLag(table, _why_no_interval("An effect by lag", table))


def by_method(panel: Panel, timing: Timing, question: Question) -> ByMethod:
    """They use the units with two untreated outcomes, and the periods in which two of those are untreated."""
    untreated = ~panel.treated & ~np.isnan(panel.outcome)
    units = untreated.sum(1) >= 2
    periods = untreated[units].sum(0) >= 2
    units &= untreated[:, periods].any(1)
    comparable = Panel(panel.outcome[units][:, periods], panel.treated[units][:, periods])
    part = counterfactuals.identified(comparable)
    controls = ~part.treated.any(1)
    if np.isnan(part.outcome[part.treated]).all() or controls.sum() < 2:
        return ByMethod(pd.DataFrame(columns=["method", *COLUMNS, "errors"]), pd.DataFrame(), [])
    resampled = resampling.resamples(part)
    rows = []
    fits = {}
    for method, (fit, impute) in counterfactuals.imputers(part).items():
        statistic = resampling.estimate(part, fit, impute, resampled)
        statistic.looks = np.array([float(len(periods))])
        rows.append(_table(statistic, question, panel, method=[method]))
        fits[method] = fit
    table = pd.concat(rows, ignore_index=True)
    table["errors"] = np.where(table["se"].notna(), resampled.kind, "none")
    warnings = _left_out(units, periods, comparable, part) + _why_no_interval("A method's estimate", table)
    if (table["errors"] == "placebo").any():
        warnings.append(
            "With so few treated units, the methods' errors assume that their noise stays as it was before."
        )
    return ByMethod(table, _paths(part, timing.part(units, periods), fits), warnings)


def _table(statistic: Normal, question: Question, panel: Panel, **labels: object) -> pd.DataFrame:
    table = pd.DataFrame(labels | statistic.infer(question)._asdict())[[*labels, *COLUMNS]]
    exact = table["se"] <= ROUNDING * np.nanmax(np.abs(panel.outcome))
    table.loc[exact, COLUMNS[1:]] = np.nan
    return table


def _why_no_interval(subject: str, table: pd.DataFrame) -> list[str]:
    text = f"{subject} has no interval where it rests mostly on one unit, or where the outcomes show no noise."
    return those_that_apply([(table["se"].isna().any(), text)])


def _left_out(units: Bools, periods: Bools, comparable: Panel, part: Panel) -> list[str]:
    gaps = int(np.isnan(part.outcome).sum())
    unlinked = gaps - int(np.isnan(comparable.outcome).sum())
    lost_units = int((~units).sum())
    lost_periods = int((~periods).sum())
    left_out = those_that_apply(
        [
            (lost_units, f"{counted(lost_units, 'unit')} with fewer than two untreated periods"),
            (lost_periods, f"{counted(lost_periods, 'period')} with fewer than two untreated units"),
            (unlinked, f"{counted(unlinked, 'treated cell')} that no untreated outcomes link to a comparison"),
        ]
    )
    return those_that_apply(
        [
            (gaps, "Synthetic control and synthetic DiD are left out, as they need an outcome in every cell."),
            (left_out, f"The counterfactual methods leave out {', and '.join(left_out)}."),
        ]
    )


def _paths(panel: Panel, timing: Timing, fits: dict[str, Floats]) -> pd.DataFrame:
    """The mean outcome and counterfactuals of the treated units whose start was seen, by periods since that start."""
    treated_outcomes = panel.treated & ~np.isnan(panel.outcome)
    followed = timing.start_seen & treated_outcomes.any(1)
    cells = pd.DataFrame({"since_start": timing.since_start[followed].ravel().astype(int)})
    for name, values in ({"observed": panel.outcome} | fits).items():
        cells[name] = values[followed].ravel()
    return cells.dropna().groupby("since_start", as_index=False).mean()
