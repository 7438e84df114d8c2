"""Plans that need a pilot's rows: contextual rules on semi-synthetic people, and rollouts on a past panel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.covariates import features
from fieldwave.methods.engine import Engine
from fieldwave.methods.policies import model
from fieldwave.methods.simulation import rollouts as rollouts
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.contextual import Job, Population
from fieldwave.methods.simulation.performance import Sums, with_errors
from fieldwave.reports.results.plan import Plan, to_paste
from fieldwave.storage.panels import read_panel
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import FileOrFrame
from fieldwave.tasks.truth import read_pilot

MAX_UNITS = 2e7  # simulated one by one, for each design
Simulate = Callable[[Sequence[Sequence[Any]]], list[Sums]]


def _require_affordable(design: Design, replicates: int, limit: float) -> None:
    if replicates * sum(design.waves.sizes) > limit:
        raise InputError(f"At this design's size the limit is {limit // sum(design.waves.sizes):,.0f} replicates.")


def plan_contextual(
    design: Design, pilot: FileOrFrame, compare: Sequence[str], replicates: int, seed: int, simulate: Simulate
) -> Plan:
    """The truth is a linear model for each arm fitted to the pilot, with the pilot's people and residuals resampled."""
    own = Engine(design).kind
    if (
        design.roster.repeat
        or design.roster.cluster
        or design.roster.unavailable
        or design.roster.strata
        or design.stop
    ):
        raise InputError(
            "Contextual designs are planned without repeat, clusters, unavailable, strata or a stopping rule."
        )
    _require_affordable(design, replicates, MAX_UNITS)
    kinds = dict.fromkeys(["uniform", *(compare or [own, "thompson", "linear_thompson", "tree_bagging"])])
    designs = {kind: design if kind == own else search.variant(design, {"kind": kind}) for kind in kinds}
    table, arm, outcome = read_pilot(design, pilot, list(design.roster.covariates))
    codebook = fit_codebook(table, design.roster.covariates)
    binary = design.binary
    sign = design.outcome.sign
    codes = encode(table, codebook)
    merit = outcome if sign > 0 else binary - outcome
    x = model.with_intercept(features(codebook, codes))
    means = x @ model.coefficients(model.moments(x, arm, merit - merit.mean(), len(design.arms))).T + merit.mean()
    world = Population(
        codebook,
        codes,
        np.clip(means, 0, 1) if binary else means,
        None if binary else merit - means[np.arange(len(arm)), arm],
    )
    upright = {"outcome": design.outcome.model_copy(update={"better": "higher"})}
    results = simulate(
        [
            [Job(each.model_copy(update=upright), world, (seed, run)) for run in range(replicates)]
            for each in designs.values()
        ]
    )
    measures = {
        name: name for name in ("mean_outcome", "regret", "policy_value", "gain_over_best_arm", "best_arm_rate")
    }
    found = pd.DataFrame(
        {"design": kind, "rule": kind} | with_errors(sums, measures)
        for kind, sums in zip(designs, results, strict=True)
    )
    # Of the designs that learn about as well as the best, the one that serves its participants best.
    sound = found[found["policy_value"] >= found["policy_value"].max() - 2 * found["policy_value_error"]]
    best = sound["mean_outcome"].idxmax()
    for name in ("mean_outcome", "policy_value"):
        found[name] = found[name] if sign > 0 else binary - found[name]
    ours, plain = found.loc[best], found.loc[0]
    return Plan(
        name=design.name,
        replicates=replicates,
        truth=f"The truth is a linear model for each arm, fitted to a pilot of {len(arm):,}.",
        summary=[
            f"To learn a policy while serving the participants, use {ours.design}.",
            f"The policy learned is worth {ours.policy_value:.4g} (a plain trial's: "
            f"{plain.policy_value:.4g}), "
            f"and the mean outcome during the study is {ours.mean_outcome:.4g} ({plain.mean_outcome:.4g}).",
        ],
        warnings=["The fitted truth includes some of the pilot's noise, so it overstates what targeting can gain."],
        recommended=ours.design,
        yaml=to_paste(designs[ours.design]),
        designs=found,
    )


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
