"""Anyone's log, as a Log."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.messages import suggest
from fieldwave.design.model import MAX_ARMS
from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import LARGEST, Cells
from fieldwave.methods.covariates import Codes, Covariate, features
from fieldwave.methods.diagnostics.findings import SAME, rounding
from fieldwave.methods.inference.log import Log
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.table import Table, cell_text, plain

MAX_CELLS = 5_000_000
ODD_ROWS = 0.005


@dataclass(frozen=True)
class Columns:
    """Which column holds what. `propensity` is one column, one for each arm, or a pattern such as `p_*`."""

    arm: str
    wave: str
    outcome: str | Mapping[str, float] | None = None
    propensity: str | Sequence[str] | Mapping[str, str] | None = None
    count: str | None = None
    sd: str | None = None
    strata: Sequence[str] = ()
    cluster: str | None = None
    covariates: Sequence[str] = ()
    others: Sequence[str] = ()

    def required(self) -> list[str]:
        outcome = [self.outcome] if isinstance(self.outcome, str) else list(self.outcome or ())
        given = self.propensity.values() if isinstance(self.propensity, Mapping) else self.propensity
        propensities = [name for name in ([given] if isinstance(given, str) else given or ()) if "*" not in name]
        named = [self.arm, self.wave, self.count, self.sd, self.cluster]
        return [*filter(None, named), *outcome, *propensities, *self.strata, *self.covariates, *self.others]


class LogFile:
    def __init__(self, source: FileOrFrame, columns: Columns) -> None:
        self.table = open_table(source, columns.required())
        self.columns = columns
        table = self.table
        if not len(table):
            raise InputError(f"{table.name} has a header and no rows.")
        self.arm, self.arms = table.categories(columns.arm, MAX_ARMS)
        self._refuse_near_twins()
        self.wave, self.waves = table.ordered(columns.wave)
        self.propensity_columns = self._propensity_columns()
        self.stratum = self._combined(columns.strata) if columns.strata else None
        strata = 1 if self.stratum is None else int(self.stratum.max()) + 1
        if len(self.waves) * len(self.arms) * strata > MAX_CELLS:
            raise InputError(f"{table.name}: waves × strata × arms is above {MAX_CELLS:,}, the limit.")
        self.codebook: list[Covariate] = fit_codebook(table, dict.fromkeys(columns.covariates, "auto"))
        self.codes: Codes = encode(table, self.codebook)
        if columns.count and (columns.covariates or columns.cluster):
            raise InputError("Covariates and clusters need one row a unit, not counts.")

    def _refuse_near_twins(self) -> None:
        """A slip in one cell would make a new arm, which could become the reference or the winner."""
        counts = np.bincount(self.arm)
        folded = [unicodedata.normalize("NFKC", arm).casefold() for arm in self.arms]
        bare = [re.sub(r"[\W_]", "", name) for name in folded]
        for rare, common in permutations(np.argsort(counts, kind="stable"), 2):
            slip = counts[rare] <= 2 and counts[common] >= 20 and not self.columns.count
            if folded[rare] == folded[common] or (
                slip and (bare[rare] == bare[common] or (len(bare[common]) > 2 and bare[common] in bare[rare]))
            ):
                cause = (
                    f"two arms in '{self.columns.arm}' differ only in case or by stray characters. "
                    "Spell each arm one way"
                )
                self.table.refuse(self.arm == rare, cause, seen=[self.arms[rare], self.arms[common]])

    def _combined(self, names: Sequence[str]) -> Ints:
        keys = pd.DataFrame({index: self.table.categories(name)[0] for index, name in enumerate(names)})
        return np.asarray(keys.groupby(list(keys)).ngroup())

    def find_arm(self, name: object) -> int:
        """By name or, in a Stata file, by the number behind the label."""
        text = cell_text(name)
        labels = self.table.labels.get(self.table.position(self.columns.arm), {})
        for candidate in (text, {cell_text(code): label for code, label in labels.items()}.get(text)):
            if candidate in self.arms:
                return self.arms.index(candidate)
        raise InputError(f"'{text}' is not an arm in {self.table.name}. {suggest(text, self.arms)}")

    def arm_codes(self) -> list[str] | None:
        labels = self.table.labels.get(self.table.position(self.columns.arm))
        numbers = {label: cell_text(code) for code, label in labels.items()} if labels else None
        return [numbers.get(arm, arm) for arm in self.arms] if numbers else None

    def _propensity_columns(self) -> list[str]:
        """One column, or one for each arm in the arms' order. An arm with a column but no rows is added."""
        given = self.columns.propensity
        if given is None or (isinstance(given, str) and "*" not in given):
            return [given] if given else []
        if isinstance(given, str):
            pattern = re.compile(re.escape(given).replace(r"\*", "(.+)", 1), re.IGNORECASE)
            given = {match[1]: title for title in self.table.header if (match := pattern.fullmatch(title))}
        elif not isinstance(given, Mapping):
            if len(given) == 1:
                return list(given)
            longest = sorted(self.arms, key=len, reverse=True)
            given = {
                next((arm for arm in longest if plain(title).endswith(plain(arm))), title): title for title in given
            }
        titles = {plain(arm): title for arm, title in given.items()}
        codes = self.arm_codes() or self.arms
        found = [titles.get(plain(arm)) or titles.get(plain(code)) for arm, code in zip(self.arms, codes, strict=True)]
        if None in found:
            raise InputError(
                f"{self.table.name} has no propensity column for arm '{self.arms[found.index(None)]}'. "
                "Each such column's name must end in its arm's, as in p_control."
            )
        unseen = {str(arm): title for arm, title in given.items() if title not in found}
        self.arms = self.arms + list(unseen)
        return [*filter(None, found), *unseen.values()]

    def outcome(self, column: str | Mapping[str, float] | None) -> tuple[Cells, Floats]:
        """Each row's outcomes, and its number of units."""
        table = self.table
        parts = {column: 1.0} if isinstance(column, str) else column or {}
        value = table.weighted_sum(parts)
        if (huge := np.abs(value) > LARGEST).any():
            table.refuse(huge, "the outcome is too large to compute with")
        if not self.columns.count:
            return Cells.of(value), np.ones(len(table))
        count = table.numbers(self.columns.count, blanks=False)
        if (bad := (count < 0) | (count % 1 != 0)).any():
            table.refuse(bad, f"'{self.columns.count}' must be a whole number of units")
        n = np.where(np.isnan(value), 0, count)
        value = np.nan_to_num(value)
        if self.columns.sd:
            sd = table.numbers(self.columns.sd)
            if (bad := (n > 1) & ~(sd >= 0)).any():
                table.refuse(bad, f"'{self.columns.sd}' must be a standard deviation")
            return Cells(n, value * (n > 0), np.maximum(n - 1, 0) * np.nan_to_num(sd) ** 2), count
        if (bad := (value < 0) | (value > count) | (value % 1 != 0)).any():
            table.refuse(bad, "with counts the outcome is the number of successes. For means, name the sd column too")
        if value.max() == 1 and count.max() > 1 and pd.Series(self.wave * len(self.arms) + self.arm).duplicated().any():
            raise InputError(
                f"{table.name} seems to count 0s and 1s in separate rows. Give successes and a total instead."
            )
        rate = ratio(value, n)
        return Cells(n, rate, n * rate * (1 - rate)), count

    def log(self, column: str | Mapping[str, float] | None = None) -> Log:
        outcome, assigned = self.outcome(column or self.columns.outcome)
        log = Log(self.arms, self.waves, self.wave, self.arm, outcome, assigned, self.stratum)
        if self.codebook:
            log = replace(log, covariates=features(self.codebook, self.codes))
        if self.propensity_columns:
            log = with_propensities(
                log, np.column_stack([self.table.numbers(name) for name in self.propensity_columns])
            )
        if not self.columns.cluster:
            return log
        cluster = self.table.categories(self.columns.cluster)[0]
        first = np.unique(cluster, return_index=True)[1]
        if (split := log.cell != log.cell[first][cluster]).any():
            self.table.refuse(split, f"one '{self.columns.cluster}' has several arms, waves or strata")
        return log.by_cluster(cluster, first)


def with_propensities(log: Log, values: Floats) -> Log:
    """Keep one vector for each wave and stratum if that describes every row, and otherwise the rows' own."""
    waves, strata, arms = log.shape
    table = np.full((waves * strata, arms), np.nan)
    full = values.shape[1] > 1
    own = values[np.arange(len(values)), log.arm] if full else values[:, 0]
    where = log.cell // arms if full else (log.cell // arms, log.arm)
    table[where] = values if full else own
    given = values if full else own
    if (np.abs(table[where] - given) > SAME).any():  # a few odd rows are a fault for the audit, not a contextual design
        table[where] = (
            pd.DataFrame(given)
            .groupby(log.cell // (arms if full else 1))
            .transform("median")
            .to_numpy()
            .reshape(given.shape)
        )
    if (np.abs(table[where] - given) > SAME).reshape(len(own), -1).any(1).mean() > ODD_ROWS:
        rows = np.arange(len(values))
        return replace(log, propensity=own, vectors=values if full else None, profile=rows if full else None)
    if not full:  # what is left of the total belongs to the arms that nobody got
        absent = np.isnan(table)
        left = 1 - np.nansum(table, 1, keepdims=True)
        table = np.where(absent & (left < arms * rounding(replace(log, propensity=own, table=table))), 0, table)
        table = np.where(np.isnan(table) & (absent.sum(1, keepdims=True) == 1), left, table)
    return replace(log, propensity=own, table=table.reshape(log.shape), every_arm=full)


def arm_levels(table: Table, arm: Ints, column: str) -> list[str]:
    """A factor's level in each arm."""
    code, names = table.categories(column)
    level = np.zeros(int(arm.max()) + 1, int)
    level[arm] = code
    if (varies := level[arm] != code).any():
        table.refuse(varies, f"the factor '{column}' has several levels within one arm")
    return [names[each] for each in level]
