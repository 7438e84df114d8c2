"""The code is a value's identity and the label its name, wherever a column is used."""

import struct

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.design.base import Condition
from fieldwave.storage.tables.covariates import encode, fit_codebook, spelt_out
from fieldwave.storage.tables.readers import open_table, read_table
from fieldwave.storage.tables.table import Table
from tests.support.forms import FORMS, spss, stata
from tests.support.logs import analyze, log

STATUS = {1: "Active", 2: "Moved", 3: "Withdrew consent"}
NAN = np.nan


def column(cells, labels=None, dtype=None):
    frame = pd.DataFrame({"x": pd.Series(cells, dtype=dtype), "filler": 1})
    if labels:
        return read_table(stata(frame, x=labels), "f.dta", ["x"])
    return open_table(frame, ["x"])


def met(table, **condition):
    return table.meets("x", Condition(**condition)).astype(int).tolist()


@pytest.mark.parametrize(
    ("labels", "wanted", "rows"),
    [
        (STATUS, "3", [0, 0, 1]),
        (STATUS, "３", [0, 0, 1]),
        (STATUS, "withdrew CONSENT", [0, 0, 1]),
        (STATUS, "yes", [0, 0, 0]),
        ({1: "No", 2: "Yes"}, "yes", [0, 1, 0]),
        ({1: "No", 2: "Yes"}, "1", [1, 0, 0]),
        ({1: "1. Ja", 2: "2. Nein"}, "no", [0, 1, 0]),
        ({0: "Declined", 1: "Agreed"}, "yes", [1, 0, 0]),
        ({1: "Other", 2: "Other"}, "Other", [1, 1, 0]),
        ({1: "Other", 2: "Other"}, "2", [0, 1, 0]),
        ({1: "10", 2: "1"}, "10", [1, 0, 0]),
        ({1: "10", 2: "1"}, "1 (2)", [0, 1, 0]),
    ],
)
def test_a_condition_names_a_code_or_a_label(labels, wanted, rows):
    table = column([1, 2, 3], labels)
    assert met(table, one_of=[wanted]) == rows
    assert met(table, none_of=[wanted]) == [1 - row for row in rows]


def test_a_condition_matches_a_word_however_it_was_typed():
    cells = ["Opted out.", "ｏｐｔｅｄ　ｏｕｔ", "opted \u00a0out", "opted out\0", "opted in"]
    assert met(column(cells), none_of=["opted out"]) == [0, 0, 0, 0, 1]


def test_a_number_that_is_one_values_code_and_anothers_label_is_refused():
    with pytest.raises(fieldwave.InputError, match="1 is one value's code and another value's label"):
        met(column([1, 2], {1: "10", 2: "1"}), one_of=["1"])


def test_bounds_are_on_the_codes_and_no_answer_meets_none():
    assert met(column([1, 2], {1: "Yes", 2: "No"}), max=1) == [1, 0]
    assert met(column([17, 30, 99], {99: "Refused"}), min=18) == [0, 1, 0]
    assert met(column(["１６", "१८"]), min=18) == [0, 1]


def test_statas_lettered_missing_values_are_blank_and_can_be_named():
    dot_w = 2_147_483_644
    data = stata(pd.DataFrame({"x": np.array([1, 77_001, 77_002], np.int32), "y": 1}), x={1: "In", dot_w: "Withdrew"})
    data = data.replace(struct.pack("<i", 77_001), struct.pack("<i", dot_w))
    data = data.replace(struct.pack("<i", 77_002), struct.pack("<i", dot_w - 1))
    table = read_table(data, "f.dta", ["x"])
    assert table.numbers("x") == pytest.approx([1, NAN, NAN], nan_ok=True)
    assert met(table, none_of=["Withdrew"]) == met(table, none_of=[".w"]) == [1, 0, 1]
    assert met(table.keep(np.array([1, 2])), one_of=[".v"]) == [0, 1]


def test_spss_user_missing_values_are_blank_and_can_be_named():
    frame = pd.DataFrame({"x": [1, 5, 41, 2], "day": pd.to_datetime(["2027-03-01"] * 4).date})
    options = {"missing_ranges": {"x": [5, {"lo": 40, "hi": 49}]}, "variable_value_labels": {"x": {5: "Left"}}}
    table = read_table(spss(frame, **options), "f.sav", ["x"])
    assert table.numbers("x") == pytest.approx([1, NAN, NAN, 2], nan_ok=True)
    assert met(table, none_of=["left", "41"]) == [1, 0, 0, 1]
    assert table.text("day")[0] == "2027-03-01"


@pytest.mark.parametrize(
    ("cells", "labels", "wanted", "why"),
    [
        ([1, 2, 3], None, ["2", "withdrawn"], "numbers and no labels"),
        (["1", "2", "NA"], None, ["no"], "numbers and no labels"),
        (["Active", "Withdrew consent"], None, ["3"], "words and no numbers"),
        ([1, 2, 3], STATUS, ["withdrawn"], "none of its labels"),
        ([1, 2], {1: "Declined", 2: "Agreed"}, ["no"], "none of its labels"),
        ([1, 2], STATUS, ["3", "Withdrew consent", "4"], None),
        ([1, 2], None, ["3"], None),
        ([1, 1], None, ["no"], None),
        (["yes", "yes"], None, ["0"], None),
        (["Active", ""], None, ["withdrawn"], None),
        (["", ""], None, ["withdrawn", "3"], None),
    ],
)
def test_a_condition_that_no_row_could_match_is_refused(cells, labels, wanted, why):
    table = column(cells, labels)
    if why is None:
        table.refuse_unmatchable("x", Condition(none_of=wanted))
        assert met(table, none_of=wanted) == [1] * len(cells)
    else:
        with pytest.raises(fieldwave.InputError, match=why):
            table.refuse_unmatchable("x", Condition(none_of=wanted))


@pytest.mark.parametrize(
    ("labels", "cells", "numbers"),
    [
        ({1: "Yes", 2: "No"}, [1, 2], [1, 0]),
        ({1: "No", 2: "Yes"}, [1, 2], [0, 1]),
        ({1: "1. Sí", 5: "5. No", 8: "8. No sabe"}, [1, 5, 8], [1, 0, NAN]),
        ({0: "IAP", 1: "Yes, came", 2: "No, did not", 3: "Don't know / Refused"}, [0, 1, 2, 3], [NAN, 1, 0, NAN]),
        ({1: "No", 2: "Sometimes", 3: "Yes"}, [1, 2, 3], [1, 2, 3]),
        ({0: "Refused", 1: "Accepted"}, [0, 1], [0, 1]),
        ({0: "No response"}, [0, 1], [0, 1]),
        ({-99: "Onbekend", 999: "Geen idee", 0: "Nul"}, [-99, 999, 5], [NAN, NAN, 5]),
        ({-1: "Onbekend"}, [-1, 5], [NAN, 5]),
        ({-1: "Fell", 0: "Same", 1: "Rose"}, [-1, 0, 1], [-1, 0, 1]),
        ({99: "99 or more"}, [40, 99], [40, 99]),
    ],
)
def test_labelled_numbers(labels, cells, numbers):
    assert column(cells, labels).numbers("x") == pytest.approx(numbers, nan_ok=True)


def test_a_third_answer_beside_yes_and_no_is_refused():
    with pytest.raises(fieldwave.InputError, match="row 3: 'x' is neither yes nor no"):
        column([1, 2, 3], {1: "Yes", 2: "No", 3: "Maybe"}).numbers("x")


def test_codes_that_share_a_label_stay_apart():
    table = column([4, 3, 1, 2], {1: "2", 3: "Other", 4: "Other"})
    codes, names = table.categories("x")
    assert (codes.tolist(), names) == ([3, 2, 0, 1], ["2 (1)", "2", "Other (3)", "Other (4)"])
    assert table.ids("x").tolist() == ["4", "3", "1", "2"]
    assert table.as_format_1().ids("x").tolist() == ["Other", "Other", "2", "2"]


def test_arms_strata_and_propensities_go_by_code(tmp_path):
    frame = log().rename(columns={"p_a": "p_0", "p_b": "p_1", "p_c": "p_2"})
    frame = frame.assign(arm=frame["arm"].map("abc".index), site=frame.index % 2)
    labels = {"arm": {0: "Control", 1: "Text", 2: "Text"}, "site": {0: "School", 1: "School"}}
    (tmp_path / "f.dta").write_bytes(stata(frame, **labels))
    options = {"propensity": "p_*", "strata": ["site"], "reference": 1}
    labelled, bare = analyze(tmp_path / "f.dta", **options), analyze(frame, **options)
    assert labelled.arms[["arm", "code"]].to_numpy().tolist() == [
        ["Control", "0"],
        ["Text (1)", "1"],
        ["Text (2)", "2"],
    ]
    assert labelled.contrasts["se"].tolist() == bare.contrasts["se"].tolist()


@pytest.mark.parametrize(
    ("cells", "labels", "kind", "found"),
    [
        ([*range(1000, 1030), -99], {-99: "Don't know"}, "auto", "numeric"),
        ([1, 2, 3, 4, 5], {1: "Poor", 5: "Good"}, "auto", "numeric"),
        ([1, 2, 3, 4], {1: "North", 2: "Other", 3: "Other"}, "auto", "categorical"),
        ([1, 2, 3], STATUS, "numeric", "numeric"),
        ([1, 2, 3], STATUS, ["3", "Moved", "1"], "ordinal"),
    ],
)
def test_covariates_are_coded_alike_from_the_file_and_from_its_text(cells, labels, kind, found):
    table = column(cells * 5, labels)
    codebook = fit_codebook(table, {"x": kind})
    codes = encode(table, codebook)
    assert (codebook[0].kind, len(np.unique(codes))) == (found, len(cells))
    text = Table.from_frame("copy", pd.DataFrame({"x": spelt_out(table, codebook)[0]}))
    assert np.array_equal(encode(text, codebook), codes)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_single_precision_means_what_it_prints_as(dtype):
    table = column([0.1, 0.7, None], dtype=dtype)
    assert table.text("x").tolist() == ["0.1", "0.7", ""]
    assert met(table, max=0.1) == met(table, one_of=["0.1"]) == [1, 0, 0]
    assert met(table, min=0.7) == [0, 1, 0]


def test_format_1_knew_a_single_precision_number_by_all_its_digits():
    table = read_table(stata(pd.DataFrame({"x": np.float32([0.1])})), "f.dta", ["x"])
    assert table.ids("x")[0] == "0.1"
    assert table.as_format_1().ids("x")[0] == "0.10000000149011612"


@pytest.mark.parametrize(
    ("form", "dtype", "limit"),
    [
        *((form, "float32", 2**24) for form in ("stata.dta", "table.parquet")),
        *((form, "float64", 2**53) for form in ("stata.dta", "spss.sav", "r.rds", "sheet.xlsx")),
        *((None, dtype, 2**53) for dtype in ("float64", "object", "category")),
    ],
)
def test_a_number_too_large_to_hold_an_id_is_refused(form, dtype, limit):
    frame = pd.DataFrame({"id": pd.Series([limit - 1.0, limit + 2.0], dtype=dtype)})
    table = read_table(FORMS[form](frame), form, ["id"]) if form else open_table(frame, ["id"])
    assert table.keep(np.array([0])).ids("id").tolist() == [str(limit - 1)]
    for read in (table.ids, table.categories):
        with pytest.raises(fieldwave.InputError, match="may be rounded"):
            read("id")


@pytest.mark.parametrize("form", ["sheet.xlsx", "stata.dta", "crlf.csv"])
def test_long_ids_are_kept_as_text(form):
    ids = ["12345678901234567891", "12345678901234567892"]
    assert read_table(FORMS[form](pd.DataFrame({"id": ids})), form, ["id"]).ids("id").tolist() == ids
