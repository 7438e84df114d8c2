"""The analysis of an experiment's own ledger."""

from pathlib import Path
from typing import cast

from fieldwave.analysis.options import check_question
from fieldwave.analysis.request import Request
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import suggest
from fieldwave.design.phrases import Command, Phrase
from fieldwave.reports.results.analysis import Result
from fieldwave.reports.results.panel import PanelResult
from fieldwave.reports.results.record import Record
from fieldwave.reports.results.report import Report
from fieldwave.storage.file_sets import FileSet
from fieldwave.storage.tables import writers
from fieldwave.study.recordable import without_erased
from fieldwave.study.secondary import absent_columns
from fieldwave.study.session import Session
from fieldwave.study.unit_data import unit_data
from fieldwave.tasks.audit.run import audit_session
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.reporting import account
from fieldwave.tasks.reporting.current import set_aside_other_release
from fieldwave.tasks.reporting.variants import Variant, place_of

LARGEST_STATA = 2_000_000  # rows; beyond that the data come as Parquet and CSV only


@validated
def report(
    folder: str | Path,
    *,
    reference: str | None = None,
    level: float | None = None,
    margin: float | None = None,
    all_waves: bool = False,
) -> Result | PanelResult:
    """Analyse a study's complete waves, and write the report, its tables and the data into its reports/.

    Before the study has ended, the intervals are confidence sequences, which allow for looking early.

    With another reference, level or margin than the design's, the result is a variant. It says that it is not the
    registered analysis, and goes into a folder of its own, such as reports/variant-level-0.9/.

    Args:
        folder: The study's folder.
        reference: The arm that the others are compared with. By default the control, or else the first arm. A rollout
            takes no other.
        level: Of the intervals. By default the design's.
        margin: The difference that the p-values test. By default the design's.
        all_waves: Include recent waves even if they are far less complete than the earlier ones. This is a variant too.

    Returns:
        A Result or, for a rollout, a PanelResult.

    Example:
        >>> import fieldwave, pandas as pd
        >>> _ = fieldwave.init("study")
        >>> pd.DataFrame({"id": range(6000)}).to_csv("study/roster.csv", index=False)
        >>> listed = pd.read_csv(fieldwave.run("study").path)
        >>> listed["outcome"] = listed["id"] % 2  # simulated
        >>> listed[["id", "outcome"]].to_csv("study/inbox/wave-1.csv", index=False)
        >>> _ = fieldwave.run("study")
        >>> fieldwave.report("study").n
        600
    """
    session = Session(folder)
    session.verify()
    result = estimate(session, reference, level, margin, all_waves)
    publish(session, result)
    return cast(Result | PanelResult, result)


def estimate(
    session: Session,
    reference: str | None = None,
    level: float | None = None,
    margin: float | None = None,
    all_waves: bool = False,
) -> Report:
    """Whatever is not given comes from the design."""
    study = session.study
    design = study.design
    if not study.closed_waves:
        cause = f"{session.folder.root} has no complete wave to analyse yet."
        raise InputError(cause, Phrase(Command("status"), " says why."))
    if level is None:
        level = design.analysis.level
    if margin is None:
        margin = design.analysis.margin
    check_question(level, margin)
    if reference is None:
        reference = design.reference
    if reference not in design.arms:
        raise InputError(f"'{reference}' is not an arm.", suggest(reference, design.arms))
    variant = Variant.of(design, reference, level, margin, all_waves)
    audit = audit_session(session)
    request = Request(
        about=account.about(study, session.now),
        reference=design.arms.index(reference),
        level=level,
        margin=margin,
        all_waves=all_waves,
        retired=account.retired_on_results(study),
        warnings=account.warnings(study, audit) + absent_columns(study),
    )
    result = kind_of(design).analyse(study, request)
    result = result.with_section(Record(without_erased(session, account.changes(study)), audit))
    return variant.marked(result) if variant else result


def publish(session: Session, result: Report) -> Path:
    """Write the unit-level data and then the report. Returns the page's path."""
    folder = place_of(result, session.folder.reports)
    set_aside_other_release(folder)
    data = unit_data(session.study, kind_of(session.design).more_data(session.study))
    files = {"data.parquet": writers.to_parquet(data), "data.csv": writers.to_csv(data)}
    if len(data) <= LARGEST_STATA:
        files["data.dta"] = writers.to_stata(data)
    FileSet(folder, "data").replace(files)
    return result.save(folder)
