"""Value a policy on anyone's log, and apply a learned one to a new roster."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.analysis.analyze import credible
from fieldwave.analysis.options import as_names, check_question
from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats
from fieldwave.methods.covariates import EARLIER, UNKNOWN, Covariate, earlier_codes
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.learn import Policy
from fieldwave.methods.policies.valuation import informative_waves, policy_value, scored, value_row
from fieldwave.reports.results.analysis import Result
from fieldwave.storage.files import read_bytes
from fieldwave.storage.tables.covariates import encode
from fieldwave.storage.tables.readers import FileOrFrame, open_table


def evaluate_policy(
    data: FileOrFrame,
    *,
    policy: str,
    outcome: str,
    arm: str,
    wave: str,
    propensity: str | Sequence[str] | Mapping[str, str],
    against: str | None = None,
    covariates: Sequence[str] = (),
    replay: Callable[[str], Any] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The value of a policy that was fixed without these rows, and its difference from another.

    `policy` and `against` each name a column of arms, or an arm. For contextual weights, `replay(wave)` returns the
    propensities (row, arm) that this wave's rule would have given every row, with the arms in natural order.
    """
    check_question(level)
    file = LogFile(data, Columns(arm, wave, outcome, propensity, covariates=as_names(covariates)))
    log = credible(file.log())[0]
    rows = scored(log, np.ones(len(log.arm), bool))
    each = np.eye(len(log.arms))

    def chosen(name: str) -> Floats:
        codes, arms = file.table.categories(name) if name in file.table else (np.zeros(len(log.arm), int), [name])
        return np.asarray(each[[file.find_arm(one) for one in arms]][codes])

    def replayed(label: str) -> Floats:
        found = np.asarray(replay(label), float) if replay else rows.scores
        if found.shape != rows.scores.shape:
            raise InputError(f"replay must return {rows.scores.shape[0]:,} rows of {len(log.arms)} propensities.")
        return found

    contrasts = {policy: chosen(policy)}
    if against is not None:
        contrasts |= {against: chosen(against), f"{policy} less {against}": contrasts[policy] - chosen(against)}
    for name, contrast in contrasts.items():
        if not informative_waves(rows, contrast).any():
            raise InputError(
                f"'{name}' cannot be valued: in no wave were its arms both open to its units and observed."
            )
    return pd.DataFrame(
        {"policy": name}
        | value_row(
            policy_value(rows, contrast, map(replayed, log.waves) if replay else None),
            Question(level),
            tested=name not in (policy, against),
        )
        for name, contrast in contrasts.items()
    )


def apply_policy(result: Result | str | Path, roster: FileOrFrame) -> pd.DataFrame:
    """The roster with a column `arm`, from the policy in a Result, a report.json or an experiment's folder.

    `attrs["unknown"]` counts, for each covariate that the policy reads, the rows where it is blank or unseen.
    """
    if isinstance(result, Result):
        found = result.policy
    else:
        path = Path(result)
        path = next((each for each in (path / "reports" / "report.json", path / "report.json") if each.exists()), path)
        try:
            found = json.loads(read_bytes(path)).get("policy")
        except (json.JSONDecodeError, UnicodeDecodeError, AttributeError):
            found = None
    if not found:
        raise InputError(
            "That is not a report with a learned policy. Run `fieldwave report`, or `analyze --targeting --out DIR`."
        )
    codebook = [Covariate(**each) for each in found["codebook"]]
    own = [each for each in codebook if each not in EARLIER]
    table = open_table(roster, [each.name for each in own])
    if "arm" in table:
        raise InputError(f"{table.name} has a column 'arm' already. Rename it.")
    codes = encode(table, own)
    if own != codebook:  # new people have no earlier contacts
        codes = np.hstack([codes, earlier_codes(np.arange(len(table)), np.empty(0, np.int64), np.empty(0))])
    frame = table.as_text().assign(
        arm=pd.array(found["arms"], dtype="str").take(Policy.read(found).assign(codebook, codes))
    )
    frame.attrs["unknown"] = {
        each.name: int(count) for each, count in zip(own, (codes == UNKNOWN).sum(0), strict=False) if count
    }
    return frame
