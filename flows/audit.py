"""The audit flow."""

from typing import Any

from prefect import flow
from prefect.states import Completed, Failed

from fieldwave.flows.hosting.missed import drop_missed_runs
from fieldwave.flows.hosting.steps import reveal, step
from fieldwave.storage.folder import Folder
from fieldwave.study.session import Session
from fieldwave.tasks.audit.run import audit
from fieldwave.tasks.notify import notify
from fieldwave.tasks.waves.timekeeping import lapse


@flow(name="fieldwave-audit", persist_result=False)
def audit_flow(folder: str) -> Any:
    """Replay the experiment from its ledger, write reports/audit.html, and fail if anything differs."""
    drop_missed_runs()
    with Folder(folder).lock():  # a wave that came out meanwhile would look like a ledger cut short
        result = step(audit, folder)
        missed = lapse(Session(folder)) if result.ok else None
    step(result.save, f"{folder}/reports")
    if not result.ok:
        notify(folder, "failed", result.verdict, reveal, topic="audit")
        return Failed(message=result.verdict)
    notify(folder, "overdue" if missed else "passed", missed or result.verdict, reveal, topic="audit")
    return Completed(message=missed or result.verdict)
