"""Analyse a staggered rollout: our own, or anyone's panel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.analysis import panel_tables
from fieldwave.analysis.options import check_question
from fieldwave.analysis.read_panel import PanelFile, read_panel
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted, those_that_apply
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Bools
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel.timing import Timing, observed_timing
from fieldwave.methods.panel.twoway import Panel
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.panel_wording import panel_summary
from fieldwave.reports.results.panel import PanelResult
from fieldwave.reports.results.record import Record
from fieldwave.storage.tables.measures import OutcomeCodes
from fieldwave.storage.tables.readers import FileOrFrame

MOST_LAGS = 20
_NUMBER_THEM = "To count only the file's own periods, number them 1, 2, 3."


@validated
def analyze_panel(
    data: FileOrFrame,
    *,
    unit: str,
    period: str,
    outcome: str,
    treated: str,
    lags: int = 0,
    level: float = 0.95,
    missing_codes: Sequence[float] = (),
    real_codes: Sequence[float] = (),
) -> PanelResult:
    """Estimate the effects of a treatment that units start at different times and never stop.

    Args:
        data: A DataFrame or the path of a file, with one row for each unit and period.
        unit: The column that says who or what is observed.
        period: The column of the period, as numbers, dates, or names such as 2025m6 and 2025q2.
        outcome: The outcome's column. A blank is a gap.
        treated: A column that is 0 before the unit starts treatment, and 1 from then on.
        lags: For how many periods of the calendar after the start the effect may still change.
        level: Of the intervals.
        missing_codes: Numbers in the outcome that stand for no answer, such as −99.
        real_codes: Numbers in the outcome that look like such codes, but are real values.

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
    file = read_panel(data, unit, period, outcome, treated, OutcomeCodes(missing_codes, real_codes))
    _check_lags(file, period, lags)
    timing = observed_timing(file.panel.treated, file.spacing.places, file.recorded)
    if file.spacing.doubt:
        timing = timing._replace(start_seen=np.zeros_like(timing.start_seen))
    about = About(Path(file.name).name, outcome, binary=False, lower=False)
    result = estimate_panel(file.panel, timing, file.periods, lags, Question(level), about)
    if result.estimates.empty and result.lags.empty:
        remedy = "Some units must start treatment while others are untreated."
        if lags:
            remedy += " Each lag also needs units whose start was seen, so try fewer lags."
        raise InputError(f"{file.name}: no effect can be told from the periods' own changes.", remedy)
    warnings = file.notes + _about_the_calendar(file, timing, period, lags) + result.warnings
    return replace(result, warnings=warnings, period_length=file.spacing.length)


def _check_lags(file: PanelFile, period: str, lags: int) -> None:
    if not 0 <= lags <= min(len(file.periods) - 2, MOST_LAGS):
        cause = f"lags must be from 0 to {MOST_LAGS}, and {file.name} needs at least lags + 2 periods."
        raise InputError(cause, "Ask for fewer lags, or give more periods.")
    if lags and file.spacing.doubt:
        cause = f"{file.name}: lags cannot be counted, as the values of '{period}' {file.spacing.doubt}."
        remedy = Phrase("Write them like 2027-03-01 or 2027q1, or leave out `", Option("lags"), "`. ", _NUMBER_THEM)
        raise InputError(cause, remedy)


def _about_the_calendar(file: PanelFile, timing: Timing, period: str, lags: int) -> list[str]:
    places, length, doubt = file.spacing
    if doubt:
        return [f"There are no paths by time since the start, as the values of '{period}' {doubt}. {_NUMBER_THEM}"]
    absent = int(places[-1]) + 1 - len(places)
    before_gap = file.periods[int(np.diff(places).argmax())]
    steps = f", in steps of {length}" if length else ""
    holes = (
        f"The file lacks {counted(absent, 'period')} of the calendar{steps}; the longest gap follows {before_gap}. "
        f"Time since the start includes such gaps. {_NUMBER_THEM}"
    )
    unseen = int((file.panel.treated.any(1) & ~timing.start_seen).sum())
    left_out = "The paths leave out such units"
    if lags:
        left_out += f", and the effects by lag leave out {counted(lags, 'period')} from that row on"
    starts = (
        f"The start of {counted(unseen, 'unit')} was not seen, as no row shows the period just before the first "
        f"treated row. {left_out}."
    )
    return those_that_apply([(absent, holes), (unseen, starts)])


def estimate_panel(
    panel: Panel,
    timing: Timing,
    periods: list[str],
    lags: int,
    question: Question,
    about: About,
    variance_from: Bools | None = None,
) -> PanelResult:
    """`variance_from` names the units whose residuals give the errors by lag, if not all of them may.

    A unit or a period without any outcome counts only in the table of adoption.
    """
    seen = ~np.isnan(panel.outcome)
    rows = np.asarray(seen.any(1))
    columns = np.asarray(seen.any(0))
    observed = Panel(panel.outcome[rows][:, columns], panel.treated[rows][:, columns])
    timing = timing.part(rows, columns)
    if variance_from is not None:
        variance_from = variance_from[rows]
    by_lag = panel_tables.by_lag(observed, timing, lags, question, variance_from)
    by_method = panel_tables.by_method(observed, timing, question)
    warnings = [wording.why_sequences(about)] if about.sequential else []
    return PanelResult(
        summary=panel_summary(about, question.level, by_lag.table, by_method.table),
        warnings=warnings + _gaps(seen) + by_lag.warnings + by_method.warnings,
        about=about,
        optional=Record.fields,
        units=len(panel.outcome),
        periods=len(periods),
        level=question.level,
        margin=question.margin,
        estimates=by_method.table,
        lags=by_lag.table,
        adoption=pd.DataFrame({"period": periods, "treated": panel.treated.sum(0), "share": panel.treated.mean(0)}),
        paths=by_method.paths,
    )


def _gaps(seen: Bools) -> list[str]:
    blank_units = int((~seen.any(1)).sum())
    blank_periods = int((~seen.any(0)).sum())
    rest = seen[seen.any(1)][:, seen.any(0)]
    gaps = int((~rest).sum())
    return those_that_apply(
        [
            (blank_periods, f"The estimates leave out {counted(blank_periods, 'period')} without any outcome."),
            (blank_units, f"The estimates leave out {counted(blank_units, 'unit')} without any outcome."),
            (gaps, f"There is no outcome in {gaps:,} of {rest.size:,} cells."),
        ]
    )
