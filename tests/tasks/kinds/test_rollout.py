"""A staggered rollout, fielded and planned."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.study.session import Session
from fieldwave.tasks.reporting.report import estimate
from tests.support.field import day, people
from tests.support.logs import long_panel

pytestmark = pytest.mark.slow


def play(study):
    while study.run().action == "issued":
        wave = len(study.study.waves)
        rows = pd.read_csv(study.list_path(wave).with_name("panel.csv"), dtype={"id": str})
        study.drop(
            f"{wave}.csv",
            rows[["id", "wave"]].assign(
                outcome=rows["past"] + wave + 2 * (rows["arm"] == "on") + study.random.normal(size=len(rows))
            ),
        )
    return fieldwave.report(study.root)


SCHOOLS = {
    "units": people(100, past=np.arange(100)),
    "arms": ["on", "off"],
    "control": "off",
    "outcome": {"type": "continuous"},
}


def test_a_live_rollout_follows_the_curve_within_blocks(field):
    study = field(
        **SCHOOLS,
        waves={"count": 5, "size": 80},
        roster={"covariates": ["past"]},
        rule={"kind": "rollout", "lags": 1, "blocks": 2},
    )
    result = play(study)
    for name, value in (("reference", "on"), ("all_waves", True)):
        with pytest.raises(fieldwave.InputError, match="A rollout "):
            fieldwave.report(study.root, **{name: value})
    starters = pd.concat(map(study.listed, range(1, 6)))
    assert (starters["id"].is_unique, set(starters["arm"])) == (True, {"on"})
    assert np.abs(result.adoption["treated"] - [0, 20, 40, 60, 80]).max() <= 1
    assert (
        (starters["past"].astype(int) < starters["past"].astype(int).median())
        .groupby(starters["wave"])
        .mean()
        .between(0.4, 0.6)
        .all()
    )
    assert study.study.waves[0].drawn.notes.start_probabilities == [0, 0.25, 0.25, 0.25, 0.25]
    assert result.lags["ci_low"].iloc[-1] < 2 < result.lags["ci_high"].iloc[-1]
    assert (result.units, result.audit["findings"]) == (80, [])


def test_a_live_rollout_stops_on_precision(field):
    result = play(field(**SCHOOLS, waves={"count": 12, "size": 100}, rule={"kind": "rollout", "target_se": 0.4}))
    assert (result.periods < 8, result.about.sequential, result.audit["ok"]) == (True, "", True)
    assert "target precision" in result.changes["reason"][0]


def test_plan_compares_rollouts_on_a_past_panel(field):
    study = field(**SCHOOLS, waves={"count": 7, "size": 50}, rule={"kind": "rollout", "lags": 1})
    found = fieldwave.plan(study.root, pilot=long_panel(200, 30, 0), effect=0.5, replicates=200)
    error = found.designs.set_index("design")["mse"]
    assert error["optimal rollout"] < min(error["50/50 split"], error["before-after"])
    assert "linear rollout" in found.to_html()


def built_up(study, days, blank=(), void=()):
    """Issue a wave on each of `days`. The effect is 1 in a unit's first two weeks, and 3 from then on."""
    began = {}
    for number, today in enumerate(days, 1):
        assert study.run(day(today)).action == "issued"
        if number in void:
            fieldwave.void(study.root, number, "Nothing was sent", day(today))
            continue
        began |= dict.fromkeys(study.listed(number)["id"], today)
        rows = pd.read_csv(study.list_path(number).with_name("panel.csv"), dtype={"id": str})
        since = today - rows["id"].map(began)
        outcome = rows["past"] + 1 * (since >= 0) + 2 * (since >= 14) + study.random.normal(0, 1e-4, len(rows))
        rows["outcome"] = np.nan if number in blank else outcome
        study.drop(f"{number}.csv", rows[["id", "wave", "outcome"]], day(today, 1))
        if number in blank:
            fieldwave.close(study.root, number, "No survey", silence="missing", now=day(today, 2))
    assert study.run(day(days[-1] + 1)).action == "finished"


@pytest.mark.parametrize(
    ("schedule", "days", "mishaps", "periods"),
    [
        (None, [0, 7, 7, 14, 21, 28], {"void": [2], "blank": [3]}, [1, 2, 3, 4, 5]),
        ({"every": "7d", "start": "2026-03-02 09:00"}, [0, 7, 14, 21, 28, 35], {"void": [3]}, [1, 2, 4, 5, 6]),
    ],
)
def test_lags_run_on_the_calendar_of_the_study(field, schedule, days, mishaps, periods):
    study = field(**SCHOOLS, waves={"count": 5, "size": 40}, rule={"kind": "rollout", "lags": 2}, schedule=schedule)
    built_up(study, days, **mishaps)
    result = estimate(Session(study.root), margin=3)
    assert result.lags["estimate"].tolist() == pytest.approx([1, 0, 2, 3], abs=1e-3)
    assert (result.lags["p"] > 0.001).tolist() == [False, False, False, True]  # only the total equals the margin
    assert "sdid" in set(result.estimates["method"])
    assert any("1 slot with no wave" in line for line in result.warnings) == bool(schedule)
    assert pd.read_csv(study.root / "reports" / "data.csv")["period"].unique().tolist() == periods
    with pytest.raises(fieldwave.InputError, match="compares treatment with its control"):
        fieldwave.report(study.root, reference="on")
