"""Where a file's periods lie on the calendar, so that one which the file lacks still counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Floats, Ints
from fieldwave.storage.tables.periods import NUMBER, SECOND, Reading

HOUR = 3600
DAY = 24 * HOUR
_ROUNDING = 0.02  # of a period, as in 2019.083 for February
_LARGER_UNITS = {
    "month": [("year", 12), ("quarter", 3)],
    "day": [("week", 7)],
    SECOND: [("hour", HOUR), ("minute", 60)],
}


class Spacing(NamedTuple):
    places: Ints  # how many periods of the calendar each of the file's lies after the first
    length: str  # of a period, such as "1 quarter", or "5" for plain numbers; empty if it has no name
    doubt: str = ""  # why the calendar is unknown, as a clause. The places then only give the order


def spacing(readings: list[Reading]) -> Spacing:
    """A period is the smallest gap between the rising positions. Every other gap must be a whole number of them."""
    count = len(readings[0].positions)
    if count < 2:
        return Spacing(np.arange(count), "")
    if len(readings) == 1:
        return _spaced(readings[0])
    day_first, month_first = map(_spaced, readings)
    if day_first.doubt == month_first.doubt and np.array_equal(day_first.places, month_first.places):
        return day_first._replace(length="")
    for each in (day_first, month_first):
        if not each.doubt and each.places[-1] == count - 1:
            return each
    return _unknown(count, "could be day first or month first, which changes their spacing")


def _spaced(reading: Reading) -> Spacing:
    if reading.unit == NUMBER:
        return _numbers(reading.positions)
    if reading.unit == SECOND:
        return _moments(reading.positions)
    return _grid(reading.positions, reading.unit)


def _unknown(count: int, doubt: str) -> Spacing:
    return Spacing(np.arange(count), "", doubt)


def _grid(positions: Floats, unit: str) -> Spacing:
    gaps = np.diff(positions)
    step = gaps.min()
    steps = np.round(gaps / step)
    uneven = np.abs(gaps / step - steps).max() > _ROUNDING
    if uneven or not steps.sum() < 2**53:
        return _unknown(len(positions), "are unevenly spaced")
    places = np.append(0, np.cumsum(steps)).astype(np.int64)
    return Spacing(places, _length(step, unit))


def _length(step: float, unit: str) -> str:
    if unit == NUMBER:
        return f"{step:g}"
    for larger, size in _LARGER_UNITS.get(unit, []):
        if step % size == 0:
            return _length(step / size, larger)
    return f"1 {unit}" if step == 1 else f"{step:g} {unit}s"


def _numbers(values: Floats) -> Spacing:
    """Plain numbers, unless they are dates such as 20190131 and 201901, or jump at each new year as 2019.4 does."""
    if not np.isfinite(values).all():
        return _unknown(len(values), "are unevenly spaced")
    digits = pd.Series([f"{value:.10g}" for value in values], dtype="str")
    if digits.str.fullmatch(r"(19|20)\d{6}").all():
        dates = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
        if dates.notna().all():
            return _moments(dates.to_numpy("datetime64[s]").astype(float))
    if digits.str.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])").all():
        year, month = np.divmod(values, 100)
        one_month = np.ptp(month) == 0
        if month.max() > 4 or one_month:  # otherwise they may be quarters or terms
            return _grid(12 * year + month, "month")
    plain = _grid(values, NUMBER)
    has_holes = plain.places[-1] >= len(values)
    if has_holes and _year_and_part(digits, np.diff(values).min()):
        return _unknown(len(values), "look like a year and a part of it, but do not say which part")
    return plain


def _year_and_part(digits: pd.Series, step: float) -> bool:
    """Whether these are codes such as 20194, 201952 or 2019.4, from several years."""
    joined = digits.str.fullmatch(r"(19|20)\d\d([1-4]|[0-5]\d)").all()
    in_tenths = np.isclose(step, [0.1, 0.01], rtol=_ROUNDING).any()
    pointed = in_tenths and digits.str.fullmatch(r"(19|20)\d\d\.\d+").all()
    return bool((joined or pointed) and digits.str[:4].nunique() > 1)


def _moments(seconds: Floats) -> Spacing:
    """By months if each date is at about the same point of another month, as month ends are. Otherwise by days."""
    days = _days(seconds)
    if (np.diff(days) == 0).any():
        return _grid(seconds, SECOND)
    dates = pd.DatetimeIndex(days.astype(np.int64).astype("datetime64[D]"))
    months = np.asarray(12 * dates.year + dates.month, float)
    if (np.diff(months) > 0).all() and np.ptp(dates.day.to_numpy()) < 7:
        return _grid(months, "month")
    by_days = _grid(days, "day")
    week, days_into_week = np.divmod(dates.day_of_year.to_numpy() - 1, 7)
    stata_weeks = not days_into_week.any() and week.max() < 52  # its last week of a year has eight or nine days
    if by_days.doubt and stata_weeks:
        return _grid(52.0 * dates.year.to_numpy() + week, "week")
    return by_days


def _days(seconds: Floats) -> Floats:
    """Days since 1970. The hour by which summer time moves a local midnight does not change the day."""
    elapsed = seconds - seconds[0]
    whole_days = np.round(elapsed / DAY)
    if np.abs(elapsed - whole_days * DAY).max() <= HOUR:
        return np.asarray(seconds[0] // DAY + whole_days)
    return np.asarray(seconds // DAY)
