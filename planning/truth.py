"""From what a planner assumes to a Truth for the simulator."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import first_that_applies
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.simulation.studies import Truth, clustered, resampled
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.table import Table


def read_pilot(design: Design, pilot: FileOrFrame, more: Sequence[str] = ()) -> tuple[Table, Ints, Floats]:
    """The rows that have an outcome, with their arms. The columns are `arm` and the design's outcome."""
    table = open_table(pilot, ["arm", *design.outcome.parts, *more])
    outcome = table.weighted_sum(design.outcome.parts)
    arm = table.text("arm").map({name: index for index, name in enumerate(design.arms)})
    if arm.isna().any():
        table.refuse(
            unknown := arm.isna().to_numpy(),
            "'arm' is not one of the design's arms",
            seen=table.examples("arm", unknown),
        )
    seen = ~np.isnan(outcome)
    if design.outcome.type == "binary" and (other := seen & (outcome != 0) & (outcome != 1)).any():
        table.refuse(other, "the outcome must be 0 or 1, as the design says that it is binary")
    counts = np.bincount(arm.to_numpy(int)[seen], minlength=len(design.arms))
    if counts.min() < 2:
        raise InputError(f"{table.name} has fewer than two outcomes for arm '{design.arms[counts.argmin()]}'.")
    return table.keep(seen), arm.to_numpy(int)[seen], outcome[seen]


def state_truth(
    design: Design,
    means: Sequence[float] | None,
    spread: float,
    sd: float | None,
    pilot: FileOrFrame | None,
    drift: float,
    delay: int,
    missing: float | Sequence[float],
    shifts: Sequence[float],
    cluster_size: int | None,
    icc: float,
) -> tuple[Truth, str]:
    """The truth, and a sentence that describes it."""
    arms = len(design.arms)
    binary = design.outcome.type == "binary"
    lost = np.atleast_1d(np.asarray(missing, float))
    stated = [] if means is None else list(means)
    problems = [
        (
            (means is None) == (pilot is None),
            "State the truth: either --truth, with one mean for each arm, or --pilot FILE.",
        ),
        (
            means is not None and len(stated) != arms,
            f"--truth has {len(stated)} means, but the design has {arms} arms.",
        ),
        (
            not np.isfinite([*stated, spread, sd or 1, drift, *shifts]).all(),
            "Every assumed value must be a finite number.",
        ),
        (spread < 0 or (sd is not None and sd <= 0), "--spread cannot be negative, and --sd must be positive."),
        (
            means is not None and not binary and sd is None,
            "A continuous outcome needs --sd, its standard deviation within an arm.",
        ),
        (sd is not None and (binary or pilot is not None), "--sd is only for a continuous outcome with stated means."),
        (not 0 <= delay < design.waves.count, f"--delay is a number of waves from 0 to {design.waves.count - 1}."),
        (
            len(lost) not in (1, arms) or not ((lost >= 0) & (lost < 1)).all(),
            "--missing is one share below 1, or one for each arm.",
        ),
        (
            design.rule.by_stratum and len(shifts) < 2,
            "With rule.by_stratum, give each stratum's base level by --strata-shifts.",
        ),
        (
            bool(design.roster.cluster) != bool(cluster_size),
            "--cluster-size (with --icc) goes with a design that has clusters.",
        ),
        (
            not 0 <= icc < 1 or not 1 <= (cluster_size or 1) <= 1000,
            "--icc is from 0 to below 1, and --cluster-size from 1 to 1,000.",
        ),
        (icc and not cluster_size, "--icc needs --cluster-size, and a design that has clusters."),
        (np.mean(design.waves.sizes) < 2 * arms, "Plans rest on BOLS, which needs waves of at least two units an arm."),
        (design.roster.unavailable, "A design with roster.unavailable cannot be planned: plan it without."),
    ]
    if problem := first_that_applies(problems):
        raise InputError(problem)
    truth = Truth(np.array(stated, float), sd=sd or 1.0)
    origin = "as stated"
    if pilot is not None:
        _, arm, outcome = read_pilot(design, pilot)
        truth = resampled([outcome[arm == k] for k in range(arms)])
        origin = f"resampled from a pilot of {len(arm):,}"
        truth = replace(truth, noise=None) if binary else truth
    described = [f"True means {origin}: {', '.join(f'{mean:.4g}' for mean in truth.means)}"]
    means_by_stratum = truth.means + np.array(shifts or [0.0])[:, None]
    if binary and not (abs(drift) <= means_by_stratum.min() and means_by_stratum.max() + abs(drift) <= 1):
        raise InputError("The outcome is binary, so every true mean, with drift and shifts, must lie between 0 and 1.")
    truth = replace(truth, means=means_by_stratum, spread=spread, drift=drift, delay=delay, missing=lost)
    options = {
        "spread": spread,
        "standard deviation": sd,
        "drift ±": drift,
        "delay in waves": delay,
        "missing up to": lost.max(),
        "cluster size": cluster_size,
        "ICC": icc,
    }
    described += [f"{name} {value:g}" for name, value in options.items() if value]
    return clustered(truth, binary, cluster_size, icc) if cluster_size else truth, "; ".join(described) + "."
