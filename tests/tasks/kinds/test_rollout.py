"""A staggered rollout, fielded and planned."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import people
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
    for name, value in (("reference", "on"), ("margin", 0.5)):
        with pytest.raises(fieldwave.InputError, match=f"--{name} has no use in a rollout"):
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
