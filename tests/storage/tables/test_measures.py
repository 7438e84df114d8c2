"""A code for no answer is never averaged, and ordinary numbers raise no alarm."""

import json

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.tables.measures import UNEXPLAINED, outcome_numbers
from fieldwave.storage.tables.table import Table
from tests.support.field import cli
from tests.support.forms import stata
from tests.support.logs import analyze, log, long_panel, row

LOG = log(size=100)
UNANSWERED = LOG.index % 50 == 0


def numbers(values):
    return outcome_numbers(Table.from_frame("f", pd.DataFrame({"y": values})), "y", UNEXPLAINED)[0]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ([0, 1] * 10 + [-99], "-99"),
        ([0, 1] * 10 + [99], "99"),
        ([0, 1] * 10 + [9, 9], "9"),
        ([1, -99], "-99"),
        ([1, 2, 3, 4, 5] * 4 + [98, 99, 99], "98 and 99"),
        ([*range(0, 5000, 50), -88, -99], "-99 and -88"),
        ([*range(18, 90), 999], "999"),
        ([*range(-10, 10), -999], "-999"),
    ],
)
def test_bare_codes_are_named(values, named):
    with pytest.raises(fieldwave.InputError, match=f"'y' has {named}, .*--missing-codes.*--real-codes"):
        numbers(values)


@pytest.mark.parametrize(
    "values",
    [[*range(18, 90), 99], [*range(-120, 120)], [0, 99] * 20, [0, 49, 99] * 9, [-1, 0, 1] * 9, [5, 10, 99], [99, 98]],
)
def test_ordinary_numbers_pass(values):
    assert numbers(values).tolist() == values


def test_simulated_outcomes_rarely_raise_an_alarm():
    random = np.random.default_rng(0)
    alarms = 0
    for size in [30, 300, 3000] * 40:
        for values in (
            random.normal(0, 50, size),
            random.normal(10, 6, size),
            random.uniform(0, 100, size),
            random.poisson(1, size),
            random.lognormal(2, 1.2, size) * (random.random(size) < 0.3),
        ):
            try:
                numbers(np.round(values))
            except fieldwave.InputError:
                alarms += 1
    assert alarms <= 1


@pytest.mark.parametrize(
    ("coded", "labels", "clean"),
    [
        (2 - LOG["y"], {1: "Yes", 2: "No"}, LOG["y"]),
        (LOG["y"].mask(UNANSWERED, -99), {-99: "Refused", 0: "No", 1: "Yes"}, LOG["y"].mask(UNANSWERED)),
    ],
    ids=["yes is 1 and no is 2", "refused is -99"],
)
def test_a_labelled_outcome_gives_the_clean_result_and_says_so(tmp_path, coded, labels, clean):
    (tmp_path / "f.dta").write_bytes(stata(LOG.assign(y=coded, later=coded), y=labels, later=labels))
    found = analyze(tmp_path / "f.dta", secondary=["later"])
    expected = analyze(LOG.assign(y=clean, later=clean), secondary=["later"])
    pd.testing.assert_frame_equal(found.contrasts, expected.contrasts)
    pd.testing.assert_frame_equal(found.secondary, expected.secondary)
    assert sum("labels" in warning for warning in found.warnings) == 2


def test_two_labels_that_do_not_say_which_is_the_success_are_refused(tmp_path):
    (tmp_path / "f.dta").write_bytes(stata(LOG.assign(y=2 - LOG["y"]), y={1: "Attended", 2: "Absent"}))
    with pytest.raises(fieldwave.InputError, match="nothing says which is the success"):
        analyze(tmp_path / "f.dta")
    as_codes = row(analyze(tmp_path / "f.dta", real_codes=[1, 2]), "ols")["estimate"]
    assert as_codes == pytest.approx(-row(analyze(LOG), "ols")["estimate"])


def test_the_user_says_what_a_bare_code_is(tmp_path):
    coded = LOG.assign(y=LOG["y"].mask(UNANSWERED, -99))
    coded.to_csv(tmp_path / "f.csv", index=False)
    command = ["analyze", tmp_path / "f.csv", "--outcome", "y", "--arm", "arm", "--wave", "wave", "--json"]
    assert "-99" in cli(*command).output
    for option, frame in (("--missing-codes", coded[~UNANSWERED]), ("--real-codes", coded)):
        arms = json.loads(cli(*command, option, "-99").stdout)["arms"]
        assert [arm["mean"] for arm in arms] == pytest.approx(frame.groupby("arm")["y"].mean().tolist())


def test_a_panel_reads_labels_and_codes_too(tmp_path):
    panel = long_panel()
    gap = panel.index == 7
    options = {"unit": "id", "period": "wave", "outcome": "outcome", "treated": "on"}
    expected = fieldwave.analyze_panel(panel.assign(outcome=panel["outcome"].mask(gap)), **options)
    coded = panel.assign(outcome=panel["outcome"].mask(gap, -999), on=2 - panel["on"])
    (tmp_path / "f.dta").write_bytes(stata(coded, id={1: "Springfield", 2: "Springfield"}, on={1: "Yes", 2: "No"}))
    with pytest.raises(fieldwave.InputError, match="has -999"):
        fieldwave.analyze_panel(tmp_path / "f.dta", **options)
    found = fieldwave.analyze_panel(tmp_path / "f.dta", missing_codes=[-999], **options)
    pd.testing.assert_frame_equal(found.estimates, expected.estimates)


@pytest.mark.parametrize(("name", "effect"), [("yes1_no2.dta", 0.150), ("refused_minus99.dta", 0.160)])
def test_the_kept_files(shared, name, effect):
    assert row(analyze(shared / "faults" / name), "bols", "a")["estimate"] == pytest.approx(effect, abs=5e-4)


@pytest.mark.slow
def test_one_label_leaves_income_a_number(shared):
    options = {"propensity": "p_*", "covariates": ["income"], "targeting": True}
    found = analyze(shared / "faults" / "one_label_on_income.dta", **options)
    assert "by +0.46" in found.summary[0]
