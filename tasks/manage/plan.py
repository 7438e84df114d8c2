"""Compare designs by simulation before anything is fielded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from fieldwave.design.arguments import validated
from fieldwave.planning.jobs import Progress, Runner, no_progress, on_all_cores
from fieldwave.planning.request import PlanRequest
from fieldwave.reports.results.plan import Plan
from fieldwave.storage.tables.readers import FileOrFrame
from fieldwave.study.session import Session
from fieldwave.tasks.kinds import kind_of


@validated
def plan(
    folder: str | Path,
    *,
    truth: Sequence[float] | None = None,
    spread: float = 0.0,
    sd: float | None = None,
    pilot: FileOrFrame | None = None,
    effect: float | None = None,
    drift: float = 0.0,
    delay: int = 0,
    missing: float | Sequence[float] = 0.0,
    strata_shifts: Sequence[float] = (),
    cluster_size: int | None = None,
    icc: float = 0.0,
    compare: Sequence[str] = (),
    aim: Literal["best", "help", "prove"] | None = None,
    power: float | None = None,
    replicates: int | None = None,
    seed: int = 0,
    runner: Runner = on_all_cores,
    progress: Progress = no_progress,
) -> Plan:
    """Simulate the folder's design beside a plain trial and other rules. docs/planning.md explains the results.

    Give either `truth` or `pilot`. Contextual rules and rollouts are planned from a pilot alone.

    Args:
        folder: The study's folder. Its experiment.yaml is simulated as it is written now.
        truth: Each arm's true mean, in the design's order.
        spread: If above 0, each simulated study draws its true means anew, with this standard deviation.
        sd: The standard deviation of a continuous outcome within an arm.
        pilot: A file or DataFrame to take the truth from, with the columns `arm`, the outcome and, for a contextual
            rule, the covariates. For a rollout it is an untreated panel with `wave`, the roster's id and the outcome.
        effect: For a rollout, the total effect to plant in the pilot.
        drift: Over the study, every mean moves steadily from this much below its value to this much above.
        delay: How many further waves go out before a wave's outcomes are in.
        missing: The share of outcomes that are missing: one share, or one for each arm.
        strata_shifts: For each of some equally large strata, what it adds to every mean.
        cluster_size: The units in a cluster, for a design that has clusters. A household has one outcome unless this
            is given.
        icc: The intraclass correlation of outcomes within a cluster.
        compare: The rules to compare, in place of the usual ones. A plain trial is always included.
        aim: Search for the design that finds the "best" arm, does most to "help" participants, or can "prove" a gain.
        power: Find the sample size that reaches this power.
        replicates: Simulated studies for each design: by default 2,000, or 40 for contextual rules and 1,000 for
            rollouts.
        seed: The same seed gives the same plan, whatever runs it.
        runner: Takes a list of jobs, and gives the result of each one's `run()`, in order.
        progress: Called after each job, with the number done and the number in the current stage.

    Returns:
        A Plan, whose `designs` has a row for each design that was simulated.

    Example:
        >>> import fieldwave
        >>> _ = fieldwave.init("study")
        >>> plan = fieldwave.plan("study", truth=[0.10, 0.12, 0.20], compare=["exploration"], replicates=50)
        >>> bool(plan.designs["best_arm_rate"].min() > 0.9)
        True
    """
    design = Session(folder).written
    request = PlanRequest(
        truth=truth,
        spread=spread,
        sd=sd,
        pilot=pilot,
        effect=effect,
        drift=drift,
        delay=delay,
        missing=missing,
        strata_shifts=strata_shifts,
        cluster_size=cluster_size,
        icc=icc,
        compare=compare,
        aim=aim,
        power=power,
        replicates=replicates,
        seed=seed,
        runner=runner,
        progress=progress,
    )
    return kind_of(design).plan(design, request)
