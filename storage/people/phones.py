"""Phone numbers: where they stand in text, and when two spellings are one number.

A number is compared by its key, the national digits without leading zeros, and by its country's code where both
spellings have one. Digits without a plus may or may not start with such a code, so they are read both ways.

Ledgers hold tags made from keys and from `international`. If either gave another result for some input, a study that
has begun would no longer recognise a person who was contacted, opted out or was erased.
"""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.people import emails
from fieldwave.storage.people.typed_text import pieces, plainly_typed

FEWEST_DIGITS = 7
MOST_DIGITS = 15
UNKNOWN_COUNTRY = 0
_MOST_GROUPS = 30

DATE_OR_TIME = r"\b\d{4}[-/.][01]\d[-/.][0-3]\d(T|\b)|\b[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d\b|\d\d?:\d\d(:[\d.]+)?"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
DATE = rf"{DATE_OR_TIME}|(?i:\b\d\d?(st|nd|rd|th|\.)? {MONTH}( 20\d\d)?|\b{MONTH} (\d\d?,? )?20\d\d)"
ROUNDED = r"'?\+?\d([.,]\d+)?[eE]\+?\d\d"  # as a spreadsheet shows a long number
_BARE = rf"\+?\d{{{FEWEST_DIGITS},{MOST_DIGITS}}}"
_GROUPED = rf"\+?\(?(\d[ ()-]{{0,2}}){{{FEWEST_DIGITS},{2 * FEWEST_DIGITS - 1}}}"  # too few digits for two numbers
_ENOUGH_DIGITS = rf"\b(?:\d\W{{0,3}}){{{FEWEST_DIGITS}}}"
_ISO_DATE = r"(19|20)\d\d-[01]\d-[0-3]\d([ T]\d\d:.*)?"
_NO_NUMBER = "|".join(
    [
        r"[^\s,;]*@[^\s,;]*",
        DATE,
        ROUNDED,
        r"^-?(0|[1-9]\d*)\.\d+$",
        r"(?i:(x|ext\.?) ?\d{1,5}\b)",
        r"\w*([A-Za-z]\d|\d[A-Za-z])\w*",
        r"[^\d\s().+/-]",
    ]
)
_WHOLE_NUMBER = rf"(?:\d[ ().-]*){{{FEWEST_DIGITS - 1}}}\d"
_BETWEEN_NUMBERS = [
    (rf"({_WHOLE_NUMBER})\s*[/\n]\s*([(+]*{_WHOLE_NUMBER})", r"\1;\2"),
    (rf"(\d{{{FEWEST_DIGITS}}})\s+(\d{{{FEWEST_DIGITS}}})", r"\1;\2"),
    (r"(\d)[\s(]*\+", r"\1;+"),
]


class _Plan(NamedTuple):
    """A country's numbering plan."""

    lengths: list[int]  # of its mobile and fixed numbers
    regular: bool  # whether a number is dialled at home by its key, perhaps after a 0 or the country's own code


def written(cells: pd.Series) -> pd.Series:
    """Each number in the cells as bare digits, by row, after a plus if it is written as an international one."""
    cells = plainly_typed(cells[cells.str.len() >= FEWEST_DIGITS])
    cells = cells[cells.str.contains(_ENOUGH_DIGITS)]
    if cells.empty:
        return cells
    is_bare = cells.str.fullmatch(_BARE)
    numbers = cells if is_bare.all() else pd.concat([cells[is_bare], _unmarked(cells[~is_bare])])
    numbers = numbers.str.replace(r"^\+?00", "+", regex=True)
    fillers = "|".join(f"{digit}+" for digit in range(10))  # typed where a form demanded a number
    return numbers[numbers.str.fullmatch(_BARE) & ~numbers.str.fullmatch(rf"\+?({fillers})")]


def _unmarked(cells: pd.Series) -> pd.Series:
    """What may be numbers in cells that have more than bare digits, without the marks between their groups."""
    cells = cells[~cells.str.fullmatch(f"{_ISO_DATE}|{emails.PLAIN}")]
    is_grouped = cells.str.fullmatch(_GROUPED) & ~cells.str.fullmatch(r"\d\d?-\d\d?-\d{4}")
    marked = cells if is_grouped.all() else pd.concat([cells[is_grouped], _in_text(cells[~is_grouped])])
    for mark in " -()./\t\r\n":
        marked = marked.str.replace(mark, "", regex=False)
    return marked


def _in_text(cells: pd.Series) -> pd.Series:
    """The stretches of digits and marks that are not part of a date, an amount, an address or a word."""
    cells = cells.str.replace(r"^(\d+)\.0+$", r"\1", regex=True).str.replace(_NO_NUMBER, ";", regex=True)
    for gap, parted in _BETWEEN_NUMBERS * 2:  # twice, since one number may have a neighbour on each side
        cells = cells.str.replace(gap, parted, regex=True)
    return pieces(cells, ";")


def runs(cells: pd.Series) -> pd.Series:
    """Like `written`, for each stretch of a cell's groups of digits. One after a country's code is not taken alone."""
    index: list[int] = []
    stretches = []
    for row, cell in plainly_typed(cells).str.replace(DATE, ";", regex=True).items():
        for stretch in re.findall(r"[+(]*\d[\d\s().:+-]*", cell):
            groups = stretch.split()[:_MOST_GROUPS]
            for start in range(len(groups)):
                if not (start and re.fullmatch(r"\(?(\+|00)\d{1,3}\)?", groups[start - 1])):
                    ends = [end for end in range(start + 1, len(groups) + 1) if re.search(r"\d", groups[end - 1])]
                    stretches += [" ".join(groups[start:end]) for end in ends if re.search(r"\d", groups[start])]
                    index += [row] * (len(stretches) - len(index))
    return written(pd.Series(stretches, dtype="str")).rename(index.__getitem__)


def readings(numbers: pd.Series) -> pd.DataFrame:
    """The `key` and `country` of each way to read these `written` numbers, under their own index."""
    if numbers.empty:
        return pd.DataFrame({"key": numbers, "country": UNKNOWN_COUNTRY})
    has_plus = numbers.str.startswith("+").to_numpy()
    digits = numbers.str.lstrip("+0")
    country = _countries(digits)
    national = digits.copy()
    for width in (1, 2, 3):
        rows = (country >= 10 ** (width - 1)) & (country < 10**width)
        national[rows] = digits[rows].str[width:]

    as_international = has_plus & (country > 0)
    as_national = ~as_international
    length = national.str.len().to_numpy()  # with any leading zero, which in Italy is part of the number
    national = national.str.lstrip("0")
    bare_length = national.str.len().to_numpy()
    could_lack_plus = ~has_plus & ~numbers.str.startswith("0").to_numpy()
    irregular = np.zeros(len(numbers), bool)
    for code in np.unique(country[country > 0]):
        plan = _plan(int(code))
        rows = country == code
        fits = np.isin(length, plan.lengths) | np.isin(bare_length, plan.lengths)
        as_international |= rows & could_lack_plus & fits
        irregular |= rows & has_plus & (not plan.regular)
    found = [
        pd.DataFrame({"key": digits[as_national], "country": UNKNOWN_COUNTRY}),
        pd.DataFrame({"key": national[as_international], "country": country[as_international]}),
        pd.DataFrame({"key": numbers[irregular].map(_dialled_at_home).astype("str"), "country": country[irregular]}),
    ]
    both = pd.concat(found)
    return both[both["key"].str.len() >= FEWEST_DIGITS - 1]


def _countries(digits: pd.Series) -> Ints:
    """The country's code that each number would start with, or 0. No code is the start of another."""
    from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

    by_first_three = np.zeros(1000, np.int64)
    for code in COUNTRY_CODE_TO_REGION_CODE:
        span = 10 ** (3 - len(str(code)))
        by_first_three[code * span : (code + 1) * span] = code
    first_three = ("0" + digits.str[:3]).astype("int64[pyarrow]").to_numpy(np.int64)
    return np.asarray(by_first_three[first_three])


@cache
def _plan(country: int) -> _Plan:
    import phonenumbers

    region = phonenumbers.region_code_for_country_code(country)
    known = phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(country, region)
    if known is None:
        return _Plan([], regular=True)
    kinds = [kind for kind in (known.mobile, known.fixed_line) if kind]
    lengths = [length for kind in kinds for length in kind.possible_length if length >= FEWEST_DIGITS]
    inserts_digits = any(" 15" in (form.format or "") for form in known.number_format)  # Argentina's mobiles
    return _Plan(lengths, regular=known.national_prefix in (None, "0", str(country)) and not inserts_digits)


def _dialled_at_home(number: str) -> str:
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number)
    except phonenumbers.NumberParseException:
        return ""
    at_home = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
    return re.sub(r"\D", "", at_home).lstrip("0")


def are_real(numbers: pd.Series) -> Bools:
    """Whether each `written` number, read as an international one, could be in use."""
    return np.array([bool(_dialled(number, None)) for number in numbers], bool)


def international(cells: pd.Series, region: str | None, *, doubtful: bool = False) -> pd.Series:
    """Each cell's first number that could be in use, as in +4915112345678, or else "". It takes 50 µs a number.

    `region` is the country, such as "DE", of numbers that are written without a country's code. With `doubtful`, a cell
    without one gives a number of any length that its country has: it is not dialled, but may be in a log.
    """
    short = plainly_typed(cells[cells.str.fullmatch(r"[\d ()-]{4,8}")])  # as in the smallest countries
    numbers = pd.concat([written(cells), short])
    spelt = numbers.map(lambda number: _dialled(number, region)).astype("str")
    if doubtful:
        spelt = pd.concat([spelt, numbers[spelt == ""].map(lambda number: _possible(number, region)).astype("str")])
    spelt = spelt[spelt != ""]
    return spelt[~spelt.index.duplicated()].reindex(cells.index, fill_value="")


def _possible(number: str, region: str | None) -> str:
    import phonenumbers

    for spelling in (number, f"+{number.lstrip('0')}"):
        with suppress(phonenumbers.NumberParseException):
            parsed = phonenumbers.parse(spelling, region)
            if phonenumbers.is_possible_number_with_reason(parsed) == phonenumbers.ValidationResult.IS_POSSIBLE:
                return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
    return ""


def _dialled(number: str, region: str | None) -> str:
    """A number that is as long as its country's mobile ones counts too, as its range may be newer than the library."""
    import phonenumbers

    mobile = phonenumbers.PhoneNumberType.MOBILE
    spellings = [number] if number.startswith(("+", "0")) else [number, f"+{number}"]  # a spreadsheet drops the plus
    for spelling in spellings:
        try:
            parsed = phonenumbers.parse(spelling, region)
        except phonenumbers.NumberParseException:
            continue
        length = phonenumbers.is_possible_number_for_type_with_reason(parsed, mobile)
        at_home = region is None or parsed.country_code == phonenumbers.country_code_for_region(region)
        fits = length == phonenumbers.ValidationResult.IS_POSSIBLE and not parsed.italian_leading_zero
        by_length = fits and (spelling == number or at_home)
        if by_length or phonenumbers.is_valid_number(parsed):
            return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
    return ""
