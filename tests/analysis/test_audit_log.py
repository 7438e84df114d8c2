import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, strict_json
from tests.support.logs import CHANCES, analyze, log, row
from tests.support.simulations import audits


def audit(frame, **options):
    return fieldwave.audit_log(frame, **{"arm": "arm", "wave": "wave", "propensity": "p"} | options)


def failed(result):
    return set(result.findings.query("severity == 'fault'")["check"])


def counted(counts, propensity):
    return pd.DataFrame({"wave": 1, "arm": np.repeat(np.arange(len(counts)), counts), "p": propensity})


def test_the_rebuilt_propensities_are_exploration_samplings_and_not_thompsons(shared):
    command = [
        "audit",
        shared / "kasy_rebuilt_propensities.csv",
        "--arm",
        "arm",
        "--wave",
        "wave",
        "--propensity",
        "propensity",
        "--json",
    ]
    claims = [
        [],
        ["--outcome", "outcome", "--rule", "exploration", "--tolerance", 1e-5],
        ["--outcome", "outcome", "--rule", "thompson"],
    ]
    results = [cli(*command, *claim) for claim in claims]
    assert [result.exit_code for result in results] == [0, 0, 1]
    assert strict_json(results[2].stdout)["findings"][0] | {"message": ""} == {
        "check": "rule",
        "severity": "fault",
        "wave": "2",
        "message": "",
    }


def test_an_arm_that_nobody_got_fails_and_rounding_does_not():
    assert failed(audit(counted([0, 500, 500], 1 / 3))) >= {"sum", "counts"}
    assert audit(counted([100_000] * 6, 0.167)).ok
    assert audit(counted([5000] * 32, 0.0313)).ok
    assert audit(counted([3, 0, 2], 1 / 3)).ok


@pytest.mark.parametrize(
    ("frame", "options", "check"),
    [
        (log().assign(p=lambda rows: rows.p * 100), {}, "range"),
        (log().assign(p=lambda rows: rows.p.mask(rows.index == 7)), {}, "range"),
        (log().assign(p_a=0.01), {"propensity": "p_*"}, "sum"),
        (log(), {"floor": 0.12}, "floor"),
        (log(), {"draw": "fixed"}, "counts"),
        (
            log().assign(x=lambda rows: (rows.arm == "b") * 0.6 + np.random.default_rng(0).normal(size=1500)),
            {"covariates": ["x"]},
            "balance",
        ),
    ],
    ids=range(6),
)
def test_each_check_can_fail(frame, options, check):
    assert audit(log().assign(x=np.arange(1500) % 7), covariates=["x"], floor=0.1).ok
    assert check in failed(audit(frame, **options))


def test_propensities_that_vary_by_unit_are_checked_for_calibration():
    random = np.random.default_rng(0)
    chance = random.uniform(0.1, 0.9, 6000)
    frame = pd.DataFrame({"wave": np.arange(6000) // 1000, "arm": np.where(random.random(6000) < chance, "a", "b")})
    for logged, expected in ((chance, set()), (1 - chance, {"calibration"})):
        frame = frame.assign(p_a=logged, p_b=1 - logged, p=np.where(frame["arm"] == "a", logged, 1 - logged))
        assert failed(audit(frame)) == failed(audit(frame, propensity="p_*")) == expected


@pytest.mark.parametrize("pattern", audits.PATTERNS)
def test_each_pattern_is_detected_and_named(pattern):
    found = audits.detection(pattern, 100)
    assert found.failed >= 0.95
    assert found.named >= 0.8


def test_clean_logs_rarely_raise_an_alarm():
    assert audits.false_alarms(600, "independent") <= 0.01 + 2 * np.sqrt(0.01 / 600)


def test_analyze_withholds_aw_aipw_when_the_propensities_are_contradicted():
    frame = log()
    frame["p"] = np.roll(CHANCES, 1, 0)[frame["wave"] - 1, frame["arm"].map("abc".index)]
    result = analyze(frame, propensity="p")
    assert set(result.contrasts["method"]) == {"ols", "bols", "bols_pooled", "over_units"}
    assert "AW-AIPW is withheld: the data contradict the propensities in wave 1" in result.warnings[0]


def test_propensities_that_are_too_high_or_hide_a_late_arm_give_no_estimate():
    inflated = log().assign(p=np.random.default_rng(0).uniform(0.9, 0.99, 1500))
    assert failed(audit(inflated)) == {"calibration"}
    with pytest.raises(fieldwave.InputError, match="No valid estimate"):
        analyze(inflated, propensity="p")
    late = log(0, 1, np.array([[0.5, 0.5, 0]] * 1000 + [[0.25, 0.25, 0.5]] * 1000), (0.5, 0.5, 0.5))
    assert analyze(late, propensity="p").method is None
    assert abs(row(analyze(late, propensity="p_*"), "aw_aipw", "c")["z"]) < 2


def test_one_odd_propensity_is_a_fault_and_mixed_or_coarse_rounding_is_not():
    frame = log()
    assert failed(audit(frame.assign(p=frame["p"].mask(frame.index == 1499, 0.25)))) == {"constancy"}
    assert (
        analyze(
            frame.assign(p=np.where(frame.index % 2, frame["p"].round(3), frame["p"].round(4))), propensity="p"
        ).method
        == "bols"
    )
    assert audit(counted([3, 500, 497], np.repeat([0, 0.5, 0.5], [3, 500, 497]))).ok


@pytest.mark.parametrize(("mixed", "ok"), [(0.15, True), (0.45, False)])
def test_a_floor_that_was_mixed_in_passes_if_it_is_the_claimed_one(mixed, ok):
    random, rows, counts = np.random.default_rng(0), [], np.ones((2, 3))
    for wave in range(6):
        best = np.bincount(random.beta(counts[1], counts[0], (100_000, 3)).argmax(1), minlength=3) / 100_000
        p = (1 - mixed) * best + mixed / 3
        arm = random.choice(3, 300, p=p)
        y = (random.random(300) < np.array([0.2, 0.25, 0.27])[arm]) * 1
        np.add.at(counts, (y, arm), 1)
        rows.append(pd.DataFrame({"wave": wave, "arm": arm, "p": p[arm], "y": y}))
    options = {"arm": "arm", "wave": "wave", "propensity": "p", "outcome": "y", "rule": "thompson", "floor": 0.05}
    found = fieldwave.audit_log(pd.concat(rows), **options)
    assert (found.ok, "mixed in" in " ".join(found.findings["message"])) == (ok, ok)


def test_a_log_that_never_adapted_does_not_fit_an_adaptive_rule():
    frame = pd.DataFrame({"wave": np.arange(1200) // 200, "arm": np.arange(1200) % 2, "p": 0.5})
    frame["y"] = np.random.default_rng(0).random(1200) < 0.1 + 0.5 * frame["arm"]
    assert [audit(frame, rule="thompson", outcome="y").ok, audit(frame, rule="uniform").ok] == [False, True]


def results(found):
    return dict(zip(found.checks["check"], found.checks["result"], strict=True))


EQUAL = pd.DataFrame({"wave": np.arange(400) // 200, "arm": np.arange(400) % 2, "p": 0.5, "y": np.arange(400) // 2 % 2})


@pytest.mark.parametrize(
    ("frame", "options", "check"),
    [
        (EQUAL[:200], {"rule": "thompson", "outcome": "y"}, "rule"),
        (EQUAL, {"rule": "thompson", "outcome": "y", "burn_in": 2}, "rule"),
        (EQUAL.assign(y=EQUAL["y"].where(EQUAL["wave"] == 1)), {"rule": "thompson", "outcome": "y"}, "rule"),
        (EQUAL.assign(x=EQUAL["wave"]), {"covariates": "x"}, "balance"),
        (EQUAL, {"floor": 0}, "floor"),
        (EQUAL.drop_duplicates(["wave", "arm"]).assign(n=100), {"count": "n"}, "constancy"),
        (EQUAL.assign(wave=range(400)), {}, "sum"),
        (EQUAL.assign(p=50), {}, "counts"),
    ],
    ids=range(8),
)
def test_a_check_with_nothing_to_look_at_does_not_pass(frame, options, check):
    assert results(audit(EQUAL, rule="thompson", outcome="y", covariates="y", floor=0.1))[check] == "passed"
    found = audit(frame, **options)
    assert results(found)[check] == "not checked"
    assert check in found.verdict.partition("Not checked: ")[2]
    assert check not in set(found.findings["check"])


@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ({"outcome": "y"}, "--outcome"),
        ({"better": "lower"}, "--better"),
        ({"reference": 0}, "--reference"),
        ({"burn_in": 2}, "--burn-in"),
        ({"tolerance": 0.1}, "--tolerance"),
        ({"rule": "thompson", "outcome": "y", "reference": 0}, "--reference"),
        ({"rule": "uniform", "burn_in": 2}, "--burn-in"),
        ({"rule": "thompson"}, "--outcome"),
        ({"draw": "fixed", "propensity": "own"}, "--draw"),
    ],
)
def test_an_option_that_would_go_unused_is_refused(options, refused):
    frame = EQUAL.assign(own=np.linspace(0.4, 0.6, 400))
    assert audit(frame, better="higher", burn_in=1, tolerance=0.02).ok
    with pytest.raises(fieldwave.InputError, match=refused):
        audit(frame, **options)


def test_a_claim_of_no_floor_is_held_against_the_rule():
    frame = EQUAL.assign(y=EQUAL["arm"])
    frame.loc[200:, "arm"] = [0] * 20 + [1] * 180
    frame.loc[200:, "p"] = [0.1] * 20 + [0.9] * 180
    assert audit(frame, rule="thompson", outcome="y").ok
    assert failed(audit(frame, rule="thompson", outcome="y", floor=0)) == {"rule"}


def test_the_command_refuses_a_logs_options_with_a_folder_and_a_folders_with_a_log(tmp_path):
    assert "--floor is for the audit of a log" in cli("audit", tmp_path, "--floor", 0).stderr
    EQUAL.to_csv(tmp_path / "log.csv")
    command = ["audit", tmp_path / "log.csv", "--arm", "arm", "--wave", "wave", "--propensity", "p"]
    assert "--registered is for the audit of a folder" in cli(*command, "--registered", "").stderr
    assert "--registered is empty" in cli("audit", tmp_path, "--registered", "").stderr
