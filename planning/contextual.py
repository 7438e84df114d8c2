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
from fieldwave.planning.truth import read_pilot
from fieldwave.reports.results.plan import Plan, to_paste
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import FileOrFrame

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
