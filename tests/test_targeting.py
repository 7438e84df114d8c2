import numpy as np
import pandas as pd
import pytest

import fieldwave
from benchmarks import targeting
from fieldwave.methods.cohorts import cohort_of
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies import value
from fieldwave.methods.simulation.contextual import run_study
from tests.field import cli, people
from tests.logs import analyze

PERSONAL = {"roster": {"covariates": ["age", "town"]}, "waves": {"count": 4, "size": 300}}


def roster(count=1200, start=0, towns=("north", "south")):
    random = np.random.default_rng(start)
    return people(count, start, age=random.choice([*range(18, 70), None], count), town=random.choice(towns, count))


def by_town(rows):
    return np.where(rows["arm"] == np.where(rows["town"] == "north", "short", "personal"), 0.7, 0.2)


def foreign(seed=0, rows=4000, effect=1.0):
    """Arm b helps those with x above 0 and harms the others; propensities depend on x and on the wave."""
    random = np.random.default_rng(seed)
    x, wave = random.normal(size=rows), np.arange(rows) * 5 // rows
    chance = 0.5 + 0.08 * wave * np.sign(x)
    treated = random.random(rows) < chance
    columns = {"arm": np.where(treated, "b", "a"), "y": x + effect * treated * np.sign(x) + random.normal(size=rows)}
    return pd.DataFrame(
        {"wave": wave, "x": x, "p_a": 1 - chance, "p_b": chance, "rule": np.where(x > 0, "b", "a")} | columns
    )


@pytest.mark.parametrize(
    "rule", [{"kind": "tree_bagging", "evaluation": 1}, {"kind": "linear_thompson", "balanced": True}]
)
def test_a_contextual_study_learns_proves_and_applies_its_policy(field, tmp_path, rule):
    study = field(units=roster(), rule=rule, **PERSONAL)
    report = study.complete(by_town)
    assert report["audit"]["findings"] == []
    assert "bols" not in {row["method"] for row in report["contrasts"]}
    assert report["summary"][0].startswith("Targeting helps")
    difference = report["targeting"][2]
    assert difference["ci_low"] < 0.25 < difference["ci_high"]
    assert (report["policy"]["tested_on"], difference["weights"]) == (
        ("wave 4", "by wave") if "evaluation" in rule else ("waves 3 to 4", "contextual")
    )
    data = pd.read_csv(study.root / "reports" / "data.csv")
    assert data[["p_control", "p_short", "p_personal"]].sum(axis=1).to_numpy() == pytest.approx(1)

    roster(50, 5000, ("north", "south", "east")).to_csv(tmp_path / "new.csv", index=False)
    assert "'town' is blank or unseen" in cli("apply", study.root, tmp_path / "new.csv", tmp_path / "out.csv").stdout
    assert by_town(pd.read_csv(tmp_path / "out.csv").query("town != 'east'")).mean() > 0.65
    with pytest.raises(fieldwave.InputError, match="no column 'town'"):
        fieldwave.apply_policy(study.root, roster(5).drop(columns="town"))

    fieldwave.erase(study.root, study.listed(2)["id"][0])
    assert study.faults() == set()


def test_new_categories_are_counted_and_an_absent_column_is_refused(field):
    study = field(
        units=roster(300),
        rule={"kind": "linear_thompson"},
        **PERSONAL | {"roster": {"covariates": ["age", "town"], "top_ups": True}},
    )
    study.run()
    study.respond(1, by_town)
    study.set_roster(roster(300, 300, ["east"]).drop(columns="age"))
    assert "no column 'age'" in cli("run", study.root).stderr
    study.set_roster(roster(300, 300, ["east"]))
    assert "'town' is blank, rare or new for 300 members." in study.run().notes
    assert study.faults() == set()


def test_linear_thompson_matches_draws_from_its_posterior():
    plan, random = targeting.contextual("linear_thompson"), np.random.default_rng(0)
    history = run_study(plan, targeting.population("linear"), random).history
    history = history.where(history.wave < 1)
    engine = Engine(plan.model_copy(update={"rule": plan.rule.model_copy(update={"floor": 1e-9})}))
    _, weights, _ = engine.contextual_weights(history, cohort_of(targeting.CODES[[77]], 8), 2)
    x, new = (
        np.column_stack([np.ones(len(codes)), (codes - 2) / np.sqrt(2)])
        for codes in (history.codes, targeting.CODES[[77]])
    )
    y, fits, squares = history.outcome - history.outcome.mean(), [], history.outcome.var()
    for arm in range(8):
        own = history.arm == arm
        inverse = np.linalg.inv(x[own].T @ x[own] + np.diag([0.25, 8, 8, 8, 8]))
        fits.append((inverse @ x[own].T @ y[own], inverse))
        squares += np.square(y[own] - x[own] @ fits[-1][0]).sum()
    draws = [random.multivariate_normal(mean, squares / len(y) * inverse, 200_000) @ new[0] for mean, inverse in fits]
    assert weights[0] / 1e9 == pytest.approx(np.bincount(np.argmax(draws, 0), minlength=8) / 200_000, abs=0.005)


def test_contextual_weights_match_the_papers_formula_on_a_square_matrix():
    random = np.random.default_rng(0)
    wave, score, hardness = (
        np.repeat(np.arange(4), [5, 9, 3, 7]),
        random.normal(size=24),
        random.uniform(1, 20, (4, 24)),
    )
    h = hardness[wave] ** -0.5  # h[t, s]: the weight of step t at the covariates of step s
    z = h.sum(0)
    terms = np.diag(h) / z * score
    variance = sum((terms[t] - sum(h[t, s] / z[s] * terms[s] for s in range(24))) ** 2 for t in range(24))
    assert np.ravel(value.contextual_value(score, wave, hardness).at(0)) == pytest.approx(
        [terms.sum(), np.sqrt(variance)]
    )


@pytest.mark.parametrize("kind", ["four groups", "none"])
def test_policy_intervals_cover_and_no_heterogeneity_is_rarely_claimed(kind):
    *held, claimed = targeting.intervals(kind, "linear_thompson", 100)
    assert min(held) > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 100)
    assert claimed <= 0.05 if kind == "none" else claimed > 0.1


def test_tree_bagging_learns_as_well_as_a_plain_trial_with_less_regret():
    (plain_gain, plain_regret), (gain, regret) = (
        targeting.learned("four groups", rule, 12) for rule in ("uniform", "tree_bagging")
    )
    assert gain[0] > plain_gain[0] - 2 * np.hypot(gain[1], plain_gain[1])
    assert regret[0] < 0.85 * plain_regret[0]


def test_any_policy_can_be_valued_from_a_foreign_log():
    frame, options = (
        foreign(),
        {"policy": "rule", "against": "a", "outcome": "y", "arm": "arm", "wave": "wave", "covariates": ["x"]},
    )

    def replay(wave):
        return 0.5 + 0.08 * int(wave) * np.sign(frame[["x"]].to_numpy()) * [-1, 1]

    one_column = frame.assign(p=frame["p_b"].where(frame["arm"] == "b", frame["p_a"]))
    results = [
        fieldwave.evaluate_policy(one_column, **options, **more).iloc[2]
        for more in ({"propensity": "p"}, {"propensity": "p_*"}, {"propensity": "p_*", "replay": replay})
    ]
    assert [row["weights"] for row in results] == ["equal", "by wave", "contextual"]
    assert all(row["ci_low"] < 0.5 < row["ci_high"] and row["se"] < 0.03 for row in results)


@pytest.mark.parametrize("learner", ["linear", "forest"])
def test_conditional_effects_rank_people_and_the_curves_show_it(learner):
    frame = foreign()
    result = analyze(frame, propensity="p_*", covariates=["x"], targeting=True, learner=learner)
    assert np.corrcoef(result.conditional_effects["effect_b"], np.sign(frame["x"]))[0, 1] > 0.75
    half = result.prioritising.query("budget == 0.5").set_index("measure")
    assert list(half["estimate"]) == pytest.approx([0.5, 1], abs=0.2)
    assert result.prioritising["p"].iloc[-1] < 1e-6


def test_the_curves_and_rate_cover():
    held, random = [], np.random.default_rng(0)
    truth = {"qini": 0.375, "toc": 0.25, "rate": [0.25, 1 / 12]}  # for an effect that is uniform on 0 to 1
    for _ in range(1000):
        effect = random.random(500)
        curves = value.prioritising(
            effect + 2 * random.normal(size=500), effect, np.zeros(500, int), np.ones(500), np.array([0.5])
        )
        found = {name: curve.infer(Question()) for name, curve in curves.items()}
        held.append(
            np.concatenate([(each.ci_low < truth[name]) & (truth[name] < each.ci_high) for name, each in found.items()])
        )
    assert np.mean(held, 0) == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / 1000))


def test_plan_compares_contextual_designs_on_a_pilot(field):
    pilot = roster(900).assign(arm=["control", "short", "personal"] * 300)
    pilot["outcome"] = (np.random.default_rng(0).random(900) < by_town(pilot)) * 1
    found = fieldwave.plan(field(rule={"kind": "tree_bagging"}, **PERSONAL).root, pilot=pilot, replicates=4)
    designs = found.designs.set_index("rule")
    assert designs["mean_outcome"].idxmax() == found.recommended == "linear_thompson"
    assert designs["mean_outcome"]["tree_bagging"] > designs["mean_outcome"]["uniform"] + 0.03
    assert "<svg" in found.to_html()


def test_waves_without_outcomes_prove_nothing():
    frame, options = foreign(effect=0), {"outcome": "y", "arm": "arm", "wave": "wave", "propensity": "p_*"}
    blank = frame.assign(y=frame["y"].mask(frame["wave"] >= 3))
    assert "not tested" in analyze(blank, propensity="p_*", covariates=["x"], targeting=True).summary[0]
    part, whole = (
        fieldwave.evaluate_policy(each, policy="rule", **options) for each in (frame[frame["wave"] < 3], blank)
    )
    pd.testing.assert_frame_equal(part, whole)
    with pytest.raises(fieldwave.InputError, match="cannot be valued"):
        fieldwave.evaluate_policy(frame.assign(y=frame["y"].mask(frame["arm"] == "b")), policy="b", **options)
    none = fieldwave.evaluate_policy(frame.assign(y=0), policy="b", **options)
    assert none["ci_high"][0] == pytest.approx(3 / 2000, rel=0.15)


def test_a_policy_under_evaluation_is_safe_from_amendments_and_applies_to_people_without_a_past(field):
    design = {"roster": {"covariates": ["town"], "repeat": {}}, "waves": {"count": 3, "size": 300}}
    study = field(units=roster(300), rule={"kind": "linear_thompson", "evaluation": 2}, **design)
    for wave in (1, 2):
        study.run()
        study.respond(wave, by_town)
    study.edit(retired=["short"])
    assert "under evaluation" in cli("amend", study.root, "--reason", "why not").stderr
    study.edit(retired=None)
    study.complete(by_town)
    assert by_town(fieldwave.apply_policy(study.root, roster(40, 900))).mean() > 0.6
