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
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.diagnostics.checks import check_propensities, has_range_fault
from fieldwave.methods.diagnostics.explanations import check_rule, suggest_pattern
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import Log
from fieldwave.reports.results.audit import Audit, Gap
from fieldwave.storage.tables.measures import ALL_REAL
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
BURN_IN = 1
TOLERANCE = 0.02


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
    burn_in: int = BURN_IN,
    tolerance: float = TOLERANCE,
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
        rule: The claimed rule, such as "thompson". Each but "uniform" needs `outcome`. The options that follow
            describe the rule, and are refused where it has no use for them.
        outcome: The column that the rule learned from.
        better: Whether the rule took a "higher" or a "lower" outcome as better.
        reference: The control, for the rule control_augmented.
        burn_in: The claimed number of waves with equal shares.
        tolerance: How far the log may be from the rule's probabilities, which a team may have simulated.

    Returns:
        An Audit, whose `ok` is False if it found a fault. A check that had nothing to look at is "not checked".

    Example:
        >>> import fieldwave, pandas as pd
        >>> log = pd.DataFrame({"wave": 1, "arm": ["control"] * 300 + ["short"] * 100, "p": 0.5})  # simulated
        >>> fieldwave.audit_log(log, arm="arm", wave="wave", propensity="p").ok
        False
    """
    if not 0 <= tolerance <= 1 or not 0 <= (floor or 0) <= 1:
        raise InputError("The floor and the tolerance are proportions, such as 0.02.")
    about_rule = {
        "outcome": outcome is not None,
        "better": better != "higher",
        "reference": reference is not None,
        "burn_in": burn_in != BURN_IN,
        "tolerance": tolerance != TOLERANCE,
    }
    _require_use(rule, [name for name, given in about_rule.items() if given])
    columns = Columns(
        arm, wave, outcome, propensity, count, strata=strata, cluster=cluster, covariates=covariates, codes=ALL_REAL
    )
    file = LogFile(data, columns)
    log = file.log()
    for name, claim in (("rule", rule), ("draw", draw)):
        if claim is not None and log.table is None:
            cause = Phrase(Option(name), " can be checked only if propensities are constant in a wave and stratum.")
            raise InputError(cause, Phrase("Name the ", Option("strata"), " if there were any, or leave it out."))
    subject = Path(file.table.name).name
    found = check_propensities(log, floor, draw)
    asked = {"floor": floor is not None, "balance": bool(covariates), "rule": rule is not None}
    apply = _checks_for(log) | asked
    checks = {name: meaning for name, meaning in CHECKS.items() if apply[name]}
    gaps = _gaps(log, floor)
    if has_range_fault(found):
        gaps |= {name: Gap("A propensity is out of range.") for name in checks if name != "range"}
        return Audit.of(subject, checks, found, _counts(log), gaps)
    found += suggest_pattern(log, found)
    if rule is not None:
        control = None if reference is None else log.arms[file.find_arm(reference)]
        engines = [_claimed(log, rule, control, better, burn_in, beliefs) for beliefs in ("pooled", "wave_effects")]
        replayed = list(check_rule(log, engines, _floor(log, floor), tolerance))
        if rule != "uniform" and not _could_steer(log, burn_in):
            gaps["rule"] = Gap("No wave follows both the burn-in and an outcome, so the rule never steered.")
            replayed = [finding for finding in replayed if finding.severity == "fault"]
        found += replayed
    return Audit.of(subject, checks, found, _counts(log), gaps)


def _require_use(rule: str | None, given: list[str]) -> None:
    """Refuse those of the `given` options that the claimed rule, or the lack of one, would leave unused."""
    for name in given:
        if rule is None:
            cause = Phrase(Option(name), " describes a claimed rule, and none is named.")
            raise InputError(cause, Phrase("Give ", Option("rule"), ", or leave it out."))
        if name == "reference" and rule != "control_augmented":
            raise InputError(Phrase(Option(name), " is only for the rule control_augmented."), "Leave it out.")
        if rule == "uniform" and name != "tolerance":
            raise InputError(
                Phrase("The rule uniform learns nothing, so it takes no ", Option(name), "."), "Leave it out."
            )
    if rule not in (None, "uniform") and "outcome" not in given:
        raise InputError(
            "Checking this rule needs the column that it learned from.", Phrase("Give ", Option("outcome"), ".")
        )


def _gaps(log: Log, floor: float | None) -> dict[str, Gap]:
    """The checks that nothing in this log could fail."""
    rows_in_cell = np.bincount(log.cell)
    arms_in_block = (log.tally.assigned > 0).sum(-1)
    gaps = {}
    if floor == 0:
        gaps["floor"] = Gap("A floor of 0 rules nothing out.")
    if rows_in_cell.max() < 2:
        gaps["constancy"] = Gap("No two rows share a wave, stratum and arm.")
    if not log.every_arm and log.vectors is None and arms_in_block.max() < 2:
        gaps["sum"] = Gap("No wave and stratum has the propensities of two arms.")
    if not _covariates_vary(log):
        gaps["balance"] = Gap("No covariate varies within a wave and stratum.")
    return gaps


def _covariates_vary(log: Log) -> bool:
    if log.covariates is None:
        return False
    _, first_row, block = np.unique(log.cell // len(log.arms), return_index=True, return_inverse=True)
    return any((column != column[first_row][block]).any() for column in log.covariates.T)


def _could_steer(log: Log, burn_in: int) -> bool:
    """Whether the last wave comes after the burn-in, and after some outcome."""
    return len(log.waves) > burn_in and bool(log.tally.cells.n[:-1].any())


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
    if claimed is not None:
        return min(claimed, equal_share)
    return min(float(log.propensity[log.assigned > 0].min()), equal_share / 2)


def _claimed(log: Log, rule: str, control: str | None, better: str, burn_in: int, beliefs: str) -> Engine:
    settings = {
        "name": "claimed",
        "arms": log.arms,
        "control": control,
        "waves": {"count": len(log.waves), "size": np.maximum(log.tally.size.sum((1, 2)), 1).astype(int).tolist()},
        "outcome": {"type": "binary" if log.binary else "continuous", "better": better},
        "rule": {"kind": rule, "beliefs": beliefs, "burn_in": burn_in, "floor": 1 / TOTAL},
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
