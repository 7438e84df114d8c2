"""Logs on which a plausible analysis is confidently wrong, each with its right answer. All are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fieldwave
from fieldwave.analysis.infer import infer
from fieldwave.methods.inference.attrition import lee_bounds
from fieldwave.methods.inference.heterogeneity import differs_by_wave
from fieldwave.methods.inference.statistic import Question
from tests.support.field import cli
from tests.support.logs import analyze, case, log, row
from tests.support.simulations.bounds import nominal, slack


def trial(random, sizes, rates, effects=0.0):
    """Two arms in equal shares. `rates` are the control's, by wave."""
    wave = np.repeat(np.arange(len(sizes)), sizes)
    treated = np.arange(len(wave)) % 2
    rate = np.broadcast_to(rates, len(sizes))[wave] + treated * np.broadcast_to(effects, len(sizes))[wave]
    return pd.DataFrame(
        {"wave": wave + 1, "arm": np.where(treated, "b", "a"), "y": 1.0 * (random.random(len(wave)) < rate)}
    )


def counts(successes, n):
    """One wave, with arms a, b and so on."""
    return pd.DataFrame({"wave": 1, "arm": list("abcdef")[: len(successes)], "y": successes, "n": n})


def covers(statistic, truth):
    found = statistic.infer(Question())
    return found.ci_low[1] <= truth <= found.ci_high[1]


def holds(found, truth):
    return found["ci_low"] <= truth <= found["ci_high"]


@pytest.mark.parametrize("blocks", ["pairs", "waves"])
def test_binary_matched_pairs(blocks):
    frame = trial(np.random.default_rng(0), [600], 0.3, 0.2).assign(pair=np.arange(600) // 2)
    result = analyze(frame, strata=["pair"]) if blocks == "pairs" else analyze(frame, wave="pair")
    differences = frame["y"].to_numpy().reshape(-1, 2) @ [-1, 1]
    assert result.verdict == "better"
    paired = stats.ttest_1samp(differences, 0).confidence_interval()
    assert (result.winner["ci_low"], result.winner["ci_high"]) == pytest.approx(paired, abs=0.005)


def test_continuous_matched_pairs_get_the_paired_t_test():
    random = np.random.default_rng(0)
    y = 3 * random.standard_normal((80, 1)) + random.standard_normal((80, 2)) + [0, 0.5]
    frame = pd.DataFrame({"wave": 1, "pair": np.arange(160) // 2, "arm": ["a", "b"] * 80, "y": y.ravel()})
    found, paired = row(analyze(frame, strata=["pair"]), "bols"), stats.ttest_rel(y[:, 1], y[:, 0])
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(paired.confidence_interval())


@pytest.mark.parametrize("propensity", [None, "p"])
def test_the_matched_pairs_file(shared, propensity):
    result = analyze(shared / "faults" / "matched_pairs.csv", strata=["pair"], propensity=propensity)
    assert row(result, result.method, "t")["se"] == pytest.approx(0.119, abs=0.0005)


def test_no_events_in_either_arm_is_unclear_within_seven_points():
    result = infer(case(trial(np.random.default_rng(0), [100], 0)))
    assert result.verdict == "unclear"
    assert "0.0 percentage points (95% interval −7.0 to 7.0)" in result.summary[0]


def test_the_headline_names_a_winner_that_holm_finds_though_a_rival_is_close():
    result = analyze(counts([320, 390, 389, 330, 335, 325], 2000), count="n")
    assert row(result, "bols")["p_adjusted"] < 0.05
    assert (result.verdict, result.winner["arm"]) == ("better", "b")
    assert 0 < result.winner["ci_low"] < row(result, "bols")["ci_low"]
    assert "19.5% under “b” and 16.0% under “a”, a difference of +3.5 percentage points" in result.summary[0]


@pytest.mark.parametrize(("margin", "verdict"), [(0.01, "better"), (0.04, "unclear"), (0.2, "unclear")])
def test_the_verdict_is_against_the_margin_and_a_smaller_gain_is_not_worse(margin, verdict):
    result = analyze(counts([320, 420], 2000), count="n", margin=margin)
    assert result.verdict == verdict
    assert f"the margin of {100 * margin:g} percentage points" in result.summary[0]


def test_one_success_in_a_starved_arm_is_no_proof():
    result = analyze(counts([50, 1], [10_000, 20]), count="n")
    assert result.verdict == "unclear"  # at the control's rate, one in ten such arms has a success


def test_tables_use_the_openings_unit(tmp_path):
    frame = counts([320, 420], 2000)
    page = analyze(frame, count="n").save(tmp_path).read_text("utf-8")
    frame.to_csv(tmp_path / "log.csv", index=False)
    printed = cli("analyze", tmp_path / "log.csv", "--outcome", "y", "--arm", "arm", "--wave", "wave", "--count", "n")
    for text in (page, printed.stdout, (tmp_path / "tables" / "contrasts.md").read_text("utf-8")):
        assert "(points)" in text
        assert "0.050" not in text
    assert pd.read_csv(tmp_path / "contrasts.csv")["estimate"][0] == pytest.approx(0.05)


def test_aw_aipw_is_not_offered_as_a_second_opinion():
    result = analyze(log(), propensity="p")
    assert "no second opinion" in result.to_html()
    assert "aw_aipw" not in set(result.headline()[1]["method"])


def test_an_effect_that_fades_at_scale_is_flagged_and_given_over_units():
    sizes = [300] * 4 + [5000] * 2
    cells = [
        (wave, arm, size // 2, round(size / 2 * (0.2 + 0.08 * (arm == "b" and wave < 4))))
        for wave, size in enumerate(sizes)
        for arm in "ab"
    ]
    result = analyze(pd.DataFrame(cells, columns=["wave", "arm", "n", "y"]), count="n")
    assert row(result, "over_units")["estimate"] == pytest.approx(0.08 * 1200 / 11_200)
    assert "an average over 6 waves" in " ".join(result.summary)
    assert any("differs between waves" in warning for warning in result.warnings)


@pytest.mark.slow
def test_an_effect_that_holds_is_seldom_flagged():
    random = np.random.default_rng(0)
    trials = (trial(random, [100, 300, 900, 200, 1500], [0.3, 0.25, 0.2, 0.1, 0.1], 0.03) for _ in range(500))
    assert np.mean([differs_by_wave(case(each).estimators.pairs, 1) < 0.05 for each in trials]) < 0.05 + slack(500)


@pytest.mark.slow
@pytest.mark.parametrize("size", [200, 1000])
def test_a_few_large_gifts_cover_or_are_called_thin(size):
    random = np.random.default_rng(size)
    honest = []
    for _ in range(500):
        giving = np.tile([0.1, 0.01], size)
        gifts = (random.random(2 * size) < giving) / giving * random.lognormal(-0.045, 0.3, 2 * size)
        found = case(pd.DataFrame({"wave": 1, "arm": ["a", "b"] * size, "y": gifts}))
        honest.append(found.thin or covers(found.estimators.statistic, 0))
    assert np.mean(honest) > 0.95 - slack(500)


def test_the_file_whose_last_wave_alone_was_surveyed(shared):
    frame = pd.read_csv(shared / "faults" / "surveyed_last_wave.csv")
    surveyed = frame.dropna(subset="adopted")
    whole, last = (analyze(each, outcome="adopted", propensity="p_*") for each in (frame, surveyed))
    pd.testing.assert_frame_equal(whole.contrasts, last.contrasts)
    assert [whole.winner[name] for name in ("estimate", "ci_low", "ci_high")] == pytest.approx(
        [0.148, 0.067, 0.228], abs=0.003
    )


def by_unit(random, sizes, rate, effect, low=0.3):
    """Each unit has its own propensity, which goes with its outcome."""
    wave = np.repeat(np.arange(len(sizes)), sizes)
    keen = random.random(len(wave)) < 0.5
    chance = np.where(keen, 1 - low, low)
    treated = random.random(len(wave)) < chance
    y = 1.0 * (random.random(len(wave)) < rate * (1 + keen) + effect * treated)
    return pd.DataFrame({"wave": wave, "arm": np.where(treated, "b", "a"), "p_a": 1 - chance, "p_b": chance, "y": y})


@pytest.mark.slow
def test_waves_that_are_hardly_surveyed_shrink_nothing():
    random = np.random.default_rng(0)
    held = []
    for _ in range(500):
        frame = by_unit(random, [400] * 4, 0.15, 0.15)
        frame["y"] = frame["y"].mask((frame["wave"] < 3) & (random.random(len(frame)) > 0.01))
        held.append(covers(case(frame, propensity="p_*").estimators.statistic, 0.15))
    assert np.mean(held) == nominal(500)


def test_secondary_outcomes_and_subgroups_leave_out_their_own_blank_waves():
    frame = by_unit(np.random.default_rng(1), [500] * 3, 0.15, 0.15).assign(region=lambda rows: rows.index % 2)
    frame["later"] = frame["y"].mask(frame["wave"] < 2)
    last = analyze(frame.query("wave == 2"), propensity="p_*", subgroups=["region"])
    secondary = analyze(frame, propensity="p_*", secondary=["later"]).secondary.iloc[0]
    assert secondary["estimate"] == pytest.approx(
        analyze(frame.query("wave == 2"), propensity="p_*").winner["measured"]
    )
    assert secondary["n"] + secondary["n_reference"] == 500
    pd.testing.assert_frame_equal(
        analyze(frame, outcome="later", propensity="p_*", subgroups=["region"]).subgroups, last.subgroups
    )


def test_a_secondary_outcome_without_values_is_named():
    result = analyze(log().assign(later=np.nan), secondary=["later"])
    assert result.secondary is None
    assert any("“later” has no values" in warning for warning in result.warnings)


@pytest.mark.parametrize("propensity", [None, "p"])
@pytest.mark.parametrize(("shares", "word"), [([1 / 3] * 3, "equal"), ([0.2, 0.2, 0.6], "fixed")])
def test_a_plain_trial_did_not_adapt(shares, word, propensity):
    summary = analyze(log(chances=np.array([shares] * 5)), propensity=propensity).summary
    assert summary[-1].startswith("Nothing adapted")
    assert summary[-1].endswith(f"the shares were {word} throughout.")
    assert analyze(log(), propensity=propensity).summary[-1].startswith("Adapting changed")


@pytest.mark.parametrize("propensity", [None, "p"])
def test_shares_were_not_equal_throughout_if_an_arm_was_dropped(propensity):
    frame = log(chances=np.array([[1 / 3] * 3] * 2 + [[0.5, 0, 0.5]] * 3))
    sentence = analyze(frame, propensity=propensity).summary[-1]
    assert sentence.startswith("Not every wave offered “b”.")
    assert "throughout" not in sentence


@pytest.mark.parametrize("propensity", ["p_*", "p"])
def test_no_winner_rests_on_one_heavy_weight(propensity):
    frame = by_unit(np.random.default_rng(2), [2000] * 4, 0.003, 0)
    frame.loc[4000, ["arm", "p_a", "p_b", "y"]] = "b", 0.9994, 0.0006, 1
    result = analyze(frame.assign(p=frame["p_b"].where(frame["arm"] == "b", frame["p_a"])), propensity=propensity)
    assert (result.verdict, result.thin) == ("unclear", True)
    assert result.summary[0].startswith("The data are too thin")
    assert result.values[["estimate", "ci_low", "ci_high"]].stack().dropna().between(0, 1).all()


@pytest.mark.parametrize("waves", ["one", "of one unit"])
def test_covariates_are_used_whatever_the_waves(waves):
    frame = log(size=1000, chances=np.full((1, 2), 0.5), means=(0, 0.2), sd=1, arms="ab")
    frame["x"] = np.random.default_rng(9).standard_normal(1000)
    frame = frame.assign(y=frame["y"] + 2 * frame["x"], wave=1 if waves == "one" else frame.index)
    plain, adjusted = (analyze(frame, propensity="p_*", covariates=names) for names in ([], ["x"]))
    assert row(adjusted, adjusted.method)["se"] == pytest.approx(row(plain, plain.method)["se"] / 5**0.5, rel=0.15)
    assert holds(adjusted.winner, 0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "forest"}, "--learner does nothing without --targeting"),
        ({"horizon": 9}, "--horizon does nothing without --floor-decay"),
        ({"floor_decay": 0.5}, "--floor-decay does nothing without --propensity"),
        ({"sd": "p"}, "--sd does nothing without --count"),
        ({"sd": "p", "count": "wave", "secondary": ["p"]}, "cannot be given as means"),
        ({"unit": "name", "cluster": "name"}, "cannot be combined"),
        ({"covariates": ["name"]}, "no value of 'name' is shared"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(options, message):
    with pytest.raises(fieldwave.InputError, match=message):
        analyze(log().assign(name=lambda rows: "n" + rows.index.astype(str)), **options)


def panel_of_people(random, people=120, waves=5, keep_arm=True):
    person, wave = np.indices((people, waves)).reshape(2, -1)
    treated = person % 2 if keep_arm else random.integers(2, size=len(person))
    y = random.standard_normal(people)[person] + random.standard_normal(len(person)) + 0.3 * treated
    return pd.DataFrame({"id": person, "wave": wave, "arm": np.where(treated, "b", "a"), "y": y})


def test_people_who_keep_their_arm_get_the_t_test_on_their_means():
    frame = panel_of_people(np.random.default_rng(0))
    means = frame.groupby(["arm", "id"])["y"].mean()
    expected = stats.ttest_ind(means["b"], means["a"]).confidence_interval()
    found = analyze(frame, unit="id").winner
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(expected, abs=0.005)
    assert any("“id” always have the same arm" in warning for warning in analyze(frame).warnings)
    with pytest.raises(fieldwave.InputError, match="--unit"):
        analyze(frame, cluster="id")


@pytest.mark.slow
@pytest.mark.parametrize("keep_arm", [True, False])
def test_people_in_several_waves_cover(keep_arm):
    random = np.random.default_rng(1)
    cases = (case(panel_of_people(random, keep_arm=keep_arm), unit="id") for _ in range(500))
    held = [covers(each.estimators.statistic, 0.3) for each in cases]
    assert np.mean(held) == nominal(500)


def schools(random, count=400):
    """Clusters of 4 gain 0.6, and clusters of 60 lose 0.18. So a cluster gains 0.21, and a person loses 0.13."""
    size = random.choice([4, 60], count)
    school = np.repeat(np.arange(count), size)
    effect = np.where(size == 4, 0.6, -0.18)[school] * (school % 2)
    y = effect + 0.2 * random.standard_normal(count)[school] + random.standard_normal(len(school))
    return pd.DataFrame({"school": school, "wave": school // 100, "arm": np.where(school % 2, "b", "a"), "y": y})


def test_clusters_are_said_to_count_once_and_the_effect_on_a_person_is_given_too():
    result = analyze(schools(np.random.default_rng(0)), cluster="school")
    assert result.verdict == "better"
    assert "per cluster" in result.summary[0]
    assert "But per person, the difference is −0.1" in result.summary[0]


@pytest.mark.slow
def test_the_effect_on_a_person_covers():
    random = np.random.default_rng(1)
    found = (case(schools(random, 200), cluster="school").estimators.over_people() for _ in range(500))
    assert np.mean([covers(each, (4 * 0.6 - 60 * 0.18) / 64) for each in found]) == nominal(500)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_lee_bounds_hold_the_truth_where_it_lies_on_a_bound(binary):
    """The further 3% who report under one arm are its highest, and the effect is 0."""
    random = np.random.default_rng(0)
    held = []
    for _ in range(500):
        score = random.standard_normal(1600)
        control = np.arange(1600) % 2 == 0
        missing = (random.random(1600) < 0.1) | (control & (score > stats.norm.isf(1 / 30)))
        y = np.where(missing, np.nan, score > 0 if binary else score)
        frame = pd.DataFrame({"wave": np.arange(1600) // 400, "arm": np.where(control, "a", "b"), "y": y})
        found = lee_bounds(case(frame).log, 0, Question())
        held.append(found.lee_low[1] <= 0 <= found.lee_high[1])
    assert 0.95 <= np.mean(held) < 0.995


def test_undeclared_strata_are_named_and_other_columns_are_not():
    poor = log(1, 1000, np.array([[0.8, 0.2]] * 4), (0.1, 0.1), arms="ab").assign(district="poor")
    rich = log(2, 1000, np.array([[0.2, 0.8]] * 4), (0.5, 0.5), arms="ab").assign(district="rich")
    frame = pd.concat([poor, rich])[["wave", "arm", "y", "district"]]
    frame = frame.assign(
        age=np.arange(8000) * 7 % 61, label=frame["arm"] + "!", id=np.random.default_rng(0).permutation(8000)
    )
    assumption, doubt = analyze(frame).warnings[:2]
    assert "assume that all units of a wave had the same chance of each arm" in assumption
    assert "shares differ by “district”. " in doubt
    assert not any("shares differ" in warning for warning in analyze(frame, strata=["district"]).warnings)


def test_recent_waves_that_are_far_less_complete_are_held_back():
    random = np.random.default_rng(0)
    frame = trial(random, [1000] * 8, 0.3)
    so_far = np.array([1, 1, 1, 1, 1, 0.85, 0.5, 0.2])[frame["wave"] - 1]
    quick = (frame["arm"] == "b") & (frame["y"] == 1)  # these come in at once
    frame["y"] = frame["y"].where(quick | (random.random(8000) < so_far))
    result = analyze(frame)
    pd.testing.assert_frame_equal(result.contrasts, analyze(frame.query("wave <= 5")).contrasts)
    assert any("Held back as incomplete: 3 waves, from “6” on" in warning for warning in result.warnings)
    assert (result.verdict, analyze(frame, all_waves=True).verdict) == ("unclear", "better")


@pytest.mark.parametrize("complete", [[0.6] * 6, [0.9, 0.9, 0.9, 0.2, 0.9, 0.9], [0.1, 0.3, 0.5, 0.7, 0.9, 0.9]])
def test_other_gaps_hold_no_wave_back(complete):
    random = np.random.default_rng(0)
    frame = trial(random, [500] * 6, 0.3)
    frame["y"] = frame["y"].where(random.random(3000) < np.array(complete)[frame["wave"] - 1])
    assert analyze(frame).n == frame["y"].count()


def test_a_clear_leader_is_tested_by_itself_only_if_that_is_asked_for():
    """The reference is starved, so its own noise is most of every contrast's."""
    frame = counts([12, 1200, 150, 140, 145, 150], [100, 5500, 1000, 1000, 1000, 1000])
    by_holm, as_leader = (analyze(frame, count="n", test_leader=asked) for asked in (False, True))
    assert (by_holm.verdict, as_leader.verdict) == ("unclear", "better")
    assert row(as_leader, "bols")["p_adjusted"] == pytest.approx(row(as_leader, "bols")["p"] / 0.7)
    assert by_holm.winner["ci_low"] < 0 < as_leader.winner["ci_low"]


def cells_of(random, cells):
    """Rows without an effect, from (wave, block, arm, size, deviation)."""
    wave, block, arm, size, deviation = (np.array(each) for each in zip(*cells, strict=True))
    frame = pd.DataFrame({"wave": wave, "block": block, "arm": arm}).loc[np.repeat(np.arange(len(size)), size)]
    return frame.assign(y=np.repeat(deviation, size) * random.standard_normal(size.sum()))


UNLIKE_CELLS = {
    "noisy pairs among larger blocks": [
        (1, block, arm, 1 if block < 50 else 5, 3 if block < 50 else 1) for block in range(70) for arm in "ab"
    ],
    "the scarce arm is the noisy one": [
        (1, 0, "a", 60, 3),
        (1, 0, "b", 540, 1),
        (2, 0, "a", 540, 1),
        (2, 0, "b", 60, 3),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", UNLIKE_CELLS)
def test_cells_whose_spread_is_unlike_their_arms_and_their_waves_cover(name):
    random = np.random.default_rng(0)
    cases = (case(cells_of(random, UNLIKE_CELLS[name]), strata=["block"]) for _ in range(500))
    assert np.mean([covers(each.estimators.statistic, 0) for each in cases]) == nominal(500)


def test_a_rate_that_is_far_higher_where_its_arm_is_scarce_has_its_own_error():
    cells = {
        "wave": [1, 1, 2, 2],
        "arm": ["a", "b"] * 2,
        "n": [40_000, 40_000, 79_000, 1000],
        "y": [800, 800, 1580, 500],
    }
    frame = pd.DataFrame(cells)
    rate = frame["y"] / frame["n"]
    weight = np.sqrt([40_000 * 40_000, 79_000 * 1000]).repeat(2)
    neyman = np.sqrt((weight**2 * rate * (1 - rate) / frame["n"]).sum()) / weight[::2].sum()
    assert row(analyze(frame, count="n"), "bols")["se"] == pytest.approx(neyman, rel=0.03)


def test_subgroups_leave_the_headline_alone():
    frame = log().assign(opened=lambda rows: np.maximum(rows["y"], rows.index % 4 == 0))
    assert analyze(frame, subgroups=["opened"]).summary == analyze(frame).summary


def test_a_secondary_outcome_is_warned_about_as_the_primary_would_be():
    frame = log(size=600).assign(lopsided=lambda rows: rows["y"].mask((rows["arm"] == "b") & (rows.index % 3 == 0)))
    frame["slow"] = frame["y"].mask((frame["wave"] == 5) & (frame.index % 5 > 0))
    lopsided, slow = (text for text in analyze(frame, secondary=["lopsided", "slow"]).warnings if "secondary" in text)
    assert "“lopsided” is missing more often in some arms" in lopsided
    assert "“slow” is far less complete from wave “5” on" in slow


def test_people_who_were_randomized_once_pass_the_checks_as_one_draw_each():
    random = np.random.default_rng(3)
    person, wave = np.indices((100, 12)).reshape(2, -1)
    treated = (np.arange(100) < 58)[person]  # which is within chance of a half for 100 people, but not for 1,200
    frame = pd.DataFrame({"id": person, "wave": wave, "arm": np.where(treated, "b", "a"), "p": 0.5})
    frame = frame.assign(y=random.standard_normal(1200), town=(person % 7 > 3 - (person < 20)))
    result = analyze(frame, unit="id", propensity="p")
    assert "aw_aipw" in set(result.contrasts["method"])
    assert not any("shares differ" in text for text in analyze(frame, unit="id").warnings)


@pytest.mark.slow
def test_covariates_do_not_leak_a_persons_own_outcomes():
    random = np.random.default_rng(0)
    held = []
    for _ in range(500):
        frame = panel_of_people(random, people=60, waves=4)
        noise = pd.DataFrame(random.integers(2, size=(60, 12))[frame["id"]]).add_prefix("x")
        held.append(covers(case(frame.join(noise), unit="id", covariates=list(noise)).estimators.statistic, 0.3))
    assert np.mean(held) == nominal(500)
