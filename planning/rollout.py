"""Plans for a rollout, tried on a past panel."""

import numpy as np
import pandas as pd

from fieldwave.analysis.read_panel import read_panel
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import rollouts as rollouts
from fieldwave.methods.simulation.performance import with_errors
from fieldwave.planning.contextual import MAX_UNITS, Simulate, _require_affordable
from fieldwave.reports.results.plan import Plan, to_paste
from fieldwave.storage.tables.readers import FileOrFrame


def plan_rollout(
    design: Design, pilot: FileOrFrame, effect: float, replicates: int, seed: int, simulate: Simulate
) -> Plan:
    """`pilot` is an untreated panel with the columns `wave`, the roster's id and the outcome."""
    _require_affordable(design, replicates, 50 * MAX_UNITS)
    past = read_panel(pilot, design.roster.id, "wave", design.outcome.column, None).panel.outcome
    settings = Engine(design).parameters
    past = past[~np.isnan(past).any(1)]
    shape = (design.waves.size[0], design.waves.count)
    if past.shape[0] < shape[0] or past.shape[1] < shape[1]:
        raise InputError(
            f"The past panel has {len(past):,} complete units and {past.shape[1]} periods; "
            f"the design needs {shape[0]:,} and {shape[1]}."
        )
    names = [*rollouts.DESIGNS, rollouts.STOPPING] if settings.target_se else rollouts.DESIGNS
    shared = (past, shape, settings.lags, effect, settings.target_se, design.analysis.level)
    results = simulate(
        [
            [
                rollouts.Job(name, *shared, min(50, replicates - start), (seed, start))
                for start in range(0, replicates, 50)
            ]
            for name in names
        ]
    )
    measures = {name: name for name in ("bias", "se", "coverage", "power", "waves")} | {
        "mse": "squared_error",
        "mse_by_lag": "lag_error",
    }
    found = pd.DataFrame(
        {"design": name, "rule": "rollout"} | with_errors(sums, measures)
        for name, sums in zip(names, results, strict=True)
    )
    relative = found.set_index("design")["mse"] / found["mse"][0]
    compared = ", ".join(f"{name} {value:.2f}" for name, value in relative[1 : len(rollouts.DESIGNS)].dropna().items())
    return Plan(
        name=design.name,
        replicates=replicates,
        truth=f"A total effect of {effect:g} is planted in a past panel of {len(past):,} units.",
        summary=[
            (
                "The optimal rollout estimates the total effect with a typical error of "
                f"{found['mse'][0] ** 0.5:.3g}, and has {found['power'][0]:.0%} power."
            ),
            f"Mean squared error of the other designs, as a multiple of its own: {compared}.",
        ],
        warnings=["Blocks and strata are not simulated."] if settings.blocks > 1 or design.roster.strata else [],
        recommended=rollouts.OPTIMAL,
        yaml=to_paste(design),
        designs=found,
    )
