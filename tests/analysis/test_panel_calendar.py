"""Time since the start runs on the calendar, and what says nothing has no say."""

import numpy as np
import pandas as pd
import pytest

import fieldwave

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COLUMNS = {"unit": "id", "period": "when", "outcome": "y", "treated": "on"}
BY_LAG = [1, 2, 4, 7]


def staggered(starts=(3, 4, 7, 99), noise=1e-4):
    """Three units for each start, over ten periods. The effect is 1, then 3, and from then on 7."""
    unit, when = np.indices((3 * len(starts), 10)).reshape(2, -1)
    since = when - np.array(starts)[unit % len(starts)]
    effect = 1 * (since >= 0) + 2 * (since >= 1) + 4 * (since >= 2)
    y = unit + np.sin(when) + effect + np.random.default_rng(0).normal(0, noise, len(unit))
    return pd.DataFrame({"id": unit, "when": when, "y": y, "on": (since >= 0) * 1})


def analysed(frame, lags=2):
    return fieldwave.analyze_panel(frame, **COLUMNS, lags=lags)


def assert_true_effects(result):
    assert result.lags["estimate"].tolist() == pytest.approx(BY_LAG, abs=1e-3)
    since = result.paths["since_start"]
    expected = np.select([since >= 2, since == 1, since == 0], [7, 3, 1], 0)
    assert {-1, 0, 1, 2} <= set(since)
    assert (result.paths["observed"] - result.paths["did"]).tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("names", "length"),
    [
        (range(2015, 2025), "1"),
        (range(1970, 2020, 5), "5"),
        (pd.date_range("2023-10-31", periods=10, freq="ME"), "1 month"),
        (pd.date_range("2024-12-02", periods=10, freq="7D"), "1 week"),
        (pd.date_range("2024-02-25", periods=10), "1 day"),
        ([f"{2024 + index // 4}q{index % 4 + 1}" for index in range(10)], "1 quarter"),
        ([f"6/30/{year % 100:02d}" for year in range(1996, 2006)], "1 year"),
    ],
)
def test_a_period_that_the_file_lacks_still_counts(names, length):
    frame = staggered().query("when != 5")
    result = analysed(frame.assign(when=np.array(names)[frame["when"]]))
    assert_true_effects(result)
    assert result.period_length == length
    assert "lacks 1 period" in result.warnings[0]


@pytest.mark.parametrize(
    ("start", "dropped"),
    [
        (-1, "when < 0"),  # treated before the file begins
        (2, "id % 5 == 0 and when < 3"),  # enters the file late
        (5, "id % 5 == 0 and when == 5"),  # its own first treated row is missing
        (5, "when == 5"),  # everyone's is
        (6, "when == 5"),  # the same rows, although it started later
    ],
)
def test_a_start_that_was_not_seen_is_not_guessed(start, dropped):
    result = analysed(staggered((start, 3, 4, 7, 99)).query(f"not ({dropped})"))
    assert_true_effects(result)
    assert any("The start of 3 units was not seen" in line for line in result.warnings)


def test_rows_without_outcomes_can_show_a_start():
    frame = staggered((3, 5, 6, 99))
    result = analysed(frame.assign(y=frame["y"].mask(frame["when"] == 5)))
    assert_true_effects(result)
    assert result.warnings == ["The estimates leave out 1 period without any outcome."]


def test_paths_keep_the_calendar_where_the_methods_leave_out_a_period():
    frame = staggered()
    one_untreated = (frame["when"] == 5) & (frame["on"] == 0) & (frame["id"] != 3)
    assert_true_effects(analysed(frame[~one_untreated]))


def test_the_shared_panel_with_a_missing_year(shared):
    """A quarter of its units started in 2020 or 2021. With rows that say 2021, their first lags count too."""
    frame = pd.read_csv(shared / "faults" / "panel_missing_year.csv").set_axis(["id", "when", "on", "y"], axis=1)
    assert analysed(frame).lags["estimate"][:3].round(3).tolist() == [0.999, 0.970, 1.031]
    told = pd.concat([frame, frame.query("when == 2019").assign(when=2020, y=np.nan)])
    assert analysed(told).lags["estimate"][:3].round(2).tolist() == [0.99, 0.99, 1.02]


def test_an_uneven_calendar_gives_the_mean_effect_but_no_lags_or_paths():
    frame = staggered()
    uneven = frame.assign(when=np.array([0, 2, 5, 7, 9, 12, 14, 16, 19, 21])[frame["when"]])
    with pytest.raises(fieldwave.InputError, match="lags cannot be counted, as the values of 'when' are unevenly"):
        analysed(uneven)
    result = analysed(uneven, lags=0)
    pd.testing.assert_frame_equal(result.estimates, analysed(frame, lags=0).estimates)
    assert result.paths.empty
    assert "no paths" in result.warnings[0]
    assert result.to_html().count("<svg") == 1


def test_lags_that_no_seen_start_shows_are_said_to_be_missing():
    result = analysed(staggered((5, 99)).query("when != 5"))
    assert (result.lags.empty, result.paths.empty) == (True, True)
    assert result.estimates["estimate"][0] == pytest.approx(6, abs=1e-3)
    assert any("no effects by lag" in line for line in result.warnings)


@pytest.mark.parametrize(
    "blank",
    [
        lambda rows: rows.query("when == 9").assign(when=10),
        lambda rows: rows.query("when == 0").assign(when=-1),
        lambda rows: rows.query("when == 0").assign(when=4.3, on=np.nan),
        lambda rows: rows.query("id == 0").assign(id=-1),
    ],
)
def test_a_blank_period_or_unit_has_no_say(blank):
    frame = staggered(noise=1)
    plain = analysed(frame)
    padded = analysed(pd.concat([frame, blank(frame).assign(y=np.nan)]))
    for name in ("estimates", "lags", "paths"):
        pd.testing.assert_frame_equal(getattr(padded, name), getattr(plain, name))
    assert padded.summary == plain.summary


def test_treated_cells_that_nothing_links_to_a_comparison_are_left_out():
    """The controls are replaced halfway, when all outcomes rise by 100."""
    frame = staggered((2, 99))
    late = frame["when"] >= 5
    replaced = late & (frame["on"] == 0)
    result = analysed(frame.assign(id=frame["id"] + 10 * replaced, y=frame["y"] + 100 * late), lags=0)
    assert result.estimates["estimate"][0] == pytest.approx(11 / 3, abs=1e-3)
    assert any("15 treated cells" in line for line in result.warnings)


@pytest.mark.parametrize(
    ("name", "slip"),
    [("New York", "new york"), ("New York", "New  York"), ("New York", "NewYork"), ("a", "a\0"), ("007", "7")],
)
def test_a_respelt_unit_is_refused(name, slip):
    frame = staggered().astype({"id": str}).replace({"id": {"7": "seven", "0": name}})
    frame.loc[8, "id"] = slip
    with pytest.raises(fieldwave.InputError, match="row 9: two values of 'id' differ only in case, spaces"):
        analysed(frame)


def test_spaces_around_a_name_make_no_new_unit_and_those_between_digits_do():
    frame = staggered().astype({"id": str}).replace({"id": {"0": "1 12", "1": "11 2"}})
    frame.loc[8, "id"] = " 1 12\u00a0"
    assert analysed(frame).units == 12
