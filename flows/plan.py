"""The plan flow: simulations fan out as Prefect tasks, on threads or on Dask."""

import os
import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from threadpoolctl import threadpool_limits

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Option, Phrase
from fieldwave.flows.hosting.client import hosted
from fieldwave.flows.hosting.steps import step
from fieldwave.methods.simulation.performance import Sums
from fieldwave.planning.jobs import Work
from fieldwave.reports.results.plan import Plan
from fieldwave.tasks.manage.plan import plan

TASKS = 32  # for each stage of a plan: a task costs about a tenth of a second, so they are coarse


@task(cache_policy=NO_CACHE, persist_result=False)
def simulate(jobs: bytes) -> list[Sums]:
    """The jobs come pickled, because Prefect and Dask take apart and rebuild any container that they can see into."""
    return [job.run() for job in pickle.loads(jobs)]


def _fan_out(jobs: Sequence[Work]) -> Iterable[Sums]:
    shares = np.array_split(np.arange(len(jobs)), min(TASKS, len(jobs)))
    with threadpool_limits(1):
        for future in [simulate.submit(pickle.dumps([jobs[index] for index in share])) for share in shares]:
            yield from future.result()


@flow(name="fieldwave-plan", persist_result=False, task_runner=cast(Any, ThreadPoolTaskRunner(os.cpu_count())))
def plan_flow(folder: str, options: dict[str, Any]) -> Plan:
    """`options` are the keywords of `fieldwave.plan`. Writes reports/plan.html."""
    found = plan(folder, runner=_fan_out, **options)
    step(found.save, Path(folder) / "reports")
    return found


@validated
def plan_on_dask(folder: str | Path, address: str = "local", **options: Any) -> Plan:
    """Run `plan` as a Prefect flow on Dask, and write reports/plan.html. This needs the extra `dask`.

    Args:
        folder: The study's folder.
        address: Of a Dask scheduler, such as "tcp://127.0.0.1:8786", or "local" for a cluster on this machine.
        options: The keywords of `plan`. A pilot must be given as a file.

    Returns:
        The same Plan as `plan` gives, whatever the workers.

    Example:
        >>> import fieldwave
        >>> if __name__ == "__main__":  # a local cluster starts processes, which import this script again
        ...     _ = fieldwave.init("study")
        ...     print(fieldwave.plan_on_dask("study", truth=[0.16, 0.19, 0.18], replicates=100).replicates)
        100
    """
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("Dask needs the optional extra: install fieldwave with [dask].") from None
    if not address.strip():
        raise InputError("The address of the Dask scheduler is empty.", "Give one such as tcp://HOST:8786, or local.")
    if "runner" in options:
        raise InputError(Phrase(Option("runner"), " has no use here, as Dask runs the jobs."), "Leave it out.")
    if not isinstance(options.get("pilot"), str | Path | None):
        raise InputError("Give the pilot as a file: a flow's parameters are stored in Prefect's database.")
    local = {
        "cluster_kwargs": {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 40}
    }
    runner = DaskTaskRunner(**cast(Any, local if address == "local" else {"address": address}))
    with hosted():
        return plan_flow.with_options(task_runner=cast(Any, runner))(str(folder), options)
