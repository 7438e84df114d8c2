"""Analyse anyone's log."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fieldwave.analysis.case import Case
from fieldwave.analysis.infer import infer
from fieldwave.analysis.options import check_question
from fieldwave.analysis.read_log import Arm, Columns, LogFile, OutcomeColumns, PropensityColumns, arm_levels
from fieldwave.analysis.request import Request, TargetingRequest, subgroup_rows
from fieldwave.analysis.screening import credible, dropped_arms, with_a_say, without_blank_waves
from fieldwave.analysis.undeclared import undeclared
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.messages import first_that_applies
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.inference.log import Log, is_binary
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.analysis import Result
from fieldwave.storage.tables.measures import OutcomeCodes
from fieldwave.storage.tables.readers import FileOrFrame

MOST_PATTERN_FACTORS = 9


@validated
def analyze(
    data: FileOrFrame,
    *,
    outcome: OutcomeColumns,
    arm: str,
    wave: str,
    propensity: PropensityColumns | None = None,
    reference: Arm | None = None,
    better: Literal["higher", "lower"] = "higher",
    level: float = 0.95,
    margin: float = 0.0,
    covariates: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    secondary: Sequence[str] = (),
    strata: Sequence[str] = (),
    cluster: str | None = None,
    unit: str | None = None,
    factors: Sequence[str] = (),
    factor_pattern: str | None = None,
    count: str | None = None,
    sd: str | None = None,
    stopped_early: bool = False,
    all_waves: bool = False,
    test_leader: bool = False,
    floor_decay: float | None = None,
    horizon: int | None = None,
    targeting: bool = False,
    learner: Literal["linear", "forest"] = "linear",
    missing_codes: Sequence[float] = (),
    real_codes: Sequence[float] = (),
) -> Result:
    """Analyse anyone's log with OLS, BOLS and, given propensities, AW-AIPW.

    Args:
        data: A DataFrame, or the path of a CSV, Excel, Stata, SPSS, R, Parquet or JSON file, with one row a unit.
        outcome: The outcome's column, or columns with weights to add up. A blank is missing.
        arm: The column of the assigned arm.
        wave: The column of the wave, as numbers or dates.
        propensity: The column of the assigned arm's propensity. Or one column an arm: a list, a pattern such as
            "p_*", or a dict from arm to column.
        reference: The arm that the others are compared with. By default the one called "control", or else the first.
        better: Whether a "higher" or a "lower" outcome is better.
        level: Of the intervals.
        margin: The difference from the reference that an arm must beat, with its sign: −0.02 asks for 0.02 less.
        covariates: Columns to adjust for. They must have been measured before assignment.
        subgroups: Columns, measured before assignment, within whose levels the contrasts are estimated too.
        secondary: Columns of further outcomes.
        strata: Columns whose levels had propensities of their own.
        cluster: The column of the clusters, if whole clusters were assigned.
        unit: The column of the person, if people appear in several rows.
        factors: Columns that hold each arm's factor levels, for main effects and interactions.
        factor_pattern: Reads the factors from the arms' names instead, as in "P{personal}A{authority}".
        count: A column that says how many units each row stands for. The outcome is then their successes.
        sd: With `count`, a column of standard deviations. The outcome is then a mean.
        stopped_early: The study stopped on its data, or is still running, so intervals are confidence sequences.
        all_waves: Include recent waves even if they are far less complete than the earlier ones.
        test_leader: Also test the leading arm by itself, allowing for its being picked. Choose this from the design,
            if its rule could starve the reference, as Thompson sampling can.
        floor_decay: The least propensity fell as wave^-floor_decay. This adds the two-point weights.
        horizon: The number of waves that were planned, for the two-point weights.
        targeting: Learn from the covariates who should get which arm, and test that on the later waves.
        learner: With `targeting`, "linear" or "forest", for each unit's predicted effect.
        missing_codes: Numbers in the outcome that stand for no answer, such as −99.
        real_codes: Numbers in the outcome that look like such codes, but are real values.

    Returns:
        A Result. Its `summary` has the conclusions, `contrasts` the estimates, and `save(folder)` writes the report.

    Example:
        >>> import fieldwave, pandas as pd
        >>> log = pd.DataFrame({"wave": [1] * 200 + [2] * 200, "arm": ["control", "short"] * 200})
        >>> log["replied"] = [0, 1, 0, 0, 1, 1, 0, 1] * 50  # simulated
        >>> fieldwave.analyze(log, outcome="replied", arm="arm", wave="wave").winner["arm"]
        'short'
    """
    check_question(level, margin)
    if floor_decay is not None and not 0 <= floor_decay < 1:
        raise InputError("floor_decay must be at least 0 and below 1.")
    unusable = [
        (cluster and (subgroups or targeting), "Subgroups and targeting cannot be combined with clusters."),
        (unit and (cluster or targeting), Phrase(Option("unit"), " cannot be combined with clusters or targeting.")),
        (test_leader and stopped_early, Phrase(Option("test_leader"), " does not hold in a study that stopped early.")),
        (sd and secondary, "Secondary outcomes cannot be given as means, since the sd column is the outcome's."),
        (sd and not count, _needs("sd", "count")),
        (learner != "linear" and not targeting, _needs("learner", "targeting")),
        (horizon is not None and floor_decay is None, _needs("horizon", "floor_decay")),
        (floor_decay is not None and not propensity, _needs("floor_decay", "propensity")),
        (
            floor_decay is not None and unit,
            Phrase(Option("floor_decay"), " cannot be combined with ", Option("unit"), "."),
        ),
    ]
    if cause := first_that_applies(unusable):
        raise InputError(cause)
    columns = Columns(
        arm=arm,
        wave=wave,
        outcome=outcome,
        propensity=propensity,
        count=count,
        sd=sd,
        strata=strata,
        cluster=cluster,
        covariates=covariates,
        subgroups=subgroups,
        others=[*secondary, *factors],
        unit=unit,
        codes=OutcomeCodes(missing_codes, real_codes),
    )
    file = LogFile(data, columns)
    log = file.log()
    _require_comparable(log, file.table.name)
    others = {name: file.log(name) for name in secondary}
    checked, warnings = credible(without_blank_waves(log, *others.values()))
    if propensity and checked.propensity is None:
        log = replace(log, propensity=None, table=None, vectors=None, profile=None)
    warnings += file.notes(secondary)
    warnings += undeclared(file, log, propensities=checked.propensity is not None)
    heard = with_a_say(log, all_waves=all_waves).log
    if horizon is not None and horizon < len(log.waves):
        raise InputError(f"horizon must be at least the log's {len(log.waves)} waves.")
    binary = log.binary if not cluster else is_binary(file.outcome(outcome)[0])
    if binary and abs(margin) >= 1:
        raise InputError("For a binary outcome the margin is a proportion, such as 0.02.")

    about = About(
        title=Path(file.table.name).name if isinstance(data, str | Path) else "Adaptive experiment",
        outcome=outcome if isinstance(outcome, str) else wording.weighted_sum(outcome),
        binary=binary,
        lower=better == "lower",
        unit="clusters" if cluster else "rows" if unit else "units",
        covariates=list(dict.fromkeys(covariates)),
        sequential="the study stopped on its data" if stopped_early else "",
    )
    request = Request(
        about=about,
        reference=_usual_reference(heard) if reference is None else file.find_arm(reference),
        level=level,
        margin=margin,
        retired=dropped_arms(heard),
        all_waves=all_waves,
        test_leader=test_leader,
        horizon=horizon,
        decay=floor_decay,
        factors=_factors(file, factors, factor_pattern),
        secondary={name: replace(log, outcome=other.outcome) for name, other in others.items()},
        subgroups=subgroup_rows(*file.coded(subgroups), subgroups, log.outcome.n > 0),
        targeting=TargetingRequest(log, file.codebook, file.codes, learner) if targeting else None,
        warnings=warnings,
    )
    result = infer(Case(log, request))
    if codes := file.arm_codes():
        result.arms.insert(1, "code", codes)
    return result


def _needs(option: str, other: str) -> Phrase:
    return Phrase(Option(option), " does nothing without ", Option(other), ".")


def _require_comparable(log: Log, name: str) -> None:
    if len(log.arms) < 2:
        raise InputError(f"{name} has one arm, so there is nothing to compare.")
    if not log.outcome.n.any():
        raise InputError(f"{name}: every outcome is blank.")
    if not log.tally.varies:
        raise InputError(f"{name}: the outcome never varies, so arms cannot be compared.")


def _usual_reference(log: Log) -> int:
    """An arm called control, or else the first with more than a stray outcome or two."""
    for index, arm in enumerate(log.arms):
        if arm.casefold() == "control":
            return index
    observed = log.tally.totals.n
    return int(np.argmax(observed >= min(3, observed.max())))


def _factors(file: LogFile, columns: Sequence[str], pattern: str | None) -> dict[str, list[str]]:
    """Each factor's level in every arm."""
    factors = {name: arm_levels(file.table, file.arm, name) for name in columns}
    return factors | _factors_in_names(file.arms, pattern) if pattern else factors


def _factors_in_names(arms: list[str], pattern: str) -> dict[str, list[str]]:
    """`pattern` is like `P{personal}A{authority}`."""
    parts = re.split(r"\{([^{}]+)\}", pattern)
    names = parts[1::2]
    opening, *separators = map(re.escape, parts[0::2])
    if not 0 < len(names) <= MOST_PATTERN_FACTORS or "" in separators[:-1]:
        raise InputError(
            "A factor pattern names up to 9 factors in braces, with text between: P{personal}A{authority}."
        )
    separators[-1] += "$"
    expression = re.compile(opening + "".join(f"(?>(.+?){separator})" for separator in separators))
    levels = []
    for arm in arms:
        match = expression.fullmatch(arm)
        if match is None:
            raise InputError(f"The arm '{arm}' does not fit the pattern {pattern}.")
        levels.append(match.groups())
    return {name: [own[place] for own in levels] for place, name in enumerate(names)}
