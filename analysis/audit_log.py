"""Audit anyone's log of propensities."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fieldwave.analysis.read_log import Arm, Columns, LogFile, OutcomeColumns, PropensityColumns
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.parse import explain
from fieldwave.methods.diagnostics.checks import check_propensities, has_range_fault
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


@validated
def audit_log(
    data: FileOrFrame,
    *,
    arm: str,
    wave: str,
    propensity: PropensityColumns,
    strata: Sequence[str] = (),
    cluster: str | None = None,
    covariates: Sequence[str] = (),
    count: str | None = None,
    draw: Literal["fixed", "independent"] | None = None,
    floor: float | None = None,
    rule: str | None = None,
    outcome: OutcomeColumns | None = None,
    better: Literal["higher", "lower"] = "higher",
    reference: Arm | None = None,
    burn_in: int = 1,
    tolerance: float = 0.02,
) -> Audit:
    """Test anyone's logged propensities against the assignments, and against the rule that they are said to come from.

    Args:
        data: A DataFrame or the path of a file, with one row a unit.
        arm: The column of the assigned arm.
        wave: The column of the wave, as numbers or dates.
        propensity: The column of the assigned arm's propensity, or one column an arm, as in `analyze`.
        strata: Columns whose levels had propensities of their own.
        cluster: The column of the clusters, if whole clusters were assigned.
        covariates: Columns whose balance is checked after weighting.
        count: A column that says how many units each row stands for.
        draw: The claimed kind of draw: "fixed" counts, or "independent" draws.
        floor: The claimed least propensity.
        rule: The claimed rule, such as "thompson". It needs `outcome`.
        outcome: The column that the rule learned from.
        better: Whether the rule took a "higher" or a "lower" outcome as better.
        reference: The control, for the rule control_augmented.
        burn_in: The claimed number of waves with equal shares.
        tolerance: How far the log may be from the rule's probabilities, which a team may have simulated.

    Returns:
        An Audit, whose `ok` is False if it found a fault.

    Example:
        >>> import fieldwave, pandas as pd
        >>> log = pd.DataFrame({"wave": 1, "arm": ["control"] * 300 + ["short"] * 100, "p": 0.5})  # simulated
        >>> fieldwave.audit_log(log, arm="arm", wave="wave", propensity="p").ok
        False
    """
    if not 0 <= tolerance <= 1 or not 0 <= (floor or 0) <= 1:
        raise InputError("The floor and the tolerance are proportions, such as 0.02.")
    columns = Columns(arm, wave, outcome, propensity, count, strata=strata, cluster=cluster, covariates=covariates)
    file = LogFile(data, columns)
    log = file.log()
    if rule and (outcome is None or log.table is None):
        raise InputError(
            "Checking a rule needs the outcome column, and propensities that are constant in a wave and stratum."
        )
    subject = Path(file.table.name).name
    found = check_propensities(log, floor, draw)
    if has_range_fault(found):
        return Audit.of(subject, {"range": CHECKS["range"]}, found, _counts(log))
    found += suggest_pattern(log, found)
    if rule:
        control = None if reference is None else log.arms[file.find_arm(reference)]
        found += check_rule(log, _claimed(log, rule, control, better, burn_in), _floor(log, floor), tolerance)
    made = _checks_for(log) | {"floor": bool(floor), "balance": bool(covariates), "rule": bool(rule)}
    return Audit.of(subject, {name: meaning for name, meaning in CHECKS.items() if made[name]}, found, _counts(log))


def _checks_for(log: Log) -> dict[str, bool]:
    """Which checks the form of the log's propensities allows."""
    by_cell = log.table is not None
    for_every_arm = log.table is not None and not np.isnan(log.table[log.tally.size[..., 0] > 0]).any()
    return {
        "range": True,
        "sum": by_cell or log.vectors is not None,
        "constancy": by_cell,
        "counts": by_cell,
        "cumulative counts": for_every_arm,
        "calibration": not for_every_arm,
        "effective sample size": True,
    }


def _floor(log: Log, claimed: float | None) -> float:
    """With no floor claimed, the least logged propensity is taken as one: where there was none, it changes nothing.

    It counts up to half of an equal share, or a log that never adapted would fit every rule.
    """
    assert log.propensity is not None
    equal_share = 1 / len(log.arms)
    if claimed:
        return min(claimed, equal_share)
    return min(float(log.propensity[log.assigned > 0].min()), equal_share / 2)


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
        size = log.tally.size
        table["implied"] = (size * np.where(size > 0, log.table, 0)).sum(1).ravel()
    elif log.vectors is not None:
        by_arm = [np.bincount(log.wave, log.assigned * chance[log.profile]) for chance in log.vectors.T]
        table["implied"] = np.column_stack(by_arm).ravel()
    return table
