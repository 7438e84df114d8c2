"""The final inference flow."""

from pathlib import Path

from prefect import flow

from fieldwave.flows.hosting.steps import step
from fieldwave.study.session import Session
from fieldwave.tasks.reporting.current import is_current


@flow(name="fieldwave-final-inference", persist_result=False)
def final_flow(folder: str) -> str:
    """Estimate from the closed waves and write the report. Returns the page's path."""
    from fieldwave.tasks.reporting.report import estimate, publish

    session = Session(folder)
    session.verify()
    result = step(estimate, session)
    return str(step(publish, session, result))


def write_report(session: Session) -> Path:
    """Run the final flow, unless reports/ already has what it would write."""
    if is_current(session):
        return session.folder.reports / "report.html"
    return Path(final_flow(str(session.folder.root)))
