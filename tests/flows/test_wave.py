import json
import os
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, people, strict_json

pytestmark = pytest.mark.slow


def test_seventeen_waves_resampled_from_the_real_calls_end_in_the_report(field, shared):
    calls = pd.read_stata(shared / "kasy_sautmann_2021.dta")
    study = field(
        units=10_500, arms=list("123456"), control="1", waves={"count": 17, "size": 600}, rule={"kind": "exploration"}
    )
    for wave in range(1, 18):
        assert study.run().action == "issued"
        rows = study.listed(wave)
        for arm, members in rows.groupby("arm"):
            assert abs(len(members) - 600 * float(members["propensity"].iloc[0])) < 1
            rows.loc[members.index, "outcome"] = study.random.choice(
                calls["outcome"][calls["treatment"] == int(arm)], len(members)
            )
        study.drop(f"{wave}.csv", rows[["id", "outcome"]])
    assert study.run().path == study.root / "reports" / "report.html"
    report = strict_json((study.root / "reports" / "report.json").read_text("utf-8"))
    assert (report["n"], report["waves"], report["audit"]["ok"]) == (10_200, 17, True)
    assert pd.concat(map(study.listed, range(1, 18)))["id"].is_unique
    shares = {arm["arm"]: arm["share"] for arm in report["arms"]}
    assert shares["2"] > 2 * shares["4"]
    for suffix in ("csv", "parquet", "dta"):
        again = fieldwave.analyze(
            study.root / "reports" / f"data.{suffix}",
            outcome="outcome",
            arm="arm",
            wave="wave",
            propensity="propensity",
        )
        ours = pd.DataFrame(report["contrasts"]).query("method != 'aw_aipw_two_point'")
        assert list(again.contrasts["ci_low"]) == pytest.approx(list(ours["ci_low"]))


def test_the_list_has_its_columns_and_a_manifest_with_the_chain_head(field):
    study = field()
    study.run()
    assert list(study.listed(1)) == ["id", "wave", "arm", "propensity", "name", "email", "phone"]
    manifest = json.loads(study.list_path(1).with_name("manifest.json").read_text())
    assert manifest["chain_head"] == study.study.waves[0].entry.hash
    assert manifest["units"] == {"control": 20, "short": 20, "personal": 20}
    sent = pd.read_csv(study.list_path(1).parent / "send" / "02-short.csv", dtype=str)
    assert list(sent) == ["id", "name", "email", "phone"]
    assert list(sent["id"]) == list(study.listed(1).query("arm == 'short'")["id"]) != sorted(sent["id"])


def test_a_repeated_run_issues_nothing_and_a_collected_list_is_not_written_again(field):
    study = field()
    study.run()
    head, original = study.study.head, study.list_path(1).read_bytes()
    study.list_path(1).parent.rename(study.root / "collected")
    assert study.run().message == "Waiting for 60 of wave 1's 60 outcomes."
    assert study.study.head == head
    assert not study.list_path(1).exists()
    assert cli("export", study.root, "--wave", 1, "--reason", "lost").exit_code == 0
    assert study.list_path(1).read_bytes() == original


def test_three_runs_at_once_issue_one_wave(field, prefect_api):
    study = field()
    command = [sys.executable, "-m", "fieldwave", "run", study.root, "--json"]
    runs = [
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | {"PREFECT_API_URL": prefect_api}
        )
        for _ in range(3)
    ]
    outputs = [run.communicate() for run in runs]
    assert [errors for _, errors in outputs] == [b""] * 3
    assert sorted(json.loads(printed)["action"] for printed, _ in outputs) == ["issued", "waiting", "waiting"]
    assert len(study.study.all_waves) == 1


def test_the_order_of_the_rosters_rows_decides_nothing(field):
    one, other = field(), field(units=people(200).sample(frac=1, random_state=1))
    one.run(), other.run()
    assert one.list_path(1).read_bytes() == other.list_path(1).read_bytes()


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        (pd.concat([people(200), people(1, 7)]), "roster.csv, lines 9, 202: 'id' is repeated"),
        (people(200).replace({"00003": " "}), "roster.csv, line 5: 'id' is blank"),
        (people(120), "too few units: 120 eligible units for 3 waves that take 180"),
        (people(200, arm="x"), "column 'arm'"),
        (people(200).drop(columns="id"), "no column 'id'"),
    ],
    ids=["repeated", "blank", "few", "reserved", "no id"],
)
def test_a_bad_roster_is_refused_and_a_corrected_one_goes_through(field, roster, message):
    study = field(units=roster)
    result = cli("run", study.root)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not (study.root / "experiment.duckdb").exists()
    assert not (study.root / "outbox").exists()
    study.set_roster(people(200))
    assert study.run().action == "issued"


def test_a_bad_outcome_file_changes_nothing_and_a_corrected_one_goes_through(field):
    study = field()
    study.run()
    good, head = study.outcomes(1), study.study.head
    idle = sorted(set(study.roster["id"]) - set(good["id"]))[0]
    study.drop("first.csv", good[:10])
    for rows, message in [
        (good.assign(id=good["id"].mask(good.index == 3, "stranger")), "line 5: 'id' is blank or unknown"),
        (good.assign(id=good["id"].mask(good.index == 3, idle)), "line 5: this 'id' was not assigned"),
        (pd.concat([good, good[:1].assign(outcome=1 - good["outcome"][0])]), "lines 2, 62: conflicting duplicates"),
        (good.assign(outcome=good["outcome"].mask(good.index == 20, 2)), "line 22: 'outcome' must be 0 or 1"),
        (
            good.assign(outcome=good["outcome"].astype(str).mask(good.index == 20, "maybe")),
            "line 22: 'outcome' is not a number",
        ),
        (good.rename(columns={"outcome": "result"}), "has no column 'outcome'"),
        (good.assign(outcome=1 - good["outcome"]), "conflicts with the one in inbox/first.csv"),
    ]:
        study.drop("second.csv", rows)
        result = cli("run", study.root)
        assert (result.exit_code, "inbox/second.csv" in result.stderr, message in result.stderr) == (2, True, True), (
            result.stderr
        )
        assert "stranger" not in result.output
        assert study.study.head == head
    assert "Refused: inbox/second.csv" in cli("status", study.root).stdout
    study.drop("second.csv", pd.concat([good, good[:2]]))
    assert study.run().action == "issued"
    with duckdb.connect(study.root / "experiment.duckdb", read_only=True) as connection:
        assert connection.execute(
            "SELECT (SELECT count(*) FROM outcomes), (SELECT count(*) FROM refusals)"
        ).fetchall() == [(60, 7)]


def test_pending_observed_and_missing_are_three_states(field):
    study = field(outcome={"type": "continuous", "better": "lower", "min": 0, "max": 10}, rule={"kind": "thompson"})
    study.run()
    rows = study.listed(1)
    rows = rows[["id"]].assign(
        outcome=rows["arm"].map({"control": 5, "short": 1, "personal": 8}) + np.arange(60) % 3 / 2
    )
    study.drop("a.csv", rows[:30].assign(outcome=11))
    assert "outside the outcome's range (min 0, max 10)" in cli("run", study.root).stderr
    study.drop("a.csv", rows[:30].assign(outcome=rows["outcome"].mask(rows.index < 4)))
    for clutter in ("~$a.xlsx", ".DS_Store", "b.csv.part"):
        study.drop(clutter, "junk")
    assert study.run().action == "waiting"
    status = strict_json(cli("status", study.root, "--json").stdout)
    assert (status["waves_issued"], status["finished"], study.counts()) == (1, False, (26, 30, 4))
    assert {arm["prob_best"] for arm in status["arms"]} == {None}  # half a wave steers nothing
    study.drop("b.csv", rows[30:])
    study.run()
    assert study.listed(2)["arm"].value_counts()["short"] == 56
    blind = cli("status", study.root, "--blind").stdout
    assert "120" in blind
    assert "short" not in blind


def test_strata_and_arms_keep_their_probabilities_whatever_their_names(field):
    best = {"a": "10", "d": "1", "_b": "2", "2": "10"}
    study = field(
        units=people(1200, s=list(best) * 300),
        arms=["1", "2", "10"],
        control=None,
        waves={"count": 2, "size": 600},
        roster={"strata": ["s"]},
        rule={"kind": "thompson", "by_stratum": True, "pooling": 5},
    )
    report = study.complete(lambda rows: np.where(rows["arm"] == rows["s"].map(best), 0.9, 0.1))
    assert study.listed(1).groupby(["s", "arm"]).size().groupby("s").agg(np.ptp).max() <= 1
    assert study.listed(2).groupby("s")["arm"].agg(lambda arms: arms.mode()[0]).to_dict() == best
    ten = next(row for row in report["contrasts"] if (row["arm"], row["method"]) == ("10", "bols"))
    assert ten["ci_low"] < 0.2 < ten["ci_high"]
    assert report["audit"]["ok"]


def test_clusters_are_drawn_assigned_and_analysed_whole(field):
    study = field(
        units=people(400, home=np.arange(400) // 4),
        roster={"cluster": "home"},
        waves={"count": 2, "size": 30},
        draw="independent",
    )
    report = study.complete()
    lists = pd.concat(map(study.listed, (1, 2))).groupby("home")
    assert (set(lists.size()), set(lists["arm"].nunique()), set(lists["wave"].nunique())) == ({4}, {1}, {1})
    assert (report["n"], report["audit"]["ok"]) == (60, True)


def test_factors_covariates_and_weighted_and_secondary_outcomes_reach_the_report(field):
    roster = people(600, score=np.random.default_rng(0).normal(size=600).round(3), sex=["f", "m"] * 300)
    study = field(
        units=roster,
        arms=None,
        control=None,
        factors={"tone": ["plain", "warm"], "link": ["no", "yes"]},
        waves={"count": 3, "size": 200},
        roster={"covariates": ["score", "sex"]},
        outcome={"type": "continuous", "sum": {"a": 1, "b": 2}, "secondary": ["c"]},
        analysis={"subgroups": ["sex"]},
        rule={"kind": "uniform"},
    )
    for wave in (1, 2, 3):
        study.run()
        rows = study.listed(wave)
        noise = study.random.normal(size=200) / 10
        study.drop(
            f"{wave}.csv",
            rows[["id"]].assign(a=rows["score"].astype(float) + noise, b=rows["arm"].str.startswith("warm") * 1),
        )
        study.drop(f"follow-up-{wave}.csv", rows[["id"]].assign(c=rows["arm"].str.endswith("yes") * 1))
    study.run()
    result = fieldwave.report(study.root)
    assert list(result.effects["estimate"]) == pytest.approx([2, 0, 0], abs=0.15)
    assert list(result.secondary["estimate"]) == pytest.approx([1, 0, 1], abs=0.05)
    assert set(result.subgroups["subgroup"]) == {"sex: f", "sex: m"}
    assert result.contrasts.groupby("method")["se"].mean().pipe(lambda se: se["bols"] < 0.5 * se["ols"])


@pytest.mark.parametrize("stop", [{"prob_best": 0.99}, {"beats_control": True}])
def test_a_stopping_rule_ends_the_study_with_confidence_sequences(field, stop):
    report = field(units=1000, waves={"count": 8, "size": 120}, stop=stop).complete((0.1, 0.1, 0.8))
    assert report["waves"] == 2
    assert all(row["anytime"] for row in report["contrasts"])
    assert "stopping rule" in report["warnings"][0]


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda root: (root / "experiment.duckdb").unlink(), "could contact the same people twice"),
        (lambda root: (root / "secret.key").unlink(), "missing or damaged"),
        (lambda root: (root / "secret.key").write_text("ab" * 32), "not the key"),
        (
            lambda root: (
                duckdb.connect(root / "experiment.duckdb").execute("DELETE FROM assignments WHERE arm = 1").close()
            ),
            "Restore a backup",
        ),
    ],
    ids=["no ledger", "no key", "other key", "lost rows"],
)
def test_a_folder_whose_parts_do_not_belong_together_issues_nothing(field, mishap, message):
    study = field()
    study.run()
    study.respond(1)
    mishap(study.root)
    with pytest.raises(fieldwave.InputError, match=message):
        study.run()
    assert not study.list_path(2).exists()
