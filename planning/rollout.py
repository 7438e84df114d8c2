"""Plans for a rollout, tried on a past panel."""

import numpy as np
import pandas as pd

from fieldwave.analysis.read_panel import read_panel
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Floats
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import rollouts
from fieldwave.methods.simulation.performance import with_errors
from fieldwave.planning.past_data import require_affordable, require_pilot_alone
from fieldwave.planning.request import PlanRequest
from fieldwave.reports.plan_wording import rollout_comparison
from fieldwave.reports.results.plan import Plan, to_paste
from fieldwave.storage.tables.measures import declared_codes
from fieldwave.storage.tables.readers import FileOrFrame

REPLICATES = 1000  # unless the request says
REPLICATES_IN_JOB = 50
MAX_UNITS = 1e9  # units × periods × replicates, for each design
MEASURES = {  # the measure behind each column
    "bias": "bias",
    "se": "se",
    "coverage": "coverage",
    "power": "power",
    "waves": "waves",
    "mse": "squared_error",
    "mse_by_lag": "lag_error",
}


def plan_rollout(design: Design, request: PlanRequest) -> Plan:
    """Compare the optimal rollout with the usual designs, by how precisely they find an effect planted in the pilot.

    The pilot is an untreated panel with the columns `wave`, the roster's id and the outcome.
    """
    source = require_pilot_alone(request)
    effect = _require_effect(request)
    replicates = request.replicates or REPLICATES
    require_affordable(design, replicates, MAX_UNITS)
    past = _past_outcomes(design, source)
    settings = Engine(design).parameters

    def job(name: str, start: int) -> rollouts.Job:
        return rollouts.Job(
            design=name,
            past=past,
            units=design.waves.size[0],
            periods=design.waves.count,
            lags=settings.lags,
            effect=effect,
            target_se=settings.target_se,
            level=design.analysis.level,
            replicates=min(REPLICATES_IN_JOB, replicates - start),
            seed=(request.seed, start),
        )

    names = list(rollouts.DESIGNS)
    if settings.target_se:
        names.append(rollouts.STOPPING)
    starts = range(0, replicates, REPLICATES_IN_JOB)
    batches = []
    for name in names:
        batches.append([job(name, start) for start in starts])
    results = request.simulate(batches)
    table = pd.DataFrame(
        {"design": name, "rule": "rollout"} | with_errors(sums, MEASURES)
        for name, sums in zip(names, results, strict=True)
    )
    warnings = []
    if settings.blocks > 1 or design.roster.strata:
        warnings.append("Blocks and strata are not simulated.")
    return Plan(
        name=design.name,
        replicates=replicates,
        truth=f"A total effect of {effect:g} is planted in a past panel of {len(past):,} units.",
        summary=rollout_comparison(table, *rollouts.DESIGNS),
        warnings=warnings,
        recommended=rollouts.OPTIMAL,
        yaml=to_paste(design),
        designs=table,
    )


def _require_effect(request: PlanRequest) -> float:
    if request.effect is None or not np.isfinite(request.effect) or request.compare:
        raise InputError(
            Phrase(
                "A rollout is planned with ",
                Option("effect"),
                ", the total effect to plant, and without ",
                Option("compare"),
                ".",
            )
        )
    return request.effect


def _past_outcomes(design: Design, source: FileOrFrame) -> Floats:
    """The outcomes (unit, period) of the pilot's units that have one in every period."""
    codes = declared_codes(design.outcome)
    outcome = read_panel(source, design.roster.id, "wave", design.outcome.column, None, codes).panel.outcome
    complete: Floats = outcome[~np.isnan(outcome).any(1)]
    units, periods = complete.shape
    units_needed = design.waves.size[0]
    if units < units_needed or periods < design.waves.count:
        raise InputError(
            f"The past panel has {units:,} complete units and {periods} periods; "
            f"the design needs {units_needed:,} and {design.waves.count}."
        )
    return complete
