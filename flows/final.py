"""The final inference flow."""

from pathlib import Path

from prefect import flow

from fieldwave.flows.hosting.steps import step
from fieldwave.storage.files import read_bytes
from fieldwave.study.session import Session


@flow(name="fieldwave-final-inference", persist_result=False)
def final_flow(folder: str) -> str:
    """Estimate from the closed waves and write the report. Returns the page's path."""
    from fieldwave.tasks.reporting.report import estimate, publish

    session = Session(folder)
    session.verify()
    result = step(estimate, session)
    return str(step(publish, session, result))


def write_report(session: Session) -> Path:
    """Run the final flow, unless the report already describes this very ledger."""
    page = session.folder.reports / "report.html"
    if page.exists() and session.ledger.head.encode() in read_bytes(page):
        return page
    return Path(final_flow(str(session.folder.root)))
