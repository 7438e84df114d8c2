"""Numbers and dates as people write them. What can be read two ways is refused, never guessed."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldwave.methods.arrays import Bools, Floats

BLANK = ["", ".", "na", "n/a", "#n/a", "nan", "null", "<na>"]
_WORDS = dict.fromkeys(["true", "yes", "y", "t", "wahr", "vrai", "verdadero"], "1")
_WORDS |= dict.fromkeys(["false", "no", "n", "f", "falsch", "faux", "falso"], "0")
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
_SLASHED = r"^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d\d)\b"


class Ambiguous(Exception):
    """The value at `position` can be read two ways."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def numbers(text: pd.Series, *, european: bool) -> tuple[Floats, Bools]:
    """Values (NaN where blank or unreadable) and which are unreadable. `european` files may group digits by points."""
    if not european:
        try:
            values = pa.array(text.mask(text == "")).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return np.where(np.isinf(values), np.nan, values), np.isinf(values)
        except pa.ArrowInvalid:
            pass
    text = text.str.lower().str.replace("−", "-").replace(_WORDS)
    text = text.str.replace("(\\d)[ '’\u00a0\u202f](\\d{3})", r"\1\2", regex=True)
    percent = text.str.endswith("%").to_numpy()
    blank = text.isin(BLANK).to_numpy()
    text = text.str.rstrip("% \u00a0").mask(blank, "")
    if _decimal_comma(text, european):
        grouped = text.str.fullmatch(_grouped(".") + r"(,\d*)?")
        text = text.mask(grouped, text.str.replace(".", "")).str.replace(",", ".")
    else:
        text = text.mask(text.str.fullmatch(_grouped(",") + r"(\.\d*)?"), text.str.replace(",", ""))
    values = pa.array(text.where(text.str.fullmatch(_NUMBER))).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where(np.isinf(values), np.nan, values) / np.where(percent, 100, 1)
    return values, np.isnan(values) & ~blank


def _decimal_comma(text: pd.Series, european: bool) -> bool:
    """Values that can be read only one way settle it for their column."""
    either = text.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    comma = ~either & text.str.fullmatch(rf"[+-]?[\d.]*,\d+(e[+-]?\d+)?|{_grouped('.')}")
    point = ~either & text.str.fullmatch(rf"[+-]?[\d,]*\.\d+(e[+-]?\d+)?|{_grouped(',')}")
    if comma.any() and point.any():
        rarer = comma if comma.sum() < point.sum() else point
        raise Ambiguous(int(rarer.argmax()), "the column mixes decimal points and decimal commas. Use one of them")
    doubtful = either & (european | text.str.contains(","))
    if doubtful.any() and not comma.any() and not point.any():
        raise Ambiguous(
            int(doubtful.argmax()),
            "the separator could mark thousands or decimals. Save the file with commas between columns, "
            "decimal points and no thousands separators",
        )
    return bool(comma.any())


def moments(text: pd.Series, day_first: bool | None = None) -> list[Floats]:
    """Each way to read the column as dates, in seconds since 1970 (UTC unless stated); NaN where it is no date."""
    parts = text.str.extract(_SLASHED)
    first, second = (pd.to_numeric(parts[index]) for index in (0, 1))
    if day_first is None and ((first > 12).any() or text.str.match(r"\d{1,2}\.\d{1,2}\.\d").any()):
        day_first = True
    elif day_first is None and ((second > 12).any() or not (first - second).fillna(0).any()):
        day_first = False
    year = parts[2].mask(parts[2].str.len() == 2, "20" + parts[2])
    rest = text.str.replace(_SLASHED, "", regex=True)
    readings = []
    for order in [True, False] if day_first is None else [day_first]:
        day, month = (parts[0], parts[1]) if order else (parts[1], parts[0])
        valid = pd.to_numeric(month).fillna(1) <= 12
        iso = (year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + rest).fillna(text).where(valid)
        has_year = iso.str.contains(r"\d{4}|\d\W+[^\W\d]+\W+\d\d", na=False)
        iso = iso.where(has_year)  # without one, January would come first
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about time zone abbreviations, which then count as no date
            parsed = pd.to_datetime(iso, format="mixed", utc=True, errors="coerce")
        readings.append((parsed.dt.as_unit("s") - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy())
    return readings


def natural(label: str) -> list[tuple[int, float, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.findall(r"[0-9]+(?:\.[0-9]+)?|[^0-9]+", label.casefold())
    return [(0, float(part), "") if part[0] in "0123456789" else (1, 0, part) for part in parts]


def comparable(text: pd.Series) -> pd.Series:
    """A form in which `Yes`, `TRUE`, `1` and `1.0` are equal, as are words in any case."""
    return text.str.strip().str.lower().replace(_WORDS).str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
