"""The audit flow."""

from typing import Any

from prefect import flow
from prefect.states import Completed, Failed

from fieldwave.flows.hosting.steps import reveal, step
from fieldwave.storage.folder import Folder
from fieldwave.tasks.audit.run import audit
from fieldwave.tasks.notify import notify


@flow(name="fieldwave-audit", persist_result=False)
def audit_flow(folder: str) -> Any:
    """Replay the experiment from its ledger, write reports/audit.html, and fail if anything differs."""
    with Folder(folder).lock():  # a wave that came out meanwhile would look like a ledger cut short
        result = step(audit, folder)
    step(result.save, f"{folder}/reports")
    if result.ok:
        return Completed(message=result.verdict)
    notify(folder, "failed", result.verdict, reveal)
    return Failed(message=result.verdict)
