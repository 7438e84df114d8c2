"""Audit anyone's log of propensities."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fieldwave.analysis.options import as_names
from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.parse import explain
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.diagnostics.explanations import check_rule, suggest_pattern
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import Log
from fieldwave.reports.results.audit import Audit
from fieldwave.storage.tables.readers import FileOrFrame

CHECKS = {
    "range": "Propensities lie between 0 and 1, and nobody got an impossible arm",
    "floor": "No propensity is below the claimed floor",
    "sum": "The arms' propensities sum to 1, allowing for rounding",
    "constancy": "The units of one wave, stratum and arm share their propensity",
    "counts": "Each wave's counts fit its propensities, empty arms included",
    "cumulative counts": "So do the counts over all waves",
    "calibration": "Arms were given as often as logged, at low propensities and at high",
    "balance": "After weighting, each arm's covariates are like everyone's",
    "effective sample size": "No arm rests on a few heavily weighted units",
    "rule": "The claimed rule yields these propensities from the earlier outcomes",
}


def audit_log(
    data: FileOrFrame,
    *,
    arm: str,
    wave: str,
    propensity: str | Sequence[str] | Mapping[str, str],
    strata: Sequence[str] = (),
    cluster: str | None = None,
    covariates: Sequence[str] = (),
    count: str | None = None,
    draw: Literal["fixed", "independent"] | None = None,
    floor: float | None = None,
    rule: str | None = None,
    outcome: str | None = None,
    better: Literal["higher", "lower"] = "higher",
    reference: str | None = None,
    burn_in: int = 1,
    tolerance: float = 0.02,
) -> Audit:
    """Test logged propensities against the assignments and, given `rule` and `outcome`, against the claimed rule.

    `tolerance` allows for a team that computed its rule's probabilities by simulation.
    """
    file = LogFile(
        data, Columns(arm, wave, outcome, propensity, count, None, as_names(strata), cluster, as_names(covariates))
    )
    log = file.log()
    found = check_propensities(log, floor, draw)
    in_range = not any(finding[:2] == ("range", "fault") for finding in found)
    found += suggest_pattern(log, found) if in_range else []
    if rule and (outcome is None or log.table is None):
        raise InputError(
            "Checking a rule needs the outcome column, and propensities that are constant in a wave and stratum."
        )
    if rule and in_range:
        control = None if reference is None else log.arms[file.find_arm(reference)]
        found += check_rule(log, _claimed(log, rule, control, better, burn_in), _floor(log, floor), tolerance)
    counted = log.table is not None and not np.isnan(log.table[log.tally.size[..., 0] > 0]).any()
    skipped = {
        "floor": not floor,
        "balance": not covariates,
        "rule": not rule,
        "calibration": counted,
        "cumulative counts": not counted,
    }
    skipped |= {
        "counts": log.table is None,
        "constancy": log.table is None,
        "sum": log.table is None and log.vectors is None,
    }
    ran = {name: meaning for name, meaning in CHECKS.items() if not skipped.get(name) and (in_range or name == "range")}
    return Audit.of(Path(file.table.name).name, ran, found, _counts(log))


def _floor(log: Log, claimed: float | None) -> float:
    """With no floor claimed, the least logged propensity is taken as one: where there was none, it changes nothing.

    It counts up to half of an equal share, or a log that never adapted would fit every rule.
    """
    assert log.propensity is not None
    return min(claimed or min(float(log.propensity[log.assigned > 0].min()), 0.5 / len(log.arms)), 1 / len(log.arms))


def _claimed(log: Log, rule: str, control: str | None, better: str, burn_in: int) -> Engine:
    settings = {
        "name": "claimed",
        "arms": log.arms,
        "control": control,
        "waves": {"count": len(log.waves), "size": np.maximum(log.tally.size.sum((1, 2)), 1).astype(int).tolist()},
        "outcome": {"type": "binary" if log.binary else "continuous", "better": better},
        "rule": {"kind": rule, "burn_in": burn_in, "floor": 1 / TOTAL},
    }
    try:
        engine = Engine(Design.model_validate(settings))
    except ValidationError as error:
        raise InputError(explain(error, "The claimed rule", {})) from None
    if engine.contextual:
        raise InputError(f"{rule} depends on more than the log holds, so it cannot be replayed.")
    return engine


def _counts(log: Log) -> pd.DataFrame:
    table = pd.DataFrame({"wave": np.repeat(log.waves, len(log.arms)), "arm": np.tile(log.arms, len(log.waves))})
    table["units"] = log.tally.assigned.sum(1).ravel().astype(int)
    if log.table is not None:
        table["implied"] = (log.tally.size * np.where(log.tally.size > 0, log.table, 0)).sum(1).ravel()
    elif log.vectors is not None:
        table["implied"] = np.column_stack(
            [np.bincount(log.wave, log.assigned * e[log.profile]) for e in log.vectors.T]
        ).ravel()
    return table
