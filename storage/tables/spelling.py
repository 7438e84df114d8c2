"""Numbers and dates as people write them. What can be read two ways is refused, never guessed."""

import re
import sys
import unicodedata
import warnings
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldwave.methods.arrays import Bools, Floats

BLANK = ["", ".", "na", "n/a", "#n/a", "nan", "null", "<na>"]
_WORDS = dict.fromkeys(["true", "yes", "y", "t", "wahr", "vrai", "verdadero"], "1")
_WORDS |= dict.fromkeys(["false", "no", "n", "f", "falsch", "faux", "falso"], "0")
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_SLASHED = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d\d)\b"  # day and month in either order, then the year
_SPACED_THOUSANDS = "(\\d)[ '’\u00a0\u202f](\\d{3})"
_WITH_YEAR = r"\d{4}|\d\W+[^\W\d]+\W+\d\d"  # four digits, or as in 28-Nov-26


class Ambiguous(Exception):
    """The value at `position` can be read two ways. `cause` and `remedy` are as `Table.refuse` takes them."""

    def __init__(self, position: int, cause: str, remedy: str) -> None:
        self.position = position
        self.cause = cause
        self.remedy = remedy


@cache
def _to_ascii() -> dict[int, str]:
    characters = filter(str.isdecimal, map(chr, range(sys.maxunicode + 1)))
    digits = {ord(digit): str(unicodedata.decimal(digit)) for digit in characters}
    return digits | str.maketrans(dict(zip("．，－＋％／：٫٬٪−", ".,-+%/:.,%-", strict=True)))


def ascii_digits(text: pd.Series) -> pd.Series:
    """The text with the digits and signs of any script, such as １６, ١٦ and १६, written as 16."""
    foreign = ~text.str.isascii()
    if not foreign.any():
        return text
    return text.mask(foreign, text[foreign].str.translate(_to_ascii()))


def is_number(text: pd.Series) -> pd.Series:
    """Which texts are plain numbers, with a decimal point or comma."""
    return ascii_digits(text).str.strip().str.lower().str.replace(",", ".").str.fullmatch(_NUMBER)


def _grouped(mark: str) -> str:
    """A pattern for a whole number with `mark` between its thousands."""
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def numbers(text: pd.Series, *, european: bool) -> tuple[Floats, Bools]:
    """Values (NaN where blank or unreadable) and which are unreadable. `european` files may group digits by points."""
    if not european:
        with suppress(pa.ArrowInvalid):  # most columns hold plain numbers and need no more than this
            return finite(_as_floats(text.mask(text == "")))
    text = ascii_digits(text).str.lower().replace(_WORDS)
    text = text.str.replace(_SPACED_THOUSANDS, r"\1\2", regex=True)
    percent = text.str.endswith("%").to_numpy()
    blank = text.isin(BLANK).to_numpy()
    text = text.str.rstrip("% \u00a0").mask(blank, "")
    text = _with_decimal_points(text, european)
    readable = text.where(text.str.fullmatch(_NUMBER))
    values, _ = finite(_as_floats(readable))
    values = values / np.where(percent, 100, 1)
    return values, np.isnan(values) & ~blank


def finite(values: Floats) -> tuple[Floats, Bools]:
    """The values with NaN for each infinite one, and which those are."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values), infinite


def _as_floats(text: pd.Series) -> Floats:
    floats = pa.array(text).cast(pa.float64())
    return np.asarray(floats.to_numpy(zero_copy_only=False))


def _with_decimal_points(text: pd.Series, european: bool) -> pd.Series:
    """The numbers with a point before their decimals and nothing between their thousands."""
    if _decimal_comma(text, european):
        grouped = text.str.fullmatch(_grouped(".") + r"(,\d*)?")
        ungrouped = text.mask(grouped, text.str.replace(".", ""))
        return ungrouped.str.replace(",", ".")
    grouped = text.str.fullmatch(_grouped(",") + r"(\.\d*)?")
    return text.mask(grouped, text.str.replace(",", ""))


def _decimal_comma(text: pd.Series, european: bool) -> bool:
    """Whether the column has commas before its decimals. Values that can be read only one way settle it."""
    either = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    comma = ~either & text.str.fullmatch(rf"[+-]?[\d.]*,\d+(e[+-]?\d+)?|{_grouped('.')}")
    point = ~either & text.str.fullmatch(rf"[+-]?[\d,]*\.\d+(e[+-]?\d+)?|{_grouped(',')}")
    if comma.any() and point.any():
        rarer = comma if comma.sum() < point.sum() else point
        raise Ambiguous(int(rarer.argmax()), "the column mixes decimal points and decimal commas", "Use one of them.")
    doubtful = either & (european | text.str.contains(","))
    if doubtful.any() and not comma.any() and not point.any():
        raise Ambiguous(
            int(doubtful.argmax()),
            "the separator could mark thousands or decimals",
            "Save the file with commas between columns, decimal points and no thousands separators.",
        )
    return bool(comma.any())


def moments(text: pd.Series, day_first: bool | None = None) -> list[Floats]:
    """Each way to read the column as dates, in seconds since 1970 (UTC unless stated); NaN where it is no date.

    There are two readings, day first and month first, if neither `day_first` nor the dates say which is meant.
    """
    text = ascii_digits(text)
    parts = text.str.extract(_SLASHED)
    first, second, year = parts[0], parts[1], parts[2]
    year = year.mask(year.str.len() == 2, "20" + year)
    time = text.str.replace(_SLASHED, "", regex=True)

    def reading(day: pd.Series, month: pd.Series) -> Floats:
        reordered = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + time
        valid = pd.to_numeric(month).fillna(1) <= 12
        return _seconds(reordered.fillna(text).where(valid))

    if day_first is None:
        day_first = _day_is_first(text, pd.to_numeric(first), pd.to_numeric(second))
    if day_first is None:
        return [reading(day=first, month=second), reading(day=second, month=first)]
    if day_first:
        return [reading(day=first, month=second)]
    return [reading(day=second, month=first)]


def _day_is_first(text: pd.Series, first: pd.Series, second: pd.Series) -> bool | None:
    """What dates such as 1/2/2027 show of their own order, given their first two numbers. None if it is open."""
    if (first > 12).any():
        return True
    if text.str.match(r"\d{1,2}\.\d{1,2}\.\d").any():  # those who write points put the day first
        return True
    order_matters = (first - second).fillna(0).any()
    if (second > 12).any() or not order_matters:
        return False
    return None


def _seconds(dates: pd.Series) -> Floats:
    has_year = dates.str.contains(_WITH_YEAR, na=False)
    dates = dates.where(has_year)  # without one, January would come first
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about time zone abbreviations, which then count as no date
        parsed = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")
    elapsed = parsed.dt.as_unit("s") - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(elapsed.dt.total_seconds())


def natural(label: str) -> list[tuple[int, float, str]]:
    """A sort key that puts 2 before 10, and numbers before words."""
    key: list[tuple[int, float, str]] = []
    for number, word in re.findall(r"(\d+(?:\.\d+)?)|(\D+)", label.casefold()):
        if number:
            key.append((0, float(number), ""))
        else:
            key.append((1, 0, word))
    return key


def comparable(text: pd.Series) -> pd.Series:
    """A form in which `Yes`, `TRUE`, `1` and `1.0` are equal, as are words in any case, width and spacing."""
    if not text.str.isascii().all():
        text = ascii_digits(text.str.normalize("NFKC"))
    text = text.str.replace(r"[\s\x00]+", " ", regex=True).str.strip()
    text = text.str.replace(r"(\D)\.$", r"\1", regex=True)  # a full stop after a word
    text = text.str.lower().replace(_WORDS)
    return text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
