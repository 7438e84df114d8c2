"""Files as people save them give the clean file's result: as a log, as a roster and as outcomes."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import read_table
from fieldwave.storage.tables.writers import to_csv
from fieldwave.study.session import Session
from fieldwave.tasks.roster.update import update_roster
from tests.support.field import Field, people
from tests.support.forms import FORMS
from tests.support.logs import analyze, log

LOG = log(size=40, sd=3, arms=["None", "Größe", "010"])[["wave", "arm", "y", "p"]].round(6)
ROSTER = people(30).assign(id=["NA", "007", "+4915112345678", "Müller", *(f"u{n}" for n in range(26))])


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    study = Field(
        tmp_path_factory.mktemp("files"), ROSTER, waves={"count": 1, "size": 30}, outcome={"type": "continuous"}
    )
    study.run()
    return study


@pytest.mark.parametrize("name", FORMS)
def test_a_log_in_any_form(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name](LOG))
    pd.testing.assert_frame_equal(
        analyze(tmp_path / name, propensity="p").contrasts, analyze(LOG, propensity="p").contrasts
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_a_roster_in_any_form(field, issued, name):
    study = field(roster={"file": name}, waves={"count": 1, "size": 30})
    (study.root / name).write_bytes(FORMS[name](ROSTER))
    with Session.for_writing(study.root) as session:
        update_roster(session)
    assert np.array_equal(session.study.units["tag"], issued.study.units["tag"])


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_outcomes_in_any_form(tmp_path, issued, name):
    (tmp_path / name).write_bytes(FORMS[name](ROSTER[["id", "name"]].assign(outcome=np.arange(30) / 4)))
    found = fieldwave.check(issued.root, tmp_path / name)
    assert (found["observed"], found["mean"], found["still_pending"]) == (30, 14.5 / 4, 0)


def test_ids_that_a_spreadsheet_made_numbers_still_match(tmp_path, issued):
    pd.DataFrame({"id": [7, 4915112345678, "U3"], "outcome": [True, "yes", 1.0]}).to_excel(
        tmp_path / "x.xlsx", index=False
    )
    found = fieldwave.check(issued.root, tmp_path / "x.xlsx")
    assert (found["observed"], found["mean"]) == (3, 1)


def test_ids_keep_their_spelling_in_the_list(issued):
    assert set(issued.listed(1)["id"]) == set(ROSTER["id"])


def column(cells, delimiter="\t"):
    return read_table("\n".join(f"{cell}{delimiter}1" for cell in ["x", *cells]).encode(), "f.csv", ["x"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["TRUE", "yes", "Y", "1.0", "no", " 0 "], [1, 1, 1, 1, 0, 0]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "2,5", "1.000"], [1234.5, 2.5, 1000]),
        (["0,167", "1,250"], [0.167, 1.25]),
        (["１６", "١٦", "۱۶", "१६", "－１．５", "٢٫٥", "５０％"], [16, 16, 16, 16, -1.5, 2.5, 0.5]),
        (["12.5%", "−3", "1 200", "1e-3", "NA", "."], [0.125, -3, 1200, 0.001, np.nan, np.nan]),
    ],
)
def test_numbers_as_typed(cells, values):
    assert list(column(cells).numbers("x")) == pytest.approx(values, nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "7"], "line 2.*thousands or decimals"),
        (["1,5", "2.5", "3.5"], "line 2.*mixes"),
        (["1", "inf"], "line 3.*not a number"),
    ],
)
def test_doubtful_numbers_are_refused(cells, message):
    with pytest.raises(fieldwave.InputError, match=message):
        column(cells).numbers("x")


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "10"],
        ["１", "٢", "१०"],
        ["٢٠٢٦-٠٢-٢٨", "२०२६-१०-०१"],
        ["wave 1", "Wave 2", "wave 10"],
        ["6/3/2019", "6/11/2019", "07/06/2019", "7/13/2019"],
        ["28/02/2026", "01/03/2026", "1/1/2027"],
        ["2.3.26", "1.4.26"],
        ["28-Nov-26", "05-Jan-27"],
        ["2026-02-28", "2026-10-01 09:00"],
        ["Dec 30, 2025", "2 Feb 2026"],
        ["1/2/2026", "1/3/2026"],  # either reading has this order
    ],
)
def test_waves_are_ordered_by_number_or_time(cells):
    assert column(cells[::-1]).ordered("x")[1] == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1/2/2026", "2/1/2026"], "day first or month first"),
        (["pilot", "main"], "order of 'x' is unknown"),
        (["Dec-26", "Jan-27"], "order of 'x' is unknown"),
        (["1.1", "1.10"], "same number"),
    ],
)
def test_waves_whose_order_is_in_doubt_are_refused(cells, message):
    with pytest.raises(fieldwave.InputError, match=message):
        column(cells).ordered("x")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f.csv", b"id,y\n1,0\n2,0\n3,1\n4,1,9\n", "line 5: 3 cells where the header has 2"),
        ("f.csv", b'id,y\n1,"a\nb"\n2\n', "line 4: 1 cells"),
        ("f.csv", b'id,y\n1,"0\n2,0\n3,1\n', "line 2: a quotation mark"),
        ("f.csv", b'id,y\n1,"0\n2,0\n3,"1\n4,0\n', "line 2: a quotation mark"),
        ("f.csv", b"id,y,y\n1,0,1\n", "2 different columns called 'y'"),
        ("f.csv", b"", "is empty"),
        ("f.xlsx", FORMS["sheet.xlsx"](LOG)[:2000], "still being copied"),
        ("f.jsonl", b'{"id": 1, "y": 0}\n{"id": 2', "line 2: not valid JSON"),
        ("f.json", b"[" * 100_000, "not a readable"),
    ],
    ids=range(9),
)
def test_no_row_is_dropped_silently(name, data, message):
    with pytest.raises(fieldwave.InputError, match=message):
        read_table(data, name, ["id", "y"])


def test_rows_keep_their_line_numbers_after_a_cell_of_several_lines():
    data = b'Title\nid;note\n1;"two\nlines"\n\n2;x\n'
    assert list(read_table(data, "f.csv", ["id"]).lines) == [3, 6]
    (grid,) = read_grids(data, "f.csv")
    assert list(grid.lines) == [1, 2, 4, 5, 6]
    assert list(grid.text_at(1)) == ["", "note", "two\nlines", "", "x"]


@pytest.mark.parametrize(
    "data",
    [
        b'1\n"2\n3\n4\n',
        b'1\n"2\n3\n"4\n5\n',
        b'1\n"2\n3\n4"\n5\n',
        b'id,why\nu1,"said stop\nu2,moved\nu3,is 6 ft 2"\n',
        b'id,why\nu1,"said stop\nu2\nu3"\nu4\n',
    ],
)
def test_a_stray_quote_swallows_no_rows_of_a_file_without_a_header(data):
    with pytest.raises(fieldwave.InputError, match="line 2: a quotation mark"):
        read_grids(data, "f.csv")


def test_stata_labels_name_arms_and_leave_outcomes_as_numbers(tmp_path):
    frame = log()[["wave", "arm", "y"]]
    labels = {"arm": {0: "a", 1: "b", 2: "c"}, "y": {0: "Silent", 1: "Responded"}}
    frame.assign(arm=frame["arm"].map("abc".index)).to_stata(tmp_path / "f.dta", value_labels=labels, write_index=False)
    pd.testing.assert_frame_equal(
        analyze(tmp_path / "f.dta", reference=1).contrasts, analyze(frame, reference="b").contrasts
    )


def test_formulas_are_defused_and_phone_numbers_are_not():
    cells = ["=1+1", "@SUM(A1)", "-2+3+cmd", "+49 (151) 123-45", "-1.5", "plain"]
    written = to_csv(pd.DataFrame({"=head": cells})).decode().splitlines()
    assert written == ["'=head", "'=1+1", "'@SUM(A1)", "'-2+3+cmd", *cells[3:]]
