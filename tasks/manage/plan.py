"""Compare designs by simulation before anything is fielded."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from fieldwave.analysis.options import as_names
from fieldwave.design.errors import InputError
from fieldwave.methods import rules
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import search
from fieldwave.planning.jobs import Progress, Runner, on_all_cores, run_all
from fieldwave.planning.shared_rules import plan_design
from fieldwave.planning.truth import state_truth
from fieldwave.reports.results.plan import Plan
from fieldwave.storage.folder import Folder
from fieldwave.storage.tables.readers import FileOrFrame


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
    progress: Progress = lambda done, total: None,
) -> Plan:
    """Simulate the folder's design beside a plain trial and other rules. docs/planning.md explains each option."""
    design = Folder(folder).read_design()
    compare = as_names(compare)
    if (replicates is not None and not 2 <= replicates <= 10**7) or seed < 0:
        raise InputError("replicates must be from 2 to 10,000,000, and the seed cannot be negative.")
    if aim not in (None, *search.AIMS) or (power is not None and not 0.1 <= power <= 0.99):
        raise InputError(f"aim is one of {', '.join(search.AIMS)}, and power is between 0.1 and 0.99.")
    kind = Engine(design).kind
    if any(map(rules.is_contextual, [kind, *compare])):
        from fieldwave.planning.contextual import plan_contextual
        from fieldwave.planning.rollout import plan_rollout

        if pilot is None or any(
            [truth, spread, sd, drift, delay, np.any(missing), strata_shifts, cluster_size, aim, power]
        ):
            raise InputError(
                "This rule is planned from past data alone: give --pilot, and no other truth, aim or power."
            )
        simulate = partial(run_all, runner=runner, progress=progress)
        if kind != "rollout":
            return plan_contextual(design, pilot, compare, replicates or 40, seed, simulate)
        if effect is None or not np.isfinite(effect) or compare:
            raise InputError("A rollout is planned with --effect, the total effect to plant, and without --compare.")
        return plan_rollout(design, pilot, effect, replicates or 1000, seed, simulate)
    world, described = state_truth(
        design, truth, spread, sd, pilot, drift, delay, missing, strata_shifts, cluster_size, icc
    )
    found = plan_design(
        design,
        world,
        compare,
        aim=aim,
        power=power,
        replicates=replicates or 2000,
        seed=seed,
        runner=runner,
        progress=progress,
    )
    return replace(found, truth=described)
