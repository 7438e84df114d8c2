"""Running simulation jobs, so that who runs them changes no result."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from threadpoolctl import threadpool_limits

from fieldwave.methods.simulation.performance import Sums, merged


class Work(Protocol):
    """A job: some simulated studies, whose result depends on nothing outside it."""

    def run(self) -> Sums: ...


Runner = Callable[[Sequence[Work]], Iterable[Sums]]  # results in the order of the jobs

Progress = Callable[[int, int], None]  # told the jobs done, and the jobs in all


def no_progress(done: int, total: int) -> None:
    """Show nothing."""


def on_all_cores(jobs: Sequence[Work]) -> Iterable[Sums]:
    """numpy releases the interpreter's lock, so threads use the cores without the cost of starting processes."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        with threadpool_limits(1):
            yield from pool.map(lambda job: job.run(), jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def run_all(batches: Sequence[Sequence[Work]], runner: Runner, progress: Progress) -> list[Sums]:
    """The merged results of each batch of jobs."""
    jobs: list[Work] = []
    batch_of_job: list[int] = []
    for index, batch in enumerate(batches):
        jobs += batch
        batch_of_job += [index] * len(batch)
    totals: list[Sums] = [{} for _ in batches]
    results = zip(batch_of_job, runner(jobs), strict=True)
    for done, (index, sums) in enumerate(results, 1):
        totals[index] = merged([totals[index], sums])
        progress(done, len(jobs))
    return totals
