"""A user's table, whose columns are found by name and whose errors name the line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from typing import NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd

from fieldwave.design.base import Condition
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.tables import spelling

ValueLabels: TypeAlias = dict[float, str]  # Stata's names for the numbers in a column
MAX_PERIODS = 200_000
_SPACE = " \t\r\n\u00a0\u200b\ufeff"


@lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """Names that differ only in case, spaces or underscores are the same name."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", unicodedata.normalize("NFC", str(name))).casefold()


def cell_text(value: object) -> str:
    if isinstance(value, float | np.floating) and value == value and float(value).is_integer():
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else str(value)


def to_text(column: pd.Series) -> pd.Series:
    """Text, with "" for a blank and no ".0" on a whole number."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").astype("str")
    if column.dtype == object:
        return column.map(cell_text).astype("str")
    codes, values = pd.factorize(column)
    return pd.Series([*map(cell_text, values), ""], dtype="str").take(codes).reset_index(drop=True)


class Table:
    """`frame` has one column for each name in `header`. `labels` holds Stata's value labels by column position."""

    def __init__(
        self,
        name: str,
        header: list[str],
        frame: pd.DataFrame,
        lines: Ints,
        *,
        delimiter: str = ",",
        word: str = "row",
        labels: dict[int, ValueLabels] | None = None,
    ) -> None:
        self.name = name
        self.header = [title.strip(_SPACE) for title in header]
        self.lines = lines
        self.frame = frame.set_axis(range(len(header)), axis=1).reset_index(drop=True)
        self.delimiter = delimiter
        self.word = word
        self.labels = labels or {}
        self.sheets = 1  # in the workbook that it came from

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame, labels: dict[int, ValueLabels] | None = None) -> Self:
        """A table under the frame's own column names, with its rows numbered from 1."""
        header = [str(title) for title in frame.columns]
        return cls(name, header, frame, np.arange(1, len(frame) + 1), labels=labels)

    @classmethod
    def untitled(
        cls, name: str, cells: pd.DataFrame, lines: Sequence[int], *, delimiter: str = ",", word: str = "row"
    ) -> Self:
        """A table of text under blank titles."""
        header = [""] * cells.shape[1]
        text = cells.fillna("").astype("str")
        return cls(name, header, text, np.array(lines, np.int64), delimiter=delimiter, word=word)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return plain(column) in map(plain, self.header)

    def keep(self, rows: Bools | Ints) -> "Table":
        frame, lines = self.frame.iloc[rows], self.lines[rows]
        part = copy(self)
        part.frame, part.lines = frame.reset_index(drop=True), lines
        return part

    def as_text(self) -> pd.DataFrame:
        return pd.DataFrame(dict(enumerate(map(self.text_at, range(len(self.header)))))).set_axis(self.header, axis=1)

    def position(self, column: str) -> int:
        found = [index for index, title in enumerate(self.header) if title == column]
        found = found or [index for index, title in enumerate(self.header) if plain(title) == plain(column)]
        if not found:
            raise InputError(f"{self.name} has no column '{column}'. Check its spelling.", seen=self.header[:30])
        if any(not self.frame[found[0]].equals(self.frame[other]) for other in found[1:]):
            raise InputError(f"{self.name} has {len(found)} different columns called '{column}'. Keep one.")
        return found[0]

    def refuse(
        self, rows: Bools | Iterable[int], cause: str, remedy: str = "", *, seen: Iterable[object] = ()
    ) -> NoReturn:
        """Raise for these rows, by their lines. `cause` is a clause without a full stop, and `remedy` a sentence."""
        positions = np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else np.array([*rows])
        lines = ", ".join(map(str, self.lines[positions[:5]]))
        more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
        raise InputError(
            f"{self.name}, {self.word}{'s' * (len(positions) > 1)} {lines}{more}: {cause}.", remedy, seen=seen
        )

    def text_at(self, position: int) -> pd.Series:
        column = self.frame[position]
        if labels := self.labels.get(position):
            codes, values = pd.factorize(column)
            names = [labels.get(value, cell_text(value)) for value in values]
            return pd.Series([*names, ""], dtype="str").take(codes).reset_index(drop=True)
        return to_text(column)

    def text_columns(self) -> Iterator[pd.Series]:
        return map(self.text_at, range(len(self.header)))

    def text(self, column: str) -> pd.Series:
        text = self.text_at(self.position(column)).str.strip(_SPACE)
        return text if text.str.isascii().all() else text.str.normalize("NFC")

    def distinct(self, column: str) -> tuple[Ints, pd.Series]:
        """Each row's index into the column's distinct texts."""
        position = self.position(column)
        codes, values = pd.factorize(self.frame[position], use_na_sentinel=False)
        labels = {0: self.labels[position]} if position in self.labels else None
        few = Table(self.name, [column], pd.Series(values).to_frame(), np.arange(len(values)), labels=labels)
        merged, texts = pd.factorize(few.text(column))
        return merged[codes], pd.Series(texts, dtype="str")

    def loose_numbers(self, column: str) -> tuple[Floats, Bools]:
        """Values, NaN where blank or unreadable, and which rows are unreadable."""
        stored = self.frame[self.position(column)]
        if pd.api.types.is_numeric_dtype(stored):
            values = stored.to_numpy(float, na_value=np.nan)
            return np.where(np.isinf(values), np.nan, values), np.isinf(values)
        repetitive = stored[:1000].nunique() < 500
        codes, texts = self.distinct(column) if repetitive else (np.arange(len(self)), self.text(column))
        try:
            values, unreadable = spelling.numbers(texts, european=self.delimiter == ";")
        except spelling.Ambiguous as doubt:
            self.refuse(codes == doubt.position, f"in '{column}', {doubt.cause}", seen=[texts[doubt.position]])
        return values[codes], unreadable[codes]

    def numbers(self, column: str, *, blanks: bool = True) -> Floats:
        values, unreadable = self.loose_numbers(column)
        if unreadable.any():
            self.refuse(unreadable, f"'{column}' is not a number. Correct it", seen=self.examples(column, unreadable))
        if not blanks and np.isnan(values).any():
            self.refuse(np.isnan(values), f"'{column}' is blank. Fill it in")
        return values

    def weighted_sum(self, weights: Mapping[str, float]) -> Floats:
        return sum((weight * self.numbers(name) for name, weight in weights.items()), np.zeros(len(self)))

    def examples(self, column: str, rows: Bools) -> list[str]:
        return list(self.text(column)[rows].unique()[:5])

    def categories(self, column: str, most: float = np.inf) -> tuple[Ints, list[str]]:
        """Each row's category, and their names in natural order (for labelled numbers, the numbers' order)."""
        codes, texts = self.distinct(column)
        if len(texts) > most:
            raise InputError(
                f"{self.name}: '{column}' has more than {most:,} different values. Is it the right column?"
            )
        if (blank := (texts == "").to_numpy()).any():
            self.refuse(blank[codes], f"'{column}' is blank. Fill it in, or remove the row")
        stored = self.frame[self.position(column)]
        names = texts.tolist()
        if pd.api.types.is_numeric_dtype(stored) or isinstance(stored.dtype, pd.CategoricalDtype):
            key = np.empty(len(names))
            key[codes] = stored.cat.codes if isinstance(stored.dtype, pd.CategoricalDtype) else stored
            order = np.argsort(key)
        else:
            order = np.array(sorted(range(len(names)), key=lambda i: (spelling.natural(names[i]), names[i])), int)
        return np.argsort(order)[codes], [names[index] for index in order]

    def ordered(self, column: str) -> tuple[Ints, list[str]]:
        """Like `categories`, in the order of time or number. Two spellings of one date are one category."""
        codes, names = self.categories(column, MAX_PERIODS)
        texts = pd.Series(names, dtype="str")
        stored = self.frame[self.position(column)]
        if pd.api.types.is_numeric_dtype(stored) or getattr(stored.dtype, "ordered", False):
            return codes, names
        if texts.str.fullmatch(r"[+-]?\d+([.,]\d+)?").all():
            readings = [texts.str.replace(",", ".").astype(float).to_numpy()]
            if (alike := pd.Series(readings[0]).duplicated(keep=False).to_numpy() & (readings[0] % 1 != 0)).any():
                self.refuse(
                    alike[codes],
                    f"two values of '{column}' are the same number. Number them 1, 2, 3",
                    seen=texts[alike][:5],
                )
        elif texts.str.fullmatch(r"\D*\d+|\d{4}\W?[WwQq]\d+").all() and _one_pattern(texts):
            readings = [pd.factorize(pd.Series([str(spelling.natural(name)) for name in names]))[0].astype(float)]
        else:
            readings = spelling.moments(texts)
        if (unknown := np.isnan(readings[0])).any():
            cause = f"the order of '{column}' is unknown. Write every value as a number, or as a date like 2027-03-01"
            self.refuse(unknown[codes], cause, seen=texts[unknown][:5])
        (_, first, rank), *others = (np.unique(each, return_index=True, return_inverse=True) for each in readings)
        if others and (differs := others[0][2] != rank).any():
            cause = f"the dates in '{column}' could be day first or month first, which changes their order. "
            self.refuse(differs[codes], cause + "Write them like 2027-03-01", seen=texts[differs][:5])
        return rank[codes], [names[index] for index in first]

    def times(self, column: str, day_first: bool | None) -> Floats:
        """Seconds since 1970, from dates or Unix times; NaN where unreadable."""
        codes, texts = self.distinct(column)
        if texts.str.fullmatch(r"(\d{9,13}(\.\d+)?)?").all():
            seconds = pd.to_numeric(texts).to_numpy(float)
            return np.asarray(np.where(seconds > 1e11, seconds / 1000, seconds)[codes])
        reading, *others = spelling.moments(texts, day_first)
        if others:
            cause = f"the dates in '{column}' could be day first or month first. Set export.day_first to yes or no"
            self.refuse((np.nan_to_num(others[0] - reading) != 0)[codes], cause)
        return reading[codes]

    def meets(self, column: str, condition: Condition) -> Bools:
        met = np.ones(len(self), bool)
        if condition.one_of is not None:
            met &= self._among(column, condition.one_of)
        if condition.none_of:
            met &= ~self._among(column, condition.none_of)
        if condition.min is not None:
            met &= self.numbers(column) >= condition.min
        if condition.max is not None:
            met &= self.numbers(column) <= condition.max
        return met

    def _among(self, column: str, wanted: list[str]) -> Bools:
        codes, texts = self.distinct(column)
        found = spelling.comparable(texts).isin(spelling.comparable(pd.Series(wanted, dtype="str")))
        return np.asarray(found.to_numpy()[codes])


def _one_pattern(texts: pd.Series) -> bool:
    return bool(texts.str.lower().str.replace(r"[\d\s]+", "", regex=True).nunique() == 1)
