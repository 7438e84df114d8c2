"""The names of periods and waves, as positions in time. What can be read two ways is refused, never guessed."""

import re
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.storage.tables import spelling

NUMBER = "number"
SECOND = "second"
_PARTS = {"h": ("half-year", 2), "q": ("quarter", 4), "m": ("month", 12), "w": ("week", 53)}  # and the most in a year
_YEAR_THEN_PART = r"(?i)^(?P<year>\d{4})[\W_]*(?P<letter>[hqmw])\s*(?P<part>\d{1,2})$"
_PART_THEN_YEAR = r"(?i)^(?P<letter>[hqmw])(?P<part>\d{1,2})[\W_]+(?P<year>\d{4})$"
_TWO_YEARS = r"^(\d{4})\s*[-–/]\s*(?:\d\d)?(\d\d)$"
_DATE_RANGE = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"
_SHORT_YEAR = re.compile(r"^(\d{1,2}[/.-]\d{1,2}[/.-]|\d{1,2}\W*[^\W\d]{3,}\W*)(\d\d)(?![\d:])")
_EXAMPLES = "Write every value as a number, or every value like 2027-03-01, 2027m3, 2027q1 or 2027w9."


class Reading(NamedTuple):
    """Each period's position in time, counted in `unit`: NUMBER, SECOND (since 1970), or a part of the calendar."""

    positions: Floats
    unit: str


class Unreadable(Exception):
    """`which` marks the names at fault. `cause` and `remedy` are as `Table.refuse` takes them."""

    def __init__(self, which: Bools | pd.Series, cause: str, remedy: str) -> None:
        self.which = np.asarray(which, bool)
        self.cause = cause
        self.remedy = remedy


def from_names(names: pd.Series, column: str) -> list[Reading]:
    """Each way to read a column's distinct texts. There are two if dates could be day first or month first."""
    names = spelling.ascii_digits(names)
    if names.str.fullmatch(r"[+-]?\d+([.,]\d+)?").all():
        return [_plain_numbers(names, column)]
    reading = _numbered_alike(names, column) or _parts_of_years(names, column) or _school_years(names)
    if reading:
        return [reading]
    return _dates(names, column)


def from_codes(codes: Floats, names: pd.Series, column: str) -> list[Reading]:
    """For rising numbers with labels. Labels that are dates count first, as Stata's `encode` sorts them as text."""
    try:
        labelled = from_names(names, column)
    except Unreadable:
        return [from_numbers(codes, column)]
    dated = labelled[0].unit != NUMBER
    rising = (np.diff(labelled[0].positions) > 0).all()
    if dated or rising:
        return labelled
    return [from_numbers(codes, column)]


def from_numbers(values: Floats, column: str) -> Reading:
    """The numbers themselves, unless they run like 98, 99, 0, 1."""
    distinct = np.unique(values)
    if len(distinct) >= 4 and distinct[0] >= 0 and distinct[-1] < 100:
        gaps = np.diff(distinct)
        across_2000 = distinct[0] + 100 - distinct[-1]
        if gaps[1:-1].max() > 50 and across_2000 <= gaps.min():
            cause = f"'{column}' could be years on both sides of 2000, which changes their order"
            raise Unreadable(values > 50, cause, "Write years with four digits, or number the periods 1, 2, 3.")
    return Reading(values, NUMBER)


def _plain_numbers(names: pd.Series, column: str) -> Reading:
    values = names.str.replace(",", ".").astype(float).to_numpy()
    repeated = pd.Series(values).duplicated(keep=False).to_numpy()
    alike = repeated & (values % 1 != 0)  # such as 1.1 and 1.10
    if alike.any():
        raise Unreadable(alike, f"two values of '{column}' are the same number", "Number them 1, 2, 3.")
    return from_numbers(values, column)


def _numbered_alike(names: pd.Series, column: str) -> Reading | None:
    """Names that differ only in their last number, as "wave 1" and "Wave 2" do."""
    if not names.str.fullmatch(r"\D*[0-9]+").all():
        return None
    words = names.str.lower().str.replace(r"[\d\s]+", "", regex=True)
    if words.nunique() > 1:
        return None
    numbers = names.str.replace(r"^\D*", "", regex=True).astype(float)
    return from_numbers(numbers.to_numpy(), column)


def _parts_of_years(names: pd.Series, column: str) -> Reading | None:
    """Names such as 2025m6, 2025-Q2, Q2 2025, 2025w3 and 2025h1."""
    found = names.str.extract(_YEAR_THEN_PART).fillna(names.str.extract(_PART_THEN_YEAR))
    if found["letter"].isna().all():
        return None
    letters = found["letter"].str.lower()
    letter = letters.mode()[0]
    unit, most = _PARTS[letter]
    if (letters != letter).any():
        raise Unreadable(letters != letter, f"'{column}' mixes {unit}s with other values", _EXAMPLES)
    year = found["year"].astype(int).to_numpy()
    part = found["part"].astype(int).to_numpy()
    impossible = (part < 1) | (part > most)
    if impossible.any():
        raise Unreadable(impossible, f"'{column}' has a {unit} that is not from 1 to {most}", "Correct it.")
    if unit == "week":
        iso = bool((found["letter"] == "W").any())
        return Reading(_weeks(year, part, iso), unit)
    return Reading((year * most + part).astype(float), unit)


def _weeks(year: Ints, week: Ints, iso: bool) -> Floats:
    """Stata's years have 52 weeks. A year has 53 if the file has that week, or if ISO weeks say so."""
    long_years = set(year[week == 53].tolist())
    if iso:
        spanned = range(max(year.min(), 1), year.max())
        long_years |= {each for each in spanned if date(each, 12, 28).isocalendar().week == 53}
    extra_weeks = np.searchsorted(sorted(long_years), year)
    return np.asarray(year * 52 + extra_weeks + week, float)


def _school_years(names: pd.Series) -> Reading | None:
    """Names such as 2019-20 and 2019/2020."""
    found = names.str.extract(_TWO_YEARS).astype(float)
    first, second = found[0], found[1]
    if ((first + 1) % 100 == second).all():
        return Reading(first.to_numpy(), "year")
    return None


def _dates(names: pd.Series, column: str) -> list[Reading]:
    first_days = names.str.replace(_DATE_RANGE, r"\1", regex=True)  # as pandas writes weeks
    readings = spelling.moments(_with_centuries(first_days, column))
    unknown = np.isnan(readings[0])
    if unknown.any():
        cause = f"the order of '{column}' is unknown, as {_why_no_date(names[unknown])}"
        raise Unreadable(unknown, cause, _EXAMPLES)
    return [Reading(seconds, SECOND) for seconds in readings]


def _why_no_date(names: pd.Series) -> str:
    if names.str.fullmatch(r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}").all():
        return "a date does not exist, or has its day and month in another order than the rest"
    if names.str.fullmatch(r"\d+([.,]\d+)?").all():
        return "it mixes numbers with other values"
    return "a value is neither a number nor a date with its year in full"


def _with_centuries(names: pd.Series, column: str) -> pd.Series:
    """Dates such as 6/30/93 get the centuries that bring the column's years closest together."""
    short = names.str.extract(_SHORT_YEAR)[1].astype(float)
    if short.isna().all():
        return names
    full = names[short.isna()].str.extract(r"(\d{4})")[0].astype(float).dropna()
    years = np.unique(np.concatenate([short.dropna(), full % 100]))
    gap_before = np.diff(years, prepend=years[-1] - 100)
    *others, widest = np.sort(gap_before)
    if others and widest < 2 * others[-1]:
        cause = f"the two-digit years in '{column}' could belong to either century"
        raise Unreadable(short.notna(), cause, "Write years with four digits.")
    earliest = int(years[gap_before.argmax()])
    if len(full):
        first_year = int(full.min() - (full.min() - earliest) % 100)
    else:
        first_year = earliest + (1900 if earliest >= 50 else 2000)

    def in_full(match: re.Match[str]) -> str:
        year = first_year + (int(match[2]) - first_year) % 100
        return f"{match[1]}{year}"

    return names.str.replace(_SHORT_YEAR, in_full, regex=True)
