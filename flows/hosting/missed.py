"""Prefect starts every run that was missed in an outage. One run does all that is due, so the rest are dropped."""

from contextlib import suppress
from datetime import UTC, datetime

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound


def drop_missed_runs() -> None:
    """Delete the runs that this run's deployment has scheduled for times now past."""
    context = FlowRunContext.get()
    if not context or not context.flow_run or not context.flow_run.deployment_id:
        return
    past = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [context.flow_run.deployment_id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    with get_client(sync_client=True) as client:
        while missed := [run for run in client.read_flow_runs(flow_run_filter=past) if run.auto_scheduled]:
            for run in missed:
                with suppress(ObjectNotFound):  # another run was quicker
                    client.delete_flow_run(run.id)
