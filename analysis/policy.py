"""Value a policy on anyone's log, and apply a learned one to a new roster."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from fieldwave.analysis.options import check_question
from fieldwave.analysis.read_log import Arm, Columns, LogFile, OutcomeColumns, PropensityColumns
from fieldwave.analysis.screening import credible
from fieldwave.analysis.sections.targeting import Targeting
from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.methods.arrays import Floats
from fieldwave.methods.covariates import EARLIER, UNKNOWN, earlier_codes
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.usable import usable
from fieldwave.methods.policies.learn import LearnedPolicy
from fieldwave.methods.policies.valuation import policy_value, scored
from fieldwave.reports.results.analysis import Result
from fieldwave.storage.files import read_bytes
from fieldwave.storage.tables.covariates import encode
from fieldwave.storage.tables.measures import OutcomeCodes
from fieldwave.storage.tables.readers import FileOrFrame, open_table


@validated
def evaluate_policy(
    data: FileOrFrame,
    *,
    policy: Arm,
    outcome: OutcomeColumns,
    arm: str,
    wave: str,
    propensity: PropensityColumns,
    against: Arm | None = None,
    covariates: Sequence[str] = (),
    replay: Callable[[str], Any] | None = None,
    level: float = 0.95,
    all_waves: bool = False,
    missing_codes: Sequence[float] = (),
    real_codes: Sequence[float] = (),
) -> pd.DataFrame:
    """Estimate the mean outcome under a policy that was fixed without these rows, and its lead over another.

    Args:
        data: A DataFrame or the path of a file, with one row a unit.
        policy: A column that holds the policy's arm for each row, or the name of one arm for everyone.
        outcome: The outcome's column.
        arm: The column of the assigned arm.
        wave: The column of the wave, as numbers or dates.
        propensity: The column of the assigned arm's propensity, or one column an arm, as in `analyze`.
        against: A second policy, given like the first.
        covariates: Columns for the outcome model. They must have been measured before assignment.
        replay: For contextual weights: given a wave's name, it returns the propensities (row, arm) that this wave's
            rule would have given every row, with the arms in natural order.
        level: Of the intervals.
        all_waves: Accept a log whose recent waves are far less complete than the earlier ones.
        missing_codes: Numbers in the outcome that stand for no answer, such as −99.
        real_codes: Numbers in the outcome that look like such codes, but are real values.

    Returns:
        A DataFrame with a row for each policy and one for their difference. Its columns are n (the outcomes that were
        used), estimate, se, ci_low, ci_high, p and weights. Rows without an outcome take no part.

    Example:
        >>> import fieldwave, pandas as pd
        >>> log = pd.DataFrame({"wave": [1] * 200 + [2] * 200, "arm": ["control", "short"] * 200, "p": 0.5})
        >>> log["replied"] = [0, 1, 0, 0, 1, 1, 0, 1] * 50  # simulated
        >>> options = {"outcome": "replied", "arm": "arm", "wave": "wave", "propensity": "p"}
        >>> fieldwave.evaluate_policy(log, policy="short", against="control", **options)["estimate"].round(2).tolist()
        [0.75, 0.25, 0.5]
    """
    check_question(level)
    codes = OutcomeCodes(missing_codes, real_codes)
    file = LogFile(data, Columns(arm, wave, outcome, propensity, covariates=covariates, codes=codes))
    log, _ = credible(file.log())
    if not log.outcome.n.any():
        raise InputError(f"{file.table.name}: every outcome is blank.")
    if not all_waves and len(held_back := usable(log).held_back):
        raise InputError(
            f"{file.table.name}: from wave {log.waves[held_back[0]]} on, far fewer rows have an outcome than before.",
            Phrase("Wait for them, or leave those waves out. If no more will come, set ", Option("all_waves"), "."),
        )
    rows = scored(log)

    def replayed(place: int) -> Floats:
        assert replay is not None
        return _propensities(replay(log.waves[place]), log)[rows.row]

    def row(name: Arm, contrast: Floats, *, tested: bool) -> dict[str, Any]:
        found = policy_value(rows, contrast, None if replay is None else replayed)
        if not found.measured.n:
            raise InputError(
                f"'{name}' cannot be valued: in no wave were its arms both open to its units and observed."
            )
        return {"policy": name} | found.row(Question(level), tested=tested)

    chosen = _chosen_arms(file, policy)[rows.row]
    table = [row(policy, chosen, tested=False)]
    if against is not None:
        rival = _chosen_arms(file, against)[rows.row]
        table.append(row(against, rival, tested=False))
        table.append(row(f"{policy} less {against}", chosen - rival, tested=True))
    return pd.DataFrame(table)


def _propensities(replayed: Any, log: Log) -> Floats:
    """What `replay` returned, if it is a probability for each row and arm."""
    refusal = InputError(f"replay must return {len(log.arm):,} rows of {len(log.arms)} propensities, from 0 to 1.")
    try:
        found = np.asarray(replayed, float)
    except (TypeError, ValueError):
        raise refusal from None
    if found.shape != (len(log.arm), len(log.arms)) or not ((found >= 0) & (found <= 1)).all():
        raise refusal
    return found


def _chosen_arms(file: LogFile, policy: Arm) -> Floats:
    """(row, arm): 1 for the arm that the policy gives the row."""
    if not isinstance(policy, str) or policy not in file.table:
        arms = np.full(len(file.table), file.find_arm(policy))
    elif policy in file.arms:
        raise InputError(f"'{policy}' is both an arm and a column of {file.table.name}.", "Rename the column.")
    elif file.table.position(policy) == file.table.position(file.columns.arm):
        cause = f"'{policy}' holds the arms that were drawn, which are no policy."
        raise InputError(cause, "Give a column of arms that was fixed without the draw.")
    else:
        codes, names = file.table.categories(policy)
        arms = np.array([file.find_arm(name) for name in names])[codes]
    return np.asarray(np.eye(len(file.arms))[arms])


class _SavedReport(BaseModel, defer_build=True):
    policy: LearnedPolicy


@validated
def apply_policy(result: Result | str | Path, roster: FileOrFrame) -> pd.DataFrame:
    """Give a new roster the arms that a learned policy chooses. They are chosen, not randomized.

    Args:
        result: A Result with targeting, the path of its report.json, or the folder of the study or of the report.
        roster: A DataFrame or the path of a file, with the covariates that the policy was learned from.

    Returns:
        The roster, as text, with a column `arm`. Its `attrs["unknown"]` counts, for each covariate, the rows where
        the value is blank or was never seen.

    Example:
        >>> import fieldwave, pandas as pd
        >>> log = pd.DataFrame({"wave": sorted([1, 2, 3] * 400), "arm": ["a", "b"] * 600, "p": 0.5})
        >>> log["town"] = ["north", "north", "south", "south"] * 300
        >>> log["replied"] = (log["arm"] == "a") == (log["town"] == "north")  # simulated
        >>> options = {"outcome": "replied", "arm": "arm", "wave": "wave", "propensity": "p"}
        >>> result = fieldwave.analyze(log, covariates=["town"], targeting=True, **options)
        >>> fieldwave.apply_policy(result, pd.DataFrame({"town": ["south", "north"]}))["arm"].tolist()
        ['b', 'a']
    """
    policy = _learned(result)
    if policy is None:
        analyze = Command("analyze", options=(Option("targeting"), Option("out", "DIR")))
        remedy = Phrase("Run ", Command("report"), ", or ", analyze, ".")
        raise InputError("That is not a report with a learned policy.", remedy)
    from_roster = [covariate for covariate in policy.codebook if covariate not in EARLIER]
    table = open_table(roster, [covariate.name for covariate in from_roster])
    if "arm" in table:
        raise InputError(f"{table.name} has a column 'arm' already.", "Rename it.")
    codes = encode(table, from_roster)
    unknown = zip(from_roster, (codes == UNKNOWN).sum(0), strict=True)
    if from_roster != policy.codebook:  # new people have no earlier contacts
        no_past = earlier_codes(np.arange(len(table)), np.empty(0, np.int64), np.empty(0))
        codes = np.hstack([codes, no_past])
    frame = table.as_text()
    frame["arm"] = pd.array(policy.arms, dtype="str").take(policy.assign(policy.codebook, codes))
    frame.attrs["unknown"] = {covariate.name: int(count) for covariate, count in unknown if count}
    return frame


def _learned(result: Result | str | Path) -> LearnedPolicy | None:
    if isinstance(result, Result):
        section = result.section(Targeting)
        return section.learned if section else None
    path = Path(result)
    in_folder = [each for each in (path / "reports" / "report.json", path / "report.json") if each.exists()]
    try:
        return _SavedReport.model_validate_json(read_bytes(in_folder[0] if in_folder else path)).policy
    except ValidationError:
        return None
