"""From what a request assumes about the field to a Truth for the simulator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.simulation.studies import Truth, clustered, resampled
from fieldwave.planning.request import PlanRequest
from fieldwave.storage.tables.measures import declared_codes, outcome_sum
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.table import Table


class Pilot(NamedTuple):
    """The rows of a pilot that have an outcome."""

    table: Table
    arm: Ints  # each row's position among the design's arms
    outcome: Floats


def read_pilot(design: Design, source: FileOrFrame, more: Sequence[str] = ()) -> Pilot:
    """Read a table with the columns `arm`, the design's outcome and any `more`. Each arm needs two outcomes."""
    table = open_table(source, ["arm", *design.outcome.parts, *more])
    outcome = outcome_sum(table, design.outcome.parts, declared_codes(design.outcome))
    positions = {name: index for index, name in enumerate(design.arms)}
    position = table.text("arm").map(positions).fillna(table.ids("arm").map(positions))
    unknown = position.isna().to_numpy()
    if unknown.any():
        table.refuse(unknown, "'arm' is not one of the design's arms", seen=table.examples("arm", unknown))
    observed = ~np.isnan(outcome)
    not_binary = observed & (outcome != 0) & (outcome != 1)
    if design.outcome.type == "binary" and not_binary.any():
        table.refuse(not_binary, "the outcome must be 0 or 1, as the design says that it is binary")
    arm = position.to_numpy(int)[observed]
    counts = np.bincount(arm, minlength=len(design.arms))
    if counts.min() < 2:
        raise InputError(f"{table.name} has fewer than two outcomes for arm '{design.arms[counts.argmin()]}'.")
    return Pilot(table.keep(observed), arm, outcome[observed])


def state_truth(design: Design, request: PlanRequest) -> tuple[Truth, str]:
    """The truth that a request states or takes from a pilot, and a sentence that describes it."""
    missing = np.atleast_1d(np.asarray(request.missing, float))
    _check_means(design, request)
    _check_losses(design, request, missing)
    _check_groups(design, request)
    _check_design(design)
    binary = design.outcome.type == "binary"
    by_arm, origin = _truth_by_arm(design, request)
    shifts = np.array(request.strata_shifts or [0.0])
    means = by_arm.means + shifts[:, None]
    if binary:
        _require_rates(means, request.drift)
    truth = replace(
        by_arm, means=means, spread=request.spread, drift=request.drift, delay=request.delay, missing=missing
    )
    if request.cluster_size:
        truth = clustered(truth, binary, request.cluster_size, request.icc)
    return truth, _description(origin, by_arm.means, request, missing)


def _truth_by_arm(design: Design, request: PlanRequest) -> tuple[Truth, str]:
    """Each arm's mean and noise, and the words for where they come from."""
    if request.pilot is None:
        return Truth(np.array(_stated_means(request), float), sd=request.sd or 1.0), "as stated"
    pilot = read_pilot(design, request.pilot)
    truth = resampled([pilot.outcome[pilot.arm == arm] for arm in range(len(design.arms))])
    if design.outcome.type == "binary":  # a rate says all that there is to say
        truth = replace(truth, noise=None)
    return truth, f"resampled from a pilot of {len(pilot.arm):,}"


def _stated_means(request: PlanRequest) -> list[float]:
    return [] if request.truth is None else list(request.truth)


def _description(origin: str, means: Floats, request: PlanRequest, missing: Floats) -> str:
    listed = ", ".join(f"{mean:.4g}" for mean in means)
    options = {
        "spread": request.spread,
        "standard deviation": request.sd,
        "drift ±": request.drift,
        "delay in waves": request.delay,
        "missing up to": missing.max(),
        "cluster size": request.cluster_size,
        "ICC": request.icc,
    }
    clauses = [f"True means {origin}: {listed}"]
    clauses += [f"{name} {value:g}" for name, value in options.items() if value]
    return "; ".join(clauses) + "."


def _require_rates(means: Floats, drift: float) -> None:
    if not (abs(drift) <= means.min() and means.max() + abs(drift) <= 1):
        raise InputError("The outcome is binary, so every true mean, with drift and shifts, must lie between 0 and 1.")


def _check_means(design: Design, request: PlanRequest) -> None:
    truth = Option("truth")
    sd = Option("sd")
    arms = len(design.arms)
    binary = design.outcome.type == "binary"
    means = _stated_means(request)
    has_means = request.truth is not None
    has_pilot = request.pilot is not None
    if has_means == has_pilot:
        raise InputError(
            Phrase("State the truth: either ", truth, ", with one mean for each arm, or ", Option("pilot"), " FILE.")
        )
    if has_means and len(means) != arms:
        raise InputError(Phrase(truth, f" has {len(means)} means, but the design has {arms} arms."))
    if not np.isfinite([*means, request.spread, request.sd or 1, request.drift, *request.strata_shifts]).all():
        raise InputError("Every assumed value must be a finite number.")
    if request.spread < 0 or (request.sd is not None and request.sd <= 0):
        raise InputError(Phrase(Option("spread"), " cannot be negative, and ", sd, " must be positive."))
    if has_means and not binary and request.sd is None:
        raise InputError(Phrase("A continuous outcome needs ", sd, ", its standard deviation within an arm."))
    if request.sd is not None and (binary or has_pilot):
        raise InputError(Phrase(sd, " is only for a continuous outcome with stated means."))


def _check_losses(design: Design, request: PlanRequest, missing: Floats) -> None:
    """Outcomes that are late or missing."""
    if not 0 <= request.delay < design.waves.count:
        raise InputError(Phrase(Option("delay"), f" is a number of waves from 0 to {design.waves.count - 1}."))
    are_shares = ((missing >= 0) & (missing < 1)).all()
    if len(missing) not in (1, len(design.arms)) or not are_shares:
        raise InputError(Phrase(Option("missing"), " is one share below 1, or one for each arm."))


def _check_groups(design: Design, request: PlanRequest) -> None:
    """Strata and clusters."""
    cluster_size = Option("cluster_size")
    icc = Option("icc")
    if design.rule.by_stratum and len(request.strata_shifts) < 2:
        raise InputError(
            Phrase("With rule.by_stratum, give each stratum's base level by ", Option("strata_shifts"), ".")
        )
    if bool(design.roster.cluster) != (request.cluster_size is not None):
        raise InputError(Phrase(cluster_size, " (with ", icc, ") goes with a design that has clusters."))
    size_in_range = request.cluster_size is None or 1 <= request.cluster_size <= 1000
    if not 0 <= request.icc < 1 or not size_in_range:
        raise InputError(Phrase(icc, " is from 0 to below 1, and ", cluster_size, " from 1 to 1,000."))
    if request.icc and not request.cluster_size:
        raise InputError(Phrase(icc, " needs ", cluster_size, ", and a design that has clusters."))


def _check_design(design: Design) -> None:
    if np.mean(design.waves.sizes) < 2 * len(design.arms):
        raise InputError("Plans rest on BOLS, which needs waves of at least two units an arm.")
    if design.roster.unavailable:
        raise InputError("A design with roster.unavailable cannot be planned: plan it without.")
