"""Plans for contextual rules, whose shares depend on the person, tried on people resampled from a pilot."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.methods.covariates import features
from fieldwave.methods.engine import Engine
from fieldwave.methods.policies import model
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.contextual import Job, Population
from fieldwave.methods.simulation.performance import Sums, with_errors
from fieldwave.planning.past_data import require_affordable, require_pilot_alone
from fieldwave.planning.request import PlanRequest
from fieldwave.planning.truth import Pilot, read_pilot
from fieldwave.reports.plan_wording import contextual_recommendation
from fieldwave.reports.results.plan import Plan, to_paste
from fieldwave.storage.tables.covariates import encode, fit_codebook

REPLICATES = 40  # unless the request says
MAX_UNITS = 2e7  # simulated one by one, for each design
USUAL_RULES = ("thompson", "linear_thompson", "tree_bagging")
MEASURES = ("mean_outcome", "regret", "policy_value", "gain_over_best_arm", "best_arm_rate")


def plan_contextual(design: Design, request: PlanRequest) -> Plan:
    """Compare rules by the policy that they learn, and by how they serve the participants meanwhile.

    The truth is a linear model for each arm fitted to the pilot, with the pilot's people and residuals resampled.
    """
    source = require_pilot_alone(request)
    request.refuse(["effect"], "It is for rollouts only. Here the effects are fitted to the pilot.")
    replicates = request.replicates or REPLICATES
    _require_plain_roster(design)
    require_affordable(design, replicates, MAX_UNITS)
    designs = _designs_by_rule(design, request.compare)
    pilot = read_pilot(design, source, list(design.roster.covariates))
    population = _population(design, pilot)
    batches = [_jobs(each, population, replicates, request.seed) for each in designs.values()]
    table = _design_table(list(designs), request.simulate(batches))
    best = _best_rule(table)
    if design.outcome.sign < 0:  # from merit back to the outcome
        for name in ("mean_outcome", "policy_value"):
            table[name] = (design.outcome.type == "binary") - table[name]
    truth = f"The truth is a linear model for each arm, fitted to a pilot of {len(pilot.arm):,}."
    if design.roster.clustered:
        truth += " Each of its rows stands for a household."
    return Plan(
        name=design.name,
        replicates=replicates,
        truth=truth,
        summary=contextual_recommendation(table, best),
        warnings=["The fitted truth includes some of the pilot's noise, so it overstates what targeting can gain."],
        recommended=best,
        yaml=to_paste(designs[best]),
        designs=table,
    )


def _require_plain_roster(design: Design) -> None:
    roster = design.roster
    if roster.repeat or roster.cluster or roster.unavailable or roster.strata or design.stop:
        raise InputError(
            "Contextual designs are planned without repeat, clusters, unavailable, strata or a stopping rule."
        )


def _designs_by_rule(design: Design, compare: Sequence[str]) -> dict[str, Design]:
    """A plain trial first. Unless rules are named, the usual ones follow the user's own."""
    own = Engine(design).kind
    kinds = compare or [own, *USUAL_RULES]
    designs = {}
    for kind in dict.fromkeys(["uniform", *kinds]):
        designs[kind] = design if kind == own else search.variant(design, {"kind": kind})
    return designs


def _population(design: Design, pilot: Pilot) -> Population:
    """The pilot's people, with their fitted merit under each arm. Merit is the outcome, turned so higher is better."""
    codebook = fit_codebook(pilot.table, design.roster.covariates)
    codes = encode(pilot.table, codebook)
    binary = design.outcome.type == "binary"
    merit = pilot.outcome
    if design.outcome.sign < 0:
        merit = binary - pilot.outcome  # 1 − y keeps a binary outcome binary; otherwise −y
    x = model.with_intercept(features(codebook, codes))
    moments = model.moments(x, pilot.arm, merit - merit.mean(), len(design.arms))
    means = x @ model.coefficients(moments).T + merit.mean()
    if binary:
        return Population(codebook, codes, np.clip(means, 0, 1), residuals=None)
    fitted = means[np.arange(len(merit)), pilot.arm]
    return Population(codebook, codes, means, residuals=merit - fitted)


def _jobs(design: Design, population: Population, replicates: int, seed: int) -> list[Job]:
    """One job for each study. The population's outcome is merit, so the simulated design takes higher as better."""
    outcome = design.outcome.model_copy(update={"better": "higher"})
    upright = design.model_copy(update={"outcome": outcome})
    return [Job(upright, population, (seed, run)) for run in range(replicates)]


def _design_table(kinds: list[str], results: list[Sums]) -> pd.DataFrame:
    measures = {name: name for name in MEASURES}
    return pd.DataFrame(
        {"design": kind, "rule": kind} | with_errors(sums, measures) for kind, sums in zip(kinds, results, strict=True)
    )


def _best_rule(table: pd.DataFrame) -> str:
    """Of the rules that learn about as well as the best, the one that serves its participants best."""
    value = table["policy_value"]
    learns_well = value >= value.max() - 2 * table["policy_value_error"]
    row = table.loc[learns_well, "mean_outcome"].idxmax()
    return str(table.loc[row, "design"])
