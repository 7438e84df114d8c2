"""The final inference flow."""

from pathlib import Path

from prefect import flow

from fieldwave.flows.hosting.steps import step
from fieldwave.storage.files import read_bytes
from fieldwave.study.session import Experiment


@flow(name="fieldwave-final-inference", persist_result=False)
def final_flow(folder: str) -> str:
    """Estimate from the closed waves and write the report. Returns the page's path."""
    from fieldwave.tasks.reporting.report import estimate, publish

    experiment = Experiment(folder)
    experiment.verify()
    result = step(estimate, experiment)
    return str(step(publish, experiment, result))


def write_report(experiment: Experiment) -> Path:
    """Run the final flow, unless the report already describes this very ledger."""
    page = experiment.folder.reports / "report.html"
    if page.exists() and experiment.ledger.head.encode() in read_bytes(page):
        return page
    return Path(final_flow(str(experiment.folder.root)))
