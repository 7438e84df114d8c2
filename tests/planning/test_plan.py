import tracemalloc
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import fieldwave
from fieldwave.methods.arrays import ratio
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.inference.winner import standing
from fieldwave.methods.simulation.performance import merged, split
from fieldwave.methods.simulation.studies import Truth, clustered, simulate
from fieldwave.planning.tables import size_table
from fieldwave.storage.ledger.entries import WaveClosed
from fieldwave.study.session import Session
from fieldwave.study.trial import Trial
from fieldwave.tasks.roster.read import read_roster
from fieldwave.tasks.waves import assign
from tests.support.field import cli, strict_json
from tests.support.logs import log
from tests.support.processes import free_port, running
from tests.support.simulations.studies import PUBLISHED, design

TRUTH = [0.2, 0.25, 0.4]


class Row(NamedTuple):
    """How a rule does. Width and power are those of BOLS, for the best arm against the control."""

    picks_best: float
    mean_outcome: float
    width: float
    power: float


TABLE = {  # computed by other code, with independent draws
    ("Calls", "uniform"): Row(0.73, 0.171, 0.051, 0.70),
    ("Calls", "thompson"): Row(0.82, 0.182, 0.087, 0.31),
    ("Calls", "exploration"): Row(0.84, 0.180, 0.077, 0.41),
    ("Calls", "control_augmented"): Row(0.77, 0.175, 0.043, 0.82),
    ("Email", "uniform"): Row(0.26, 0.0422, 0.0161, 0.42),
    ("Email", "thompson"): Row(0.38, 0.0446, 0.0212, 0.33),
    ("Email", "exploration"): Row(0.39, 0.0445, 0.0209, 0.32),
    ("Email", "control_augmented"): Row(0.35, 0.0439, 0.0109, 0.72),
}


def wald_intervals(tally, arm, variance):
    """BOLS intervals for `arm` against the control, given each arm's variance (replicate, arm)."""
    pairs = Pairs(tally, 0, [arm])
    by_wave = pairs.arm.inverse_n * variance[:, None, [arm]] + pairs.base.inverse_n * variance[:, None, [0]]
    weight = ratio(1, np.sqrt(by_wave))
    difference = pairs.arm.merged(tally.cells.mean) - pairs.base.merged(tally.cells.mean)
    total = weight.sum(1)
    return Normal((weight * difference).sum(1) / total, np.sqrt(pairs.waves) / total, pairs.waves).infer(Question())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), TABLE)
def test_the_reference_table_of_rules(name, kind):
    """Every figure is within three errors of two simulations of 4,000, plus its rounding.

    The table's widths are those of the true variances. Where a rule starves the control, estimated variances give
    intervals 3% shorter: the control is starved when its rate looks low, and its variance then looks low too.
    """
    study = PUBLISHED[name]
    expected = TABLE[name, kind]
    plan = study.design(kind, top={"draw": "independent"}, beliefs="pooled")
    tally, means = simulate(plan, Truth(study.means), 4000, np.random.default_rng(1))
    best = int(study.means.argmax())
    estimated = wald_intervals(tally, best, tally.variance)
    known = wald_intervals(tally, best, means * (1 - means))

    rate_slack = 3 * np.sqrt(2 * 0.25 / 4000) + 0.005
    assert np.mean(standing(tally).effect.argmax(1) == best) == pytest.approx(expected.picks_best, abs=rate_slack)
    assert np.mean(estimated.ci_low > 0) == pytest.approx(expected.power, abs=rate_slack)
    mean_outcome = np.mean(tally.totals.n @ study.means) / sum(plan.waves.sizes)
    assert mean_outcome == pytest.approx(expected.mean_outcome, rel=0.004)

    known_width = np.mean(known.ci_high - known.ci_low)
    estimated_width = np.mean(estimated.ci_high - estimated.ci_low)
    assert known_width == pytest.approx(expected.width, rel=0.02)
    if kind in ("uniform", "control_augmented"):
        assert estimated_width == pytest.approx(expected.width, rel=0.025)
    else:
        assert estimated_width == pytest.approx(0.97 * known_width, rel=0.01)


@pytest.mark.slow
def test_the_simulator_and_the_wave_pipeline_agree_in_distribution(field, monkeypatch):
    """The pipeline's own steps on a ledger in memory, under 300 secrets, against 20,000 simulated studies."""
    other = field()
    other.complete()
    a_file = other.study.files[0].body  # only its rows matter here
    study, random, real = field(rule={"kind": "thompson"}), np.random.default_rng(0), []
    monkeypatch.setattr(Session, "commit", lambda _: None)
    enrolled = Session(study.root)
    read_roster(enrolled, save=False, confirmed=None)
    for _ in range(300):
        session = Trial(enrolled, enrolled.now)
        session.secret = random.bytes(32)
        for wave in (1, 2, 3):
            draft = assign.draw_members(session, reuse=False)
            assign.assign_arms(session, draft, assign.update_posteriors(session, draft))
            rows = np.arange(60 * wave - 60, 60 * wave)
            value = random.random(60) < np.take(TRUTH, session.study.assignments["arm"][rows])
            outcomes = dict.fromkeys(("measure", "time", "event"), rows * 0) | {"assignment": rows, "value": value}
            session.append(a_file, outcomes=outcomes)
            session.append(WaveClosed(wave=wave, silence="missing", silent=0))
        real.append([*np.bincount(session.study.assignments["arm"]), session.study.outcomes.value.sum()])

    def agreement(plan):
        tally = simulate(plan, Truth(np.array(TRUTH)), 20_000, random).tally
        simulated = np.column_stack([tally.totals.n, np.rint((tally.totals.n * tally.totals.mean).sum(1))])
        return stats.ks_2samp(real, simulated).pvalue.min()

    assert agreement(session.design) > 0.01
    assert agreement(design(3, 3, 60, "exploration")) < 1e-6


def test_plan_prints_its_json_and_always_includes_a_plain_trial(field):
    study = field()
    found = strict_json(
        cli(
            "plan",
            study.root,
            "--truth",
            "0.2,0.25,0.4",
            "--compare",
            "thompson,elimination",
            "--replicates",
            4000,
            "--json",
        ).stdout
    )
    plain, thompson, _ = found["designs"]
    assert (found["replicates"], [each["rule"] for each in found["designs"]]) == (
        4000,
        ["uniform", "thompson", "elimination"],
    )
    assert plain["mean_outcome"] == pytest.approx(np.mean(TRUTH))
    assert plain["power"] == pytest.approx(
        stats.norm.sf((1.96 * np.sqrt(0.42 / 60) - 0.2) / np.sqrt(0.4 / 60)), abs=0.03
    )
    assert thompson["mean_outcome"] > plain["mean_outcome"] + 0.02
    assert all(abs(row["type_1"] - 0.05) < 0.015 for row in found["estimators"] if row["method"] != "ols")


def test_the_pasted_design_reaches_the_power_asked_for(field):
    study = field()
    found = fieldwave.plan(study.root, truth=TRUTH, aim="prove", power=0.9, replicates=1000)
    study.edit(**yaml.safe_load(found.yaml))
    again = fieldwave.plan(study.root, truth=TRUTH, compare=[study.design["rule"]["kind"]], seed=1).designs
    assert again["power"].iloc[-1] == pytest.approx(0.9, abs=0.035)
    assert again["power"].iloc[-1] > again["power"].iloc[0]


def test_other_truths(field):
    def plain(study, **options):
        return fieldwave.plan(study.root, compare=["uniform"], replicates=1000, **options).designs.iloc[0]

    continuous, pilot = (
        field(outcome={"type": "continuous", "better": "lower"}),
        log(sd=2, arms=["control", "short", "personal"]),
    )
    stated = plain(continuous, truth=[0, 0, -1], sd=2)
    assert stated["ci_width"] == pytest.approx(2 * 1.98 * 2 * np.sqrt(2 / 60), rel=0.02)
    assert stated["best_arm_rate"] > 0.95
    assert plain(continuous, pilot=pilot.rename(columns={"y": "outcome"}))["ci_width"] == pytest.approx(
        stated["ci_width"], rel=0.05
    )
    assert plain(continuous, truth=[0, 0, 0], sd=2, missing=0.5, spread=1)["ci_width"] == pytest.approx(
        stated["ci_width"] * 2**0.5, rel=0.06
    )
    homes = plain(field(roster={"cluster": "home"}), truth=[0.5] * 3, cluster_size=10, icc=0.2)
    assert homes["ci_width"] == pytest.approx(2 * 1.98 * np.sqrt(0.25 * 0.28 * 2 / 60), rel=0.02)
    assert clustered(Truth(np.zeros(2)), False, 10, 0.2).sd == pytest.approx(0.28**0.5)


def test_late_outcomes_and_stopping_rules_are_simulated():
    random, truth = np.random.default_rng(0), Truth(np.array([0.1, 0.9]), delay=1)
    tally = simulate(design(2, 6, 100, top={"stop": {"beats_control": True}}), truth, 50, random).tally
    assert tally.assigned[:, :, 0, 1].mean(0) == pytest.approx([50, 50, 95, 0, 0, 0])


def test_memory_does_not_grow_with_replicates():
    peaks = []
    for replicates in (4000, 40_000):
        tracemalloc.start()
        merged(job.run() for job in split(design(3, 3, 60), Truth(np.array(TRUTH)), replicates, 0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--truth 0.2,0.3", "2 means, but the design has 3 arms"),
        ("--truth 0.2,0.3,1.4", "between 0 and 1"),
        ("--truth 0.2,0.3,nan", "finite"),
        ("--truth 0.2,0.3,0.4 --replicates 1000000000", "replicates must be"),
        ("--truth 0.2,0.3,0.4 --replicates 10000000 --power 0.8", "Ask for fewer"),
        ("--truth 0.2,0.3,0.4 --compare tompson", "Did you mean 'thompson'"),
        ("", "State the truth"),
    ],
)
def test_impossible_and_oversized_requests_are_refused(field, arguments, message):
    result = cli("plan", field(waves={"count": 100, "size": 60}).root, *arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


@pytest.mark.slow
def test_a_dask_scheduler_with_two_workers_gives_the_local_result(field, tmp_path):
    from distributed import Client

    study, port, options = field(), free_port(), {"truth": TRUTH, "compare": ["thompson"], "replicates": 5000}
    address, quiet = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with (
        running(tmp_path / "scheduler.log", "dask", "scheduler", "--port", port, *quiet),
        running(tmp_path / "workers.log", "dask", "worker", address, "--nworkers", 2, "--nthreads", 1, *quiet),
        Client(address, timeout=90, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=90)
        remote = fieldwave.plan_on_dask(study.root, address, **options)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    serial = fieldwave.plan(study.root, runner=lambda jobs: [job.run() for job in jobs], **options)
    assert remote.to_json() == serial.to_json() == fieldwave.plan(study.root, **options).to_json()


def test_a_sample_size_under_a_hundred_is_a_whole_number():
    sizes = size_table({"small": 87.3, "large": 12345.6, "out of reach": np.nan}, 0.8)
    assert sizes["units_needed"].tolist() == [87, 12300, pd.NA]
