"""The order of periods, and their places on the calendar."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.tables.readers import open_table
from fieldwave.storage.tables.spacing import spacing
from fieldwave.storage.tables.table import Table


def column(cells):
    return Table.from_frame("data", pd.DataFrame({"x": cells}))


def calendar(table):
    found = spacing(table.timeline("x")[2])
    return found.places.tolist(), found.length, found.doubt


@pytest.mark.parametrize(
    ("cells", "places", "length"),
    [
        ([2018, 2019, 2021], [0, 1, 3], "1"),
        (["1990", "2000", "2005"], [0, 2, 3], "5"),
        ([-2, -1, 1], [0, 1, 3], "1"),
        ([0, 1, 2, 99], [0, 1, 2, 99], "1"),
        ([2019.5, 2019.75, 2020.25], [0, 1, 3], "0.25"),
        ([2019.833, 2019.917, 2020.0, 2020.167], [0, 1, 2, 4], "0.083"),
        (["wave 9", "Wave 10", "wave 12"], [0, 1, 3], "1"),
        ([201911, 201912, 202001, 202003], [0, 1, 2, 4], "1 month"),
        ([20191130, 20191231, 20200229], [0, 1, 3], "1 month"),
        (["2025m6", "2025m10", "2025M11", "2026m1"], [0, 4, 5, 7], "1 month"),
        (["2025q2", "2025q4", "2026q1"], [0, 2, 3], "1 quarter"),
        (["2025-Q2", "2025 Q4", "Q1 2026"], [0, 2, 3], "1 quarter"),
        (["2025h2", "2026h1", "2027h1"], [0, 1, 3], "1 half-year"),
        (["2025w3", "2025w10", "2025w11"], [0, 7, 8], "1 week"),
        (["2020w51", "2020w52", "2021w1"], [0, 1, 2], "1 week"),
        (["2020-W51", "2020-W52", "2021-W01"], [0, 1, 3], "1 week"),
        (["2025w52", "2025w53", "2026w1"], [0, 1, 2], "1 week"),
        (["1998-99", "1999-00", "2001/2002"], [0, 1, 3], "1 year"),
        (["6/30/93", "6/30/99", "6/30/00", "6/30/02"], [0, 6, 7, 9], "1 year"),
        (["6/30/1999", "6/30/00", "6/30/2002"], [0, 1, 3], "1 year"),
        (["30-Jun-65", "30-Jun-75", "30-Jun-85", "30-Jun-05"], [0, 1, 2, 4], "10 years"),
        (["31dec99", "31jan00", "31mar00"], [0, 1, 3], "1 month"),
        (["2023-12-31", "2024-01-31", "2024-02-29", "2024-04-30"], [0, 1, 2, 4], "1 month"),
        (["2024-03-31", "2024-06-30", "2024-12-31"], [0, 1, 3], "1 quarter"),
        (["2024-01-01", "2024-02-05", "2024-04-01"], [0, 1, 3], "1 month"),  # first Mondays
        (["2024-11", "2024-12", "2025-02"], [0, 1, 3], "1 month"),
        (["Nov 2024", "Dec 2024", "Feb 2025"], [0, 1, 3], "1 month"),
        (["2024-12-23", "2024-12-30", "2025-01-13"], [0, 1, 3], "1 week"),
        (["2024-02-28", "2024-03-01", "2024-03-02"], [0, 2, 3], "1 day"),
        (["2024-03-01 00:00+00:00", "2024-04-01 00:00+01:00", "2024-06-01 00:00+01:00"], [0, 1, 3], "1 month"),
        (["2024-03-01 09:00", "2024-03-01 10:00", "2024-03-01 12:00"], [0, 1, 3], "1 hour"),
        (["1/11/2024", "1/12/2024", "1/1/2025"], [0, 1, 2], "1 month"),  # only day first are they evenly spaced
        (["1/2/2024", "1/3/2024", "1/5/2024"], [0, 1, 3], ""),  # either reading has these places
    ],
)
def test_periods_are_put_in_order_and_on_the_calendar(cells, places, length):
    table = column(cells[::-1])
    assert table.ordered("x")[0].tolist() == list(range(len(cells)))[::-1]
    assert calendar(table) == (places, length, "")


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D"])
def test_the_periods_and_dates_of_pandas(frequency):
    periods = pd.period_range("1999-12-20", periods=6, freq=frequency).delete(3)
    for cells in (periods, periods.start_time, periods.end_time):
        assert calendar(column(cells))[0] == [0, 1, 2, 4, 5]


@pytest.mark.parametrize(("kind", "frequency"), [("tw", "7D"), ("tm", "MS"), ("tq", "QS"), ("ty", "YS")])
def test_the_dates_of_stata(tmp_path, kind, frequency):
    dates = pd.date_range("2019-12-10", periods=8, freq=frequency)
    pd.DataFrame({"x": dates.delete(6)}).to_stata(tmp_path / "x.dta", convert_dates={"x": kind})
    weeks = [0, 1, 2, 3, 4, 6]  # 24 and 31 December are both in Stata's week 52
    assert calendar(open_table(tmp_path / "x.dta", ["x"]))[0] == (weeks if kind == "tw" else [0, 1, 2, 3, 4, 5, 7])


@pytest.mark.parametrize(
    ("labels", "order", "places"),
    [
        (["2025m10", "2025m12", "2025m9"], ["2025m9", "2025m10", "2025m12"], [0, 1, 3]),
        (["2018", "2019", "2021"], ["2018", "2019", "2021"], [0, 1, 3]),
        (["baseline", "midline", "endline"], ["baseline", "midline", "endline"], [0, 1, 2]),
        (["before 3", "before 2", "before 1"], ["before 3", "before 2", "before 1"], [0, 1, 2]),
    ],
)
def test_labels_that_are_dates_count_before_their_codes(labels, order, places):
    coded = Table.from_frame("data", pd.DataFrame({"x": [0, 1, 2]}), {0: dict(enumerate(labels))})
    for table in (coded, column(pd.Categorical(labels, labels, ordered=True))):
        assert table.ordered("x")[1] == order
        assert calendar(table)[0] == places


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        ([2000, 2002, 2005], "unevenly spaced"),
        ([1, 2, np.inf], "unevenly spaced"),
        (["2024-01-10", "2024-02-25", "2024-06-03"], "unevenly spaced"),
        ([20193, 20194, 20201], "a year and a part"),
        ([201903, 201904, 202001], "a year and a part"),
        ([201951, 201952, 202001], "a year and a part"),
        ([2019.3, 2019.4, 2020.1], "a year and a part"),
        (["1/11/2024", "1/12/2024", "1/2/2025"], "day first or month first"),
    ],
)
def test_a_calendar_in_doubt_is_not_guessed(cells, doubt):
    assert doubt in calendar(column(cells))[2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2025m12", "2025m13"], "row 2: 'x' has a month that is not from 1 to 12"),
        (["2025q1", "2025q2", "2025m7"], "row 3: 'x' mixes quarters with other values"),
        (["2025-01-31", "2025-02-30"], "row 2: .* a date does not exist"),
        (["FY98", "FY99", "FY00", "FY01"], "both sides of 2000"),
        ([98, 99, 0, 1], "both sides of 2000"),
        (["6/30/10", "6/30/55"], "either century"),
    ],
)
def test_periods_that_cannot_be_ordered_are_refused_with_the_cause(cells, message):
    with pytest.raises(fieldwave.InputError, match=message):
        column(cells).ordered("x")


def test_two_spellings_of_a_period_are_one_period():
    assert column(["2025m6", "2025M06", "2025m7"]).ordered("x")[0].tolist() == [0, 0, 1]
