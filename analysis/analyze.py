"""Analyse anyone's log."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fieldwave.analysis.infer import Request, infer
from fieldwave.analysis.options import as_names, check_question
from fieldwave.analysis.read_log import Columns, LogFile, arm_levels
from fieldwave.analysis.sections.subgroups import subgroup_rows
from fieldwave.design.errors import InputError
from fieldwave.design.messages import first_that_applies
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.inference.log import Log
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.analysis import Result
from fieldwave.storage.tables.readers import FileOrFrame


def analyze(
    data: FileOrFrame,
    *,
    outcome: str | Mapping[str, float],
    arm: str,
    wave: str,
    propensity: str | Sequence[str] | Mapping[str, str] | None = None,
    reference: str | int | None = None,
    better: Literal["higher", "lower"] = "higher",
    level: float = 0.95,
    margin: float = 0.0,
    covariates: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    secondary: Sequence[str] = (),
    strata: Sequence[str] = (),
    cluster: str | None = None,
    factors: Sequence[str] = (),
    factor_pattern: str | None = None,
    count: str | None = None,
    sd: str | None = None,
    stopped_early: bool = False,
    floor_decay: float | None = None,
    horizon: int | None = None,
    targeting: bool = False,
    learner: Literal["linear", "forest"] = "linear",
) -> Result:
    """OLS, BOLS and, given propensities, AW-AIPW for a DataFrame or a file. docs/analysis.md explains each option."""
    covariates, subgroups, secondary, strata, factors = map(
        as_names, (covariates, subgroups, secondary, strata, factors)
    )
    check_question(level, margin, better)
    measured = list(dict.fromkeys([*covariates, *subgroups]))
    file = LogFile(
        data, Columns(arm, wave, outcome, propensity, count, sd, strata, cluster, measured, [*secondary, *factors])
    )
    log, warnings = credible(file.log())
    problems = [
        (len(log.arms) < 2, f"{file.table.name} has one arm, so there is nothing to compare."),
        (not log.outcome.n.any(), f"{file.table.name}: every outcome is blank."),
        (
            not log.tally.totals.pooled(0).m2,
            f"{file.table.name}: the outcome never varies, so arms cannot be compared.",
        ),
        (floor_decay is not None and not 0 <= floor_decay < 1, "floor_decay must be at least 0 and below 1."),
        (
            horizon is not None and horizon < len(log.waves),
            f"horizon must be at least the log's {len(log.waves)} waves.",
        ),
        (cluster and (subgroups or targeting), "Subgroups and targeting cannot be combined with clusters."),
        (log.binary and abs(margin) >= 1, "For a binary outcome the margin is a proportion, such as 0.02."),
    ]
    if problem := first_that_applies(problems):
        raise InputError(problem)
    about = About(
        title=Path(file.table.name).name if isinstance(data, str | Path) else "Adaptive experiment",
        outcome=outcome if isinstance(outcome, str) else wording.weighted_sum(outcome),
        binary=log.binary,
        lower=better == "lower",
        unit="clusters" if cluster else "units",
        covariates=measured,
        sequential="the study stopped on its data" if stopped_early else "",
    )
    request = Request(
        about,
        _usual_reference(log) if reference is None else file.find_arm(reference),
        level,
        margin,
        _dropped(log),
        horizon,
        floor_decay,
        _factors(file, factors, factor_pattern),
        {name: replace(log, outcome=file.log(name).outcome) for name in secondary},
        subgroup_rows(file.codebook, file.codes, subgroups),
        warnings,
    )
    result = infer(log, request)
    if codes := file.arm_codes():
        result.arms.insert(1, "code", codes)
    if targeting:
        from fieldwave.analysis.sections.targeting import with_targeting

        result = with_targeting(result, log, request, file.codebook, file.codes, learner)
    return result


def _usual_reference(log: Log) -> int:
    """An arm called control, or else the first with more than a stray outcome or two."""
    named = [index for index, arm in enumerate(log.arms) if arm.casefold() == "control"]
    return named[0] if named else int(np.argmax(log.tally.totals.n >= min(3, log.tally.totals.n.max())))


def credible(log: Log) -> tuple[Log, list[str]]:
    """The log without its propensities if the data contradict them, and the reason why AW-AIPW is then absent."""
    if log.propensity is None:
        return log, ["AW-AIPW is left out: the log has no propensities, and they cannot be recovered from the shares."]
    faults = [each for each in check_propensities(log) if each.severity == "fault" or each.check == "range"]
    if not faults:
        return log, []
    place = f" in wave {faults[0].wave}" if faults[0].wave is not None else ""
    reason = f"the data contradict the propensities{place}. {faults[0].message} `fieldwave audit` tells more."
    if log.contextual:
        raise InputError(f"No valid estimate is possible: propensities vary within waves, and {reason}")
    return replace(log, propensity=None, table=None), [f"AW-AIPW is withheld: {reason}"]


def _dropped(log: Log) -> list[int]:
    """Arms that vanish before the end: their propensity is 0, or their absence is too long to be chance."""
    count = log.tally.assigned.sum(1)
    size = log.tally.size.sum((1, 2))
    dropped = []
    for arm in np.flatnonzero((count[-1] == 0) & count.any(0)):
        last = np.flatnonzero(count[:, arm])[-1]
        if log.table is not None and not np.isnan(log.table[-1, :, arm]).any():
            gone = not log.table[-1, :, arm].any()
        else:
            recent = slice(max(np.searchsorted(size.cumsum(), size[: last + 1].sum() - 100) - 1, 0), last + 1)
            gone = last < len(count) - 2 and count[recent, arm].sum() / size[recent].sum() * size[last + 1 :].sum() > 10
        if gone:
            dropped.append(int(arm))
    return dropped


def _factors(file: LogFile, columns: Sequence[str], pattern: str | None) -> dict[str, list[str]]:
    """Each factor's level in every arm, from columns or from a pattern such as `P{personal}A{authority}`."""
    factors = {name: arm_levels(file.table, file.arm, name) for name in columns}
    if pattern:
        parts = re.split(r"\{([^{}]+)\}", pattern)
        if not 1 < len(parts) < 20 or "" in parts[2:-1:2]:
            raise InputError(
                "A factor pattern names up to 9 factors in braces, with text between: P{personal}A{authority}."
            )
        ends = [re.escape(part) for part in parts[2::2]]
        ends[-1] += "$"
        expression = re.compile(re.escape(parts[0]) + "".join(f"(?>(.+?){end})" for end in ends))
        matches = [expression.fullmatch(name) for name in file.arms]
        if None in matches:
            raise InputError(f"The arm '{file.arms[matches.index(None)]}' does not fit the pattern {pattern}.")
        factors |= {name: [match[place] for match in matches if match] for place, name in enumerate(parts[1::2], 1)}
    return factors
