"""What a phone number looks like: 9 to 15 digits, perhaps with marks between them.

The less sure it is that some text is a phone number, the fewer marks it may have. A cell with nothing else in it may
have any. A known number in running text may have punctuation. An unknown one may have the marks that group
digits, or points alone, or slashes alone: a mixture is more likely a span of dates.

Ledgers hold tags made from `keys` and `international`. If either gave another result for some input, a study that has
begun would no longer recognise a person who was erased or contacted.
"""

import re

import pandas as pd

KEY_DIGITS = 9  # a number's key is its last digits, which are the same with or without a country's code
MOST_DIGITS = 15

_GROUPING = " ()-\u00a0\u202f\u2011\u2013"  # with the spaces and dashes that word processors put in
_PUNCTUATION = _GROUPING + "./"
_PREFIXES = "+'"  # a spreadsheet's apostrophe keeps a number as text
_PASTED = "\u200e\u200f\u202a\u202c\u202d"  # marks of direction

_MARK_IN_CELL = rf"\s{re.escape(_PUNCTUATION + _PREFIXES)}{_PASTED}"
_GAP_IN_KNOWN = f"[{re.escape(_PUNCTUATION)}]{{0,2}}"
_GAPS_IN_UNKNOWN = (rf"[{re.escape(_GROUPING)}]|\) | \(", r"\.", "/")
_UNKNOWN = re.compile("|".join(rf"(\d({gap})?){{{KEY_DIGITS}}}" for gap in _GAPS_IN_UNKNOWN))


def keys(cells: pd.Series) -> pd.Series:
    """The key of each cell that is a phone number, by row. Other cells are left out."""
    long_enough = cells[cells.str.len() >= KEY_DIGITS]
    numbers = long_enough[long_enough.str.contains(rf"^[\d{_MARK_IN_CELL}]+$")]
    digits = numbers.str.lstrip("+")
    if not digits.str.isdecimal().all():  # most columns can be spared the slower step
        digits = digits.str.replace(f"[{_MARK_IN_CELL}]", "", regex=True)
    possible = digits.str.len().between(KEY_DIGITS, MOST_DIGITS)
    return digits[possible].str[-KEY_DIGITS:]


def any_in(text: str) -> bool:
    """Whether running text holds something like a phone number."""
    return _UNKNOWN.search(text) is not None


def pattern_for(key: str) -> str:
    """A regular expression for the number with this key, however it is punctuated, with or without a country's code."""
    codes = rf"\+?(?:\d{{1,3}}{_GAP_IN_KNOWN}){{0,2}}"
    return codes + _GAP_IN_KNOWN.join(key)


def unpunctuated(text: str) -> str:
    """The text without punctuation. Wherever `pattern_for(key)` matches the text, this holds the key itself."""
    for mark in _PUNCTUATION:
        text = text.replace(mark, "")
    return text


def international(raw: str, region: str | None) -> str:
    """The whole number as in +4915112345678, or "" if its country has no number of that length.

    `region` is the country, such as "DE", of numbers that are written without a country's code.
    """
    import phonenumbers

    with_plus = "+" + raw.lstrip("0")  # a spreadsheet drops the plus of an international number
    for spelling in (raw, with_plus):
        try:
            number = phonenumbers.parse(spelling, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return ""
