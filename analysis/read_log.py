"""Anyone's log, as a Log."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.messages import suggest
from fieldwave.design.model import MAX_ARMS
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Bools, Floats, Ints, ratio
from fieldwave.methods.cells import LARGEST, Cells
from fieldwave.methods.covariates import RARE, Codes, Covariate, features
from fieldwave.methods.diagnostics.findings import SAME, rounding
from fieldwave.methods.inference.log import Log
from fieldwave.storage.tables.covariates import encode, fit_codebook
from fieldwave.storage.tables.measures import ALL_REAL, UNEXPLAINED, OutcomeCodes, label_notes, outcome_sum
from fieldwave.storage.tables.readers import FileOrFrame, open_table
from fieldwave.storage.tables.table import Table, cell_text, plain

Arm = str | bool | int | float  # as it stands in the arm's column
OutcomeColumns = str | Mapping[str, float]
PropensityColumns = str | Sequence[str] | Mapping[Arm, str]

MAX_CELLS = 5_000_000
ODD_ROWS = 0.005  # the share of rows that may stray from their wave's propensities without the design being contextual


@dataclass(frozen=True)
class Columns:
    """Which column of a log holds what.

    Attributes:
        arm: The arm that was assigned.
        wave: The wave's number or date.
        outcome: One column, or the weight of each column in a sum.
        propensity: One column with the assigned arm's propensity, or one for each arm. Those can be listed, given by
            arm, or matched by a pattern such as `p_*`.
        count: How many units the row stands for. Its outcome is then their number of successes.
        sd: With `count`, the units' standard deviation. The outcome is then their mean.
        strata: The columns whose combinations are the strata.
        cluster: The group of units that was assigned as a whole.
        covariates: What was known of the unit before assignment.
        others: Any more columns that the log must have.
        unit: The person, where people appear in several rows.
        subgroups: The columns within whose levels the contrasts are estimated too.
        codes: What numbers such as −99 mean in the outcomes.
    """

    arm: str
    wave: str
    outcome: OutcomeColumns | None = None
    propensity: PropensityColumns | None = None
    count: str | None = None
    sd: str | None = None
    strata: Sequence[str] = ()
    cluster: str | None = None
    covariates: Sequence[str] = ()
    others: Sequence[str] = ()
    unit: str | None = None
    subgroups: Sequence[str] = ()
    codes: OutcomeCodes = UNEXPLAINED

    def required(self) -> list[str]:
        """The columns that are given by name, and not by a pattern."""
        single = [self.arm, self.wave, self.count, self.sd, self.cluster, self.unit]
        given = [name for name in single if name]
        if isinstance(self.propensity, Mapping):
            propensities = list(self.propensity.values())
        else:
            propensities = _names(self.propensity)
        propensities = [name for name in propensities if "*" not in name]
        return [
            *given,
            *_names(self.outcome),
            *propensities,
            *self.strata,
            *self.covariates,
            *self.subgroups,
            *self.others,
        ]


def _names(given: str | Iterable[str] | None) -> list[str]:
    if isinstance(given, str):
        return [given]
    return list(given or ())


class LogFile:
    """A log's table, with each row's `arm` and `wave` as an index into the names in `arms` and `waves`."""

    def __init__(self, source: FileOrFrame, columns: Columns) -> None:
        table = open_table(source, columns.required())
        self.table = table
        self.columns = columns
        if not len(table):
            raise InputError(f"{table.name} has a header and no rows.", "Export it again with its rows.")
        self.arm, self.arms = table.categories(columns.arm, MAX_ARMS)
        self._refuse_near_twins()
        self.wave, self.waves = table.ordered(columns.wave)
        self.propensity_columns = self._propensity_columns()
        self.stratum: Ints | None = None
        strata = 1
        if columns.strata:
            self.stratum = self._combined(columns.strata)
            strata = int(self.stratum.max()) + 1
        if len(self.waves) * len(self.arms) * strata > MAX_CELLS:
            cause = f"{table.name}: waves × strata × arms is above {MAX_CELLS:,}, the limit."
            raise InputError(cause, "Merge waves or strata.")
        self._heard = (
            self._rows_of_waves_with_outcomes()
            if columns.covariates or columns.subgroups
            else np.ones(len(table), bool)
        )
        self.codebook, self.codes = self.coded(columns.covariates)
        if columns.count and (columns.covariates or columns.subgroups or columns.cluster or columns.unit):
            raise InputError(
                "Covariates, subgroups, clusters and people's ids need one row a unit, not counts.",
                "Leave them out, or give a row for each unit.",
            )

    def coded(self, names: Sequence[str]) -> tuple[list[Covariate], Codes]:
        """These columns as small whole numbers, by a codebook that waves without outcomes have no say in."""
        heard = self.table if self._heard.all() else self.table.keep(self._heard)
        codebook = fit_codebook(heard, dict.fromkeys(names, "auto"))
        for covariate in codebook:
            if covariate.kind == "categorical" and not covariate.levels:
                cause = f"{self.table.name}: no value of '{covariate.name}' is shared by {RARE} rows."
                raise InputError(cause, "Leave that column out.")
        return codebook, encode(self.table, codebook)

    def _rows_of_waves_with_outcomes(self) -> Bools:
        """All rows, if no wave has any."""
        heard = np.bincount(self.wave, self.outcome(self.columns.outcome)[0].n)[self.wave] > 0
        return heard if heard.any() else ~heard

    def _refuse_near_twins(self) -> None:
        """A slip in one cell would make a new arm, which could become the reference or the winner."""
        counts = np.bincount(self.arm)
        folded = [unicodedata.normalize("NFKC", arm).casefold() for arm in self.arms]
        bare = [re.sub(r"[\W_]", "", name) for name in folded]
        for rare, common in permutations(np.argsort(counts, kind="stable"), 2):
            twins = folded[rare] == folded[common]
            could_be_slip = counts[rare] <= 2 and counts[common] >= 20 and not self.columns.count
            if could_be_slip and not twins:
                contained = len(bare[common]) > 2 and bare[common] in bare[rare]
                twins = bare[rare] == bare[common] or contained
            if twins:
                cause = f"two arms in '{self.columns.arm}' differ only in case or by stray characters"
                seen = [self.arms[rare], self.arms[common]]
                self.table.refuse(self.arm == rare, cause, "Spell each arm one way.", seen=seen)

    def _combined(self, names: Sequence[str]) -> Ints:
        """A number for each row's combination of these columns."""
        keys = pd.DataFrame({index: self.table.categories(name)[0] for index, name in enumerate(names)})
        return np.asarray(keys.groupby(list(keys)).ngroup())

    def find_arm(self, name: object) -> int:
        """An arm's index, by its name or, in a file with labels, by its code."""
        text = cell_text(name)
        for spellings in (self.arms, self.arm_codes() or []):
            if text in spellings:
                return spellings.index(text)
        raise InputError(f"'{text}' is not an arm in {self.table.name}.", suggest(text, self.arms))

    def arm_codes(self) -> list[str] | None:
        """The code behind each arm's label. None if the arms have no labels."""
        if self.table.position(self.columns.arm) not in self.table.labels:
            return None
        _, first_rows = np.unique(self.arm, return_index=True)
        codes = self.table.keep(first_rows).ids(self.columns.arm).tolist()
        return [*codes, *self.arms[len(codes) :]]

    def notes(self, secondary: Sequence[str]) -> list[str]:
        """What labels have changed about the numbers in the outcome and in these further ones."""
        columns = dict.fromkeys([*_names(self.columns.outcome), *secondary])
        return [note for column in columns for note in label_notes(self.table, column)]

    def _propensity_columns(self) -> list[str]:
        """None, one, or one for each arm in the arms' order."""
        given = self.columns.propensity
        if given is None:
            return []
        if isinstance(given, Mapping):
            return self._in_order_of_arms(given)
        if isinstance(given, str):
            if "*" in given:
                return self._in_order_of_arms(self._titles_matching(given))
            return [given] if given else []
        if len(given) == 1:
            return list(given)
        return self._in_order_of_arms({self._arm_ending(title): title for title in given})

    def _titles_matching(self, pattern: str) -> dict[str, str]:
        """The titles that match, by the text that stands in the place of the `*`."""
        expression = re.escape(pattern).replace(r"\*", "(.+)", 1)
        titles = {}
        for title in self.table.header:
            match = re.fullmatch(expression, title, re.IGNORECASE)
            if match:
                titles[match[1]] = title
        return titles

    def _arm_ending(self, title: str) -> str:
        """The longest arm's name with which the title ends, or else the title itself."""
        endings = [arm for arm in self.arms if plain(title).endswith(plain(arm))]
        return max(endings, key=len, default=title)

    def _in_order_of_arms(self, titles: Mapping[Any, str]) -> list[str]:
        """Titles that are given by an arm's name or number. An arm with a column but no rows is added to `arms`."""
        title_of = {plain(cell_text(arm)): title for arm, title in titles.items()}
        codes = self.arm_codes() or self.arms
        found = []
        for arm, code in zip(self.arms, codes, strict=True):
            title = title_of.get(plain(arm)) or title_of.get(plain(code))
            if not title:
                raise InputError(
                    f"{self.table.name} has no propensity column for arm '{arm}'.",
                    "Each such column's name must end in its arm's, as in p_control.",
                )
            found.append(title)
        unseen = {cell_text(arm): title for arm, title in titles.items() if title not in found}
        self.arms = self.arms + list(unseen)
        return [*found, *unseen.values()]

    def outcome(self, column: OutcomeColumns | None) -> tuple[Cells, Floats]:
        """Each row's outcomes, and its number of units."""
        table = self.table
        weights = {column: 1.0} if isinstance(column, str) else column
        # A count of successes may be any number.
        codes = ALL_REAL._replace(missing=self.columns.codes.missing) if self.columns.count else self.columns.codes
        value = outcome_sum(table, weights or {}, codes)
        huge = np.abs(value) > LARGEST
        if huge.any():
            table.refuse(huge, "the outcome is too large to compute with", "Correct it, or use larger units.")
        if not self.columns.count:
            return Cells.of(value), np.ones(len(table))
        count = table.numbers(self.columns.count, blanks=False)
        not_whole = (count < 0) | (count % 1 != 0)
        if not_whole.any():
            table.refuse(not_whole, f"'{self.columns.count}' must be a whole number of units")
        observed = np.where(np.isnan(value), 0, count)
        value = np.nan_to_num(value)
        if self.columns.sd:
            return self._from_means(value, observed, self.columns.sd), count
        return self._from_successes(value, observed, count), count

    def _from_means(self, mean: Floats, observed: Floats, sd_column: str) -> Cells:
        """`observed` is how many of each row's units have an outcome."""
        sd = self.table.numbers(sd_column)
        unusable = (observed > 1) & ~(sd >= 0)
        if unusable.any():
            self.table.refuse(unusable, f"'{sd_column}' must be a standard deviation")
        squares = np.maximum(observed - 1, 0) * np.nan_to_num(sd) ** 2
        return Cells(observed, mean * (observed > 0), squares)

    def _from_successes(self, successes: Floats, observed: Floats, count: Floats) -> Cells:
        """`count` is each row's number of units, and `observed` how many of them have an outcome."""
        impossible = (successes < 0) | (successes > count) | (successes % 1 != 0)
        if impossible.any():
            cause = "with counts the outcome is the number of successes"
            self.table.refuse(impossible, cause, "For means, name the sd column too.")
        if successes.max() == 1 and count.max() > 1:
            wave_and_arm = pd.Series(self.wave * len(self.arms) + self.arm)
            if wave_and_arm.duplicated().any():
                cause = f"{self.table.name} seems to count 0s and 1s in separate rows."
                raise InputError(cause, "Give successes and a total instead.")
        rate = ratio(successes, observed)
        return Cells(observed, rate, observed * rate * (1 - rate))

    def log(self, column: OutcomeColumns | None = None) -> Log:
        """The log with `column` as its outcome, or else with the declared one."""
        outcome, assigned = self.outcome(column or self.columns.outcome)
        log = Log(self.arms, self.waves, self.wave, self.arm, outcome, assigned, self.stratum)
        if self.codebook:
            log = replace(log, covariates=features(self.codebook, self.codes, self.codes[self._heard]))
        if self.columns.unit:
            log = replace(log, person=self.table.categories(self.columns.unit)[0])
        if self.propensity_columns:
            propensities = [self.table.numbers(name) for name in self.propensity_columns]
            log = with_propensities(log, np.column_stack(propensities))
        if not self.columns.cluster:
            return log
        cluster, _ = self.table.categories(self.columns.cluster)
        _, first_row = np.unique(cluster, return_index=True)
        split = log.cell != log.cell[first_row][cluster]
        if split.any():
            cause = f"one '{self.columns.cluster}' has several arms, waves or strata"
            remedy = Phrase(
                "Clusters are assigned as a whole, and once. For people seen again, use ", Option("unit"), "."
            )
            self.table.refuse(split, cause, remedy)
        return log.by_cluster(cluster, first_row)


def with_propensities(log: Log, values: Floats) -> Log:
    """The log with these propensities: one column for the assigned arm's, or one for each arm.

    It keeps one vector for each wave and stratum if that describes nearly every row, and otherwise the rows' own.
    """
    if values.shape[1] > 1:
        return _with_every_arms(log, values)
    return _with_assigned_arms(log, values[:, 0])


def _with_every_arms(log: Log, vectors: Floats) -> Log:
    waves, strata, arms = log.shape
    rows = np.arange(len(vectors))
    own = vectors[rows, log.arm]
    table = _shared_by_group(vectors, log.cell // arms, (waves * strata, arms))
    if table is None:
        return replace(log, propensity=own, vectors=vectors, profile=rows)
    return replace(log, propensity=own, table=table.reshape(log.shape), every_arm=True)


def _with_assigned_arms(log: Log, own: Floats) -> Log:
    waves, strata, arms = log.shape
    by_cell = _shared_by_group(own[:, None], log.cell, (waves * strata * arms, 1))
    if by_cell is None:
        return replace(log, propensity=own, vectors=None, profile=None)
    table = by_cell.reshape(waves * strata, arms)
    # What is left of the total belongs to the arms that nobody got.
    absent = np.isnan(table)
    left = 1 - np.nansum(table, axis=1, keepdims=True)
    tolerance = arms * rounding(replace(log, propensity=own, table=table))
    table = np.where(absent & (left < tolerance), 0, table)
    one_absent = absent.sum(axis=1, keepdims=True) == 1
    table = np.where(np.isnan(table) & one_absent, left, table)
    return replace(log, propensity=own, table=table.reshape(log.shape), every_arm=False)


def _shared_by_group(values: Floats, group: Ints, shape: tuple[int, int]) -> Floats | None:
    """For each group, the values that its rows share; NaN if it has no rows. None if too many rows have others."""
    shared = np.full(shape, np.nan)
    shared[group] = values
    differs = np.abs(shared[group] - values) > SAME
    if differs.any():  # a few odd rows are a fault for the audit, not a contextual design
        shared[group] = pd.DataFrame(values).groupby(group).transform("median").to_numpy()
        differs = np.abs(shared[group] - values) > SAME
    odd_rows = differs.any(axis=1)
    if odd_rows.mean() > ODD_ROWS:
        return None
    return shared


def arm_levels(table: Table, arm: Ints, column: str) -> list[str]:
    """The level that each arm has of the factor in `column`. `arm` is each row's arm."""
    code, names = table.categories(column)
    level = np.zeros(int(arm.max()) + 1, int)
    level[arm] = code
    varies = level[arm] != code
    if varies.any():
        cause = f"the factor '{column}' has several levels within one arm"
        table.refuse(varies, cause, "Give each combination of levels its own arm.")
    return [names[each] for each in level]
