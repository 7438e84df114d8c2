"""Running simulation jobs, so that who runs them changes no result."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from threadpoolctl import threadpool_limits

from fieldwave.methods.simulation.performance import Sums, merged


class Work(Protocol):
    def run(self) -> Sums: ...


Runner = Callable[[Sequence[Work]], Iterable[Sums]]  # results in the order of the jobs

Progress = Callable[[int, int], None]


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
    owners = [index for index, batch in enumerate(batches) for _ in batch]
    totals: list[Sums] = [{} for _ in batches]
    for done, (owner, sums) in enumerate(
        zip(owners, runner([job for batch in batches for job in batch]), strict=True), 1
    ):
        totals[owner] = merged([totals[owner], sums])
        progress(done, len(owners))
    return totals
