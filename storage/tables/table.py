"""A user's table, whose columns are found by name and whose errors name the line."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from typing import NoReturn, Self, TypeAlias

import numpy as np
import pandas as pd

from fieldwave.design.base import Condition
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Phrase
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.tables import coding, periods, precision, spelling

ValueLabels: TypeAlias = coding.ValueLabels
MAX_PERIODS = 200_000
_SHOWN = 5  # lines or cells that an error lists
_SPACE = " \t\r\n\u00a0\u200b\ufeff"


@lru_cache(maxsize=4096, typed=True)
def plain(name: object) -> str:
    """Names that differ only in case, spaces or underscores are the same name."""
    composed = unicodedata.normalize("NFC", str(name))
    return re.sub(r"[\s_\u200b\ufeff]+", "", composed).casefold()


def cell_text(value: object) -> str:
    """Text, with "" for a blank and no ".0" on a whole number."""
    if value is None or value is pd.NA or value != value:  # NaN and NaT differ from themselves
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def to_text(column: pd.Series) -> pd.Series:
    """`cell_text` for a whole column."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").astype("str")
    if column.dtype == object:
        return column.map(cell_text).astype("str")
    return _named(column, {})


def _trimmed(text: pd.Series) -> pd.Series:
    """Without space around it, and with one way of writing each accented letter."""
    text = text.str.strip(_SPACE)
    if text.str.isascii().all():
        return text
    return text.str.normalize("NFC")


def _named(column: pd.Series, labels: ValueLabels) -> pd.Series:
    """Each value's label, or else its text. Each distinct value is looked at once."""
    codes, values = pd.factorize(column)
    names = [labels.get(value, cell_text(value)) for value in values]
    names.append("")  # for blanks, whose code is −1
    return pd.Series(names, dtype="str").take(codes).reset_index(drop=True)


class Table:
    """Cells as they were stored, with ways to read a column as text, numbers, categories or times.

    Attributes:
        name: What errors call the table, usually its file's name.
        header: The columns' titles, which may be blank or repeat.
        frame: The cells. Its columns are numbered by their position in `header`.
        lines: Each row's number in the file.
        word: What errors call those numbers: "row", "line" or "record".
        delimiter: What separates the cells in a text file. A semicolon hints at decimal commas.
        labels: The value labels of Stata, SPSS or R, by column position.
        missing: By column position, the code of each cell that is blank because the file declares that code missing.
        rounded: By column position, the lines on which a workbook stored as a number what is too long for one.
        read_as_format_1: See `as_format_1`.
    """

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
        self.missing: dict[int, pd.Series] = {}
        self.rounded: dict[int, Ints] = {}
        self.read_as_format_1 = False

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
        """A table of these rows only."""
        part = copy(self)
        part.frame = self.frame.iloc[rows].reset_index(drop=True)
        part.lines = self.lines[rows]
        part.missing = {place: codes.iloc[rows].reset_index(drop=True) for place, codes in self.missing.items()}
        return part

    def declare_missing(self, position: int, codes: pd.Series) -> None:
        """Blank the column's cells for which `codes` has a code. Conditions can still name it."""
        if codes.notna().any():
            self.frame[position] = self.frame[position].mask(codes.notna())
            self.missing[position] = codes

    def as_format_1(self) -> "Table":
        """The table for a study that began in format 1, whose ledger was made from another reading.

        There a label is the value's identity, yes and no keep their codes, and single precision keeps its stray digits.
        """
        table = copy(self)
        table.read_as_format_1 = True
        return table

    def as_text(self) -> pd.DataFrame:
        by_position = dict(enumerate(self.text_columns()))
        return pd.DataFrame(by_position).set_axis(self.header, axis=1)

    def position(self, column: str) -> int:
        """Where the column is. Its exact name counts before one that differs in case, spaces or underscores."""
        found = [index for index, title in enumerate(self.header) if title == column]
        if not found:
            found = [index for index, title in enumerate(self.header) if plain(title) == plain(column)]
        if not found:
            raise InputError(f"{self.name} has no column '{column}'.", "Check its spelling.", seen=self.header[:30])
        first, *others = found
        if not all(self.frame[first].equals(self.frame[other]) for other in others):
            raise InputError(f"{self.name} has {len(found)} different columns called '{column}'.", "Keep one.")
        return first

    def refuse(
        self, rows: Bools | Iterable[int], cause: str, remedy: str = "", *, seen: Iterable[object] = ()
    ) -> NoReturn:
        """Raise for these rows, by their lines. `cause` is a clause without a full stop, and `remedy` a sentence."""
        is_mask = isinstance(rows, np.ndarray) and rows.dtype == bool
        positions = np.flatnonzero(np.asarray(rows)) if is_mask else np.array([*rows])
        word = f"{self.word}s" if len(positions) > 1 else self.word
        lines = ", ".join(map(str, self.lines[positions[:_SHOWN]]))
        if len(positions) > _SHOWN:
            lines += f" and {len(positions) - _SHOWN:,} more"
        raise InputError(Phrase(f"{self.name}, {word} {lines}: ", cause, "."), remedy, seen=seen)

    def text_at(self, position: int) -> pd.Series:
        """The column at this position as text, untrimmed, with labels in place of labelled numbers."""
        column = self._printed(self.frame[position])
        labels = self.labels.get(position)
        if labels:
            return _named(column, labels)
        return to_text(column)

    def text_columns(self) -> Iterator[pd.Series]:
        return map(self.text_at, range(len(self.header)))

    def text(self, column: str) -> pd.Series:
        """The column as trimmed text, with one way of writing each accented letter."""
        return _trimmed(self.text_at(self.position(column)))

    def ids(self, column: str) -> pd.Series:
        """Like `text`, for a column that tells people or groups apart: codes and not labels, and none rounded."""
        if self.read_as_format_1:
            return self.text(column)
        self._refuse_rounded(column)
        return _trimmed(to_text(self._printed(self._stored(column))))

    def _refuse_rounded(self, column: str) -> None:
        rounded = precision.too_large(self._stored(column))
        rounded |= np.isin(self.lines, self.rounded.get(self.position(column), []))
        if rounded.any():
            cause = f"'{column}' is stored as a kind of number that cannot hold so many digits, so it may be rounded"
            self.refuse(rounded, cause, "Make the column again from its source, as text.")

    def distinct(self, column: str) -> tuple[Ints, pd.Series]:
        """Each row's index into the column's distinct texts, and those texts."""
        position = self.position(column)
        codes, values = pd.factorize(self.frame[position], use_na_sentinel=False)
        one_of_each = Table(self.name, [column], self._printed(pd.Series(values)).to_frame(), np.arange(len(values)))
        one_of_each.read_as_format_1 = self.read_as_format_1
        if position in self.labels:
            one_of_each.labels[0] = self.labels[position]
        merged, texts = pd.factorize(one_of_each.text(column))  # different values may have the same text
        return merged[codes], pd.Series(texts, dtype="str")

    def values(self, column: str) -> coding.Values:
        """The column's different values, each with its code and label. Those declared missing are among them."""
        position = self.position(column)
        labels = self.labels.get(position, {})
        if not labels and position not in self.missing:
            of_row, texts = self.distinct(column)
            return coding.Values(of_row, texts, pd.Series("", texts.index, dtype="str"))
        stored = self._printed(self.frame[position])
        if position in self.missing:
            stored = stored.astype(object).fillna(self.missing[position])
        of_row, present = pd.factorize(stored, use_na_sentinel=False)
        codes = [*present, *(labels.keys() - set(present))]
        code = pd.Series([coding.LETTERED.get(each) or cell_text(each) for each in codes], dtype="str")
        label = pd.Series([labels.get(each, "") for each in codes], dtype="str")
        return coding.Values(of_row, _trimmed(code), _trimmed(label))

    def named(self, column: str) -> tuple[Ints, pd.Series]:
        """Like `distinct`, but two codes never have one name, even if they share a label."""
        if self.read_as_format_1 or self.position(column) not in self.labels:
            return self.distinct(column)
        values = self.values(column)
        names = pd.concat([coding.names(values), pd.Series([""], dtype="str")], ignore_index=True)
        of_row, used = pd.factorize(np.where(self._stored(column).isna(), len(names) - 1, values.of_row))
        merged, texts = pd.factorize(names[used])
        return merged[of_row], pd.Series(texts, dtype="str")

    def answer_labels(self, column: str) -> ValueLabels:
        """The labels of the column's numbers, without those that stand for no answer."""
        position = self.position(column)
        if not pd.api.types.is_numeric_dtype(self.frame[position]):
            return {}
        labels = self.labels.get(position, {})
        declared = set(self.missing[position].dropna().unique()) if position in self.missing else set()
        no_answer = coding.non_answers(labels) | declared
        return {code: label for code, label in labels.items() if code not in no_answer}

    def yes_and_no(self, column: str) -> tuple[float, float] | None:
        """The codes that are read as 1 and as 0, if the column's labels call for that."""
        return None if self.read_as_format_1 else coding.yes_and_no(self.answer_labels(column))

    def loose_numbers(self, column: str) -> tuple[Floats, Bools]:
        """Values, NaN where blank or unreadable, and which rows are unreadable. A labelled yes is 1, and a no is 0."""
        values, unreadable = self.code_numbers(column)
        pair = self.yes_and_no(column)
        if pair is None:
            return values, unreadable
        neither = ~np.isin(values, pair)
        return np.where(neither, np.nan, values == pair[0]), unreadable | (neither & ~np.isnan(values))

    def code_numbers(self, column: str) -> tuple[Floats, Bools]:
        """Like `loose_numbers`, but yes and no keep their codes. A code whose label means no answer is blank."""
        stored = self._stored(column)
        if pd.api.types.is_numeric_dtype(stored):
            values = self._printed(stored).to_numpy(float, na_value=np.nan)
            no_answer = self.labels.get(self.position(column), {}).keys() - self.answer_labels(column).keys()
            if no_answer:
                values = np.where(np.isin(values, list(no_answer)), np.nan, values)
            return spelling.finite(values)
        repetitive = stored[:1000].nunique() < 500
        if repetitive:  # then it is quicker to read each text once
            codes, texts = self.distinct(column)
        else:
            codes = np.arange(len(self))
            texts = self.text(column)
        try:
            values, unreadable = spelling.numbers(texts, european=self.delimiter == ";")
        except spelling.Ambiguous as doubt:
            cause = f"in '{column}', {doubt.cause}"
            self.refuse(codes == doubt.position, cause, doubt.remedy, seen=[texts[doubt.position]])
        return values[codes], unreadable[codes]

    def numbers(self, column: str, *, blanks: bool = True) -> Floats:
        """The column's values. A blank is NaN, or an error if `blanks` is false."""
        values, unreadable = self.loose_numbers(column)
        self.refuse_unreadable(column, unreadable)
        if not blanks and np.isnan(values).any():
            self.refuse(np.isnan(values), f"'{column}' is blank", "Fill it in.")
        return values

    def refuse_unreadable(self, column: str, unreadable: Bools) -> None:
        if unreadable.any():
            what = "neither yes nor no" if self.yes_and_no(column) else "not a number"
            self.refuse(unreadable, f"'{column}' is {what}", "Correct it.", seen=self.examples(column, unreadable))

    def examples(self, column: str, rows: Bools) -> list[str]:
        """A few of the different texts in these rows."""
        return list(self.text(column)[rows].unique()[:_SHOWN])

    def categories(self, column: str, most: float = np.inf) -> tuple[Ints, list[str]]:
        """Each row's category, and their names in natural order (for labelled numbers, the numbers' order)."""
        if not self.read_as_format_1:
            self._refuse_rounded(column)
        codes, texts = self.named(column)
        if len(texts) > most:
            cause = f"{self.name}: '{column}' has more than {most:,} different values."
            raise InputError(cause, "Is it the right column?")
        blank = (texts == "").to_numpy()
        if blank.any():
            self.refuse(blank[codes], f"'{column}' is blank", "Fill it in, or remove the row.")
        names = texts.tolist()
        order = _category_order(self._stored(column), codes, names)
        rank = np.argsort(order)
        return rank[codes], [names[index] for index in order]

    def ordered(self, column: str) -> tuple[Ints, list[str]]:
        """Like `categories`, in the order of time or number. Two spellings of one date are one category."""
        codes, names, _ = self.timeline(column)
        return codes, names

    def timeline(self, column: str) -> tuple[Ints, list[str], list[periods.Reading]]:
        """What `ordered` gives, and each way to read those categories as positions in time."""
        codes, names = self.categories(column, MAX_PERIODS)
        texts = pd.Series(names, dtype="str")
        try:
            readings = self._readings(column, codes, texts)
        except periods.Unreadable as fault:
            self.refuse(fault.which[codes], fault.cause, fault.remedy, seen=texts[fault.which][:_SHOWN])
        _, first, rank = np.unique(readings[0].positions, return_index=True, return_inverse=True)
        for other in readings[1:]:
            _, other_rank = np.unique(other.positions, return_inverse=True)
            differs = other_rank != rank
            if differs.any():
                cause = f"the dates in '{column}' could be day first or month first, which changes their order"
                self.refuse(differs[codes], cause, "Write them like 2027-03-01.", seen=texts[differs][:_SHOWN])
        in_order = [periods.Reading(positions[first], unit) for positions, unit in readings]
        return rank[codes], [names[index] for index in first], in_order

    def _readings(self, column: str, codes: Ints, texts: pd.Series) -> list[periods.Reading]:
        """Of the column's categories: from their texts, or from the numbers that are stored behind them."""
        stored = self._stored(column)
        labelled = self.position(column) in self.labels
        if getattr(stored.dtype, "ordered", False):
            stored = stored.cat.codes
            labelled = True
        if not pd.api.types.is_numeric_dtype(stored):
            return periods.from_names(texts, column)
        numbers = np.empty(len(texts))
        numbers[codes] = self._printed(stored)
        if labelled:
            return periods.from_codes(numbers, texts, column)
        return [periods.from_numbers(numbers, column)]

    def times(self, column: str, day_first: bool | None) -> Floats:
        """Seconds since 1970, from dates or Unix times; NaN where unreadable."""
        codes, texts = self.distinct(column)
        texts = spelling.ascii_digits(texts)
        if texts.str.fullmatch(r"(\d{9,13}(\.\d+)?)?").all():
            unix = pd.to_numeric(texts).to_numpy(float)
            in_milliseconds = unix > 1e11
            seconds = np.where(in_milliseconds, unix / 1000, unix)
            return np.asarray(seconds[codes])
        reading, *others = spelling.moments(texts, day_first)
        if others:
            differs = np.nan_to_num(others[0] - reading) != 0
            cause = f"the dates in '{column}' could be day first or month first"
            self.refuse(differs[codes], cause, "Set export.day_first to yes or no.")
        return reading[codes]

    def meets(self, column: str, condition: Condition) -> Bools:
        """Which rows meet the condition. Its lists may name codes or labels, and its bounds are on the codes."""
        met = np.ones(len(self), bool)
        if condition.one_of is not None:
            met &= self.lookup(column, condition.one_of) >= 0
        if condition.none_of:
            met &= self.lookup(column, condition.none_of) < 0
        if condition.min is None and condition.max is None:
            return met
        numbers, unreadable = self.code_numbers(column)
        self.refuse_unreadable(column, unreadable)
        if condition.min is not None:
            met &= numbers >= condition.min
        if condition.max is not None:
            met &= numbers <= condition.max
        return met

    def refuse_unmatchable(self, column: str, condition: Condition) -> None:
        """Refuse a condition that names a label where the column has codes, the reverse, or a label that it lacks."""
        wanted = [*(condition.one_of or []), *condition.none_of]
        if not wanted:
            return
        values = self.values(column)
        matched = set(self._first_naming(column, values, wanted))
        unmatched = [text for place, text in enumerate(wanted) if place not in matched]
        for text, why in coding.impossible(values, unmatched):
            if (self._first_naming(column, values, [text]) < 0).all():  # it may be a second name for a matched value
                raise InputError(
                    f"{self.name}: no row's '{column}' could be '{text}', which a condition names, as {why}.",
                    "Write the condition with the values that the file has.",
                    seen=coding.names(values)[:30],
                )

    def lookup(self, column: str, wanted: list[str], *, patterns: bool = False) -> Ints:
        """For each row, the place of the first wanted text that names its value, by code or label; −1 if none does.

        With `patterns`, a value that is not blank and that no text names exactly may match one with * or ? in it.
        """
        values = self.values(column)
        found = self._first_naming(column, values, wanted)
        if not patterns:
            return found[values.of_row]
        blank = (self.text(column) == "").to_numpy()
        return np.where(blank, found[values.of_row], coding.with_patterns(values, wanted, found)[values.of_row])

    def _first_naming(self, column: str, values: coding.Values, wanted: list[str]) -> Ints:
        try:
            return coding.first_naming(values, wanted, labels_first=self.read_as_format_1)
        except coding.TwoMeanings as doubt:
            raise InputError(
                f"{self.name}: in '{column}', {doubt.wanted} is one value's code and another value's label.",
                "Name the value by its label followed by its code in brackets, such as '10 (2)'.",
            ) from None

    def _printed(self, stored: pd.Series) -> pd.Series:
        return stored if self.read_as_format_1 else precision.as_printed(stored)

    def _stored(self, column: str) -> pd.Series:
        return self.frame[self.position(column)]


def _category_order(stored: pd.Series, codes: Ints, names: list[str]) -> Ints:
    """The indices that sort `names`: by the numbers stored behind them if there are any, and otherwise naturally."""
    if isinstance(stored.dtype, pd.CategoricalDtype):
        stored = stored.cat.codes
    if pd.api.types.is_numeric_dtype(stored):
        numbers = np.empty(len(names))
        numbers[codes] = stored
        return np.argsort(numbers)
    keys = [(spelling.natural(name), name) for name in names]
    order = sorted(range(len(names)), key=lambda index: keys[index])
    return np.array(order, int)
