"""Each estimator against a slow, obvious implementation, and the cases that have broken other tools."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import fieldwave
from fieldwave.methods.inference.adjust import predictions
from fieldwave.methods.inference.means import restricted_rates
from fieldwave.methods.inference.statistic import Normal, Question, holm
from fieldwave.methods.inference.winner import allow_for_pick
from tests.support.logs import CHANCES, analyze, case, log, row

COLUMNS = ["estimate", "se", "ci_low", "ci_high"]


def slow_contrast(frame, weighted):
    cells = frame.groupby(["wave", "arm"]).y
    n, mean, squares = cells.size().unstack(), cells.mean().unstack(), (cells.var() * (cells.size() - 1)).unstack()
    freedom = n - 1
    prior = 10 * squares.sum().sum() / freedom.sum().sum()
    scale = pd.Series(1.0, n.index)
    for _ in range(5):
        variance = squares.sum() / freedom.mul(scale, axis=0).sum()
        scale = (squares.sum(axis=1) + prior) / ((freedom * variance).sum(axis=1) + prior)
    variance = squares.sum() / freedom.mul(scale, axis=0).sum()
    size, p = n.sum(axis=1), frame.groupby(["wave", "arm"]).p.first().unstack()
    h = size / np.sqrt(1 / p.a + 1 / p.b) if weighted else np.sqrt(size * n.a * n.b / (n.a + n.b))
    total = 0
    for arm in "ab":
        modelled, own = h**2 * scale * variance[arm] / n[arm], h**2 * squares[arm] / freedom[arm] / n[arm]
        own_freedom = modelled.sum() ** 2 / (modelled**2 / freedom[arm]).sum()
        total += (own_freedom * own.sum() + 10 * modelled.sum()) / (own_freedom + 10)
    return h @ (mean.b - mean.a) / h.sum(), np.sqrt(total) / h.sum()


def test_weighting_by_each_units_propensity_matches_a_loop_over_rows():
    random = np.random.default_rng(0)
    chance = random.uniform(0.2, 0.8, 200)
    frame = pd.DataFrame({"wave": np.arange(200) // 100, "p_a": 1 - chance, "p_b": chance})
    frame["arm"] = np.where(random.random(200) < chance, "b", "a")
    frame["y"] = random.standard_normal(200) + 3 * frame.wave + (frame.arm == "b")
    rest = frame.y - frame.groupby("arm").y.transform("mean")
    terms = {"a": [], "b": []}
    for index, unit in frame.iterrows():
        wave = frame[frame.wave == unit.wave]
        before = rest[:100].mean() if unit.wave else 0
        level = (rest[wave.index].drop(index).sum() + 5 * before) / (99 + 5)
        h = ((1 / wave.p_a).mean() + (1 / wave.p_b).mean()) ** -0.5
        terms[unit.arm].append((h / unit[f"p_{unit.arm}"], unit.y - level))
    means, variance = {}, 0
    for arm, (weight, y) in ((arm, np.array(rows).T) for arm, rows in terms.items()):
        weight = weight / weight.sum()
        means[arm] = weight @ y
        variance += weight**2 @ (y - means[arm]) ** 2 / (1 - weight @ weight)
    found = row(analyze(frame, propensity="p_*"), "aw_aipw")
    assert (found["estimate"], found["se"]) == pytest.approx((means["b"] - means["a"], np.sqrt(variance)))


def test_a_balanced_binary_trial_has_the_score_interval():
    found = row(analyze(pd.DataFrame({"wave": 1, "arm": ["a", "b"], "y": [450, 550], "n": 1000}), count="n"), "bols")
    expected = confint_proportions_2indep(550, 1000, 450, 1000, method="score", correction=False)
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["bols", "aw_aipw"])
def test_continuous_contrasts_match_a_loop_over_waves(method):
    frame = pd.concat([log(sd=2, size=100), log(1, sd=1, size=900).assign(wave=lambda rows: rows.wave + 5)])
    frame["y"] = frame.y.clip(-2, 2.5)
    found = row(analyze(frame, propensity="p"), method)
    assert (found["estimate"], found["se"]) == pytest.approx(slow_contrast(frame, method == "aw_aipw"), rel=1e-10)


def test_ols_matches_statsmodels():
    frame = log(sd=2)
    fit, found = smf.ols("y ~ arm", frame).fit(cov_type="HC2"), row(analyze(frame), "ols")
    assert (found["estimate"], found["se"]) == pytest.approx((fit.params["arm[T.b]"], fit.bse["arm[T.b]"]))


@pytest.mark.parametrize(("a", "b", "odds", "difference"), [(0.3, 0.1, 2, 0.05), (0, 0, 1, 0.1), (1, 0.4, 0.1, -0.3)])
def test_restricted_rates_maximise_the_likelihood(a, b, odds, difference):
    def loss(p):
        return -(
            a * np.log(p)
            + (1 - a) * np.log(1 - p)
            + odds * (b * np.log(p - difference) + (1 - b) * np.log(1 - p + difference))
        )

    best = optimize.minimize_scalar(loss, bounds=(max(0, difference), min(1, 1 + difference)), options={"xatol": 1e-10})
    assert restricted_rates(*map(np.array, (a, b, odds, difference)))[0] == pytest.approx(best.x, abs=1e-6)


@pytest.mark.parametrize("method", ["ipw", "aipw", "aw_aipw_constant"])
def test_a_contrasts_score_is_the_difference_of_the_arms_scores(method):
    frame, terms = log(sd=1), {}
    for arm in "ac":
        earlier = frame.wave.map(lambda t, arm=arm: frame.y[(frame.wave < t) & (frame.arm == arm)].mean()).fillna(0)
        model = earlier * (method != "ipw")
        score = model + (frame.arm == arm) * (frame.y - model) / frame[f"p_{arm}"]
        weight = frame[f"p_{arm}"] ** (0.5 * (method == "aw_aipw_constant"))
        value = np.average(score, weights=weight)
        terms[arm] = value, weight * (score - value) / weight.sum()
    found = row(analyze(frame, propensity="p_*"), method, "c")
    assert found["estimate"] == pytest.approx(terms["c"][0] - terms["a"][0])
    assert found["se"] == pytest.approx(np.linalg.norm(terms["c"][1] - terms["a"][1]))


def test_a_constant_added_to_every_outcome_and_the_order_of_rows_change_nothing():
    frame = log(sd=1).assign(y=lambda rows: np.exp(rows.y))
    one, other = (
        analyze(each, propensity="p") for each in (frame, frame.assign(y=frame.y + 1e4).sample(frac=1, random_state=0))
    )
    for method in ("bols", "aw_aipw"):
        assert list(row(one, method)[COLUMNS]) == pytest.approx(list(row(other, method)[COLUMNS]), abs=1e-7)


@pytest.mark.parametrize("sd", [None, 1.0])
def test_counts_by_wave_and_arm_give_the_rows_result(sd):
    frame = log(sd=sd)
    counts = frame.groupby(["wave", "arm", "p"]).y.agg(n="size", y="mean" if sd else "sum", s="std").reset_index()
    rows, counted = analyze(frame, propensity="p"), analyze(counts, propensity="p", count="n", sd="s" if sd else None)
    pd.testing.assert_frame_equal(rows.contrasts, counted.contrasts)


@pytest.mark.parametrize("sd", [None, 1.0])
def test_level_margin_and_reference_agree_with_each_other(sd):
    frame = log(sd=sd)
    found = row(analyze(frame, level=0.8), "bols")
    assert row(analyze(frame, margin=found["ci_low"]), "bols")["p"] == pytest.approx(0.2, abs=1e-6)
    turned = row(analyze(frame, level=0.8, reference="b"), "bols", "a")
    assert (turned["ci_low"], turned["ci_high"]) == pytest.approx((-found["ci_high"], -found["ci_low"]))


def test_an_empty_cell_drops_that_wave_and_says_so():
    frame = log().query("not (wave == 3 and arm == 'b')")
    result = analyze(frame)
    assert row(result, "bols")["waves_used"] == 4
    assert row(result, "bols")["estimate"] == pytest.approx(row(analyze(frame.query("wave != 3")), "bols")["estimate"])
    assert any("lack outcomes for “b”" in warning for warning in result.warnings)


@pytest.mark.parametrize("propensity", [None, "p"])
def test_a_retired_arm_keeps_its_waves_and_gets_a_confidence_sequence(propensity):
    frame = log(chances=np.array([[1 / 3] * 3] * 2 + [[0, 0.5, 0.5]] * 3))
    result = analyze(frame, reference="c", propensity=propensity)
    early = row(analyze(frame.query("wave <= 2"), reference="c"), "bols", "a")
    retired, kept = row(result, "bols", "a"), row(result, "bols", "b")
    assert (retired["waves_used"], retired["anytime"], kept["waves_used"], kept["anytime"]) == (2, True, 5, False)
    assert retired["estimate"] == pytest.approx(early["estimate"])
    assert retired["ci_high"] - retired["ci_low"] > 1.5 * (early["ci_high"] - early["ci_low"])


def test_strata_with_their_own_probabilities_are_never_pooled():
    poor = log(1, 2000, np.array([[0.8, 0.2]] * 4), (0.1, 0.1), arms="ab").assign(s="poor")
    frame = pd.concat([poor, log(2, 2000, np.array([[0.2, 0.8]] * 4), (0.5, 0.5), arms="ab").assign(s="rich")])
    assert row(analyze(frame), "bols")["ci_low"] > 0.2  # the trap
    stratified = row(analyze(frame, strata=["s"], propensity="p"), "bols")
    assert stratified["ci_low"] < 0 < stratified["ci_high"]
    one_column, all_columns = analyze(frame, propensity="p"), analyze(frame, propensity=["p_a", "p_b"])
    assert set(one_column.contrasts["method"]) == {"ols", "hajek", "ipw", "aipw"}
    assert (one_column.method, all_columns.method) == ("hajek", "aw_aipw")
    for result in (one_column, all_columns):
        assert row(result, result.method)["ci_low"] < 0 < row(result, result.method)["ci_high"]


@pytest.mark.parametrize("changed", [7, 700])
def test_the_outcome_model_never_sees_the_outcome_that_it_predicts(changed):
    frame = log(sd=1).assign(x=lambda rows: rows.y + np.random.default_rng(0).standard_normal(len(rows)))
    other = frame.assign(y=frame.y + 50 * (frame.index == changed))
    before, after = (predictions(case(each, covariates=["x"]).log) for each in (frame, other))
    assert after[changed] == pytest.approx(before[changed])
    assert after[-1] != pytest.approx(before[-1])
    assert np.corrcoef(before[:300], frame.y[:300])[0, 1] > 0.6


def test_factorial_effects_match_a_saturated_regression():
    frame = log(3, 400, np.full((1, 4), 0.25), (0, 0.2, 0.5, 1.2), sd=1, arms=["A0B0", "A0B1", "A1B0", "A1B1"])
    frame = frame.assign(a=frame.arm.str[1].astype(int) - 0.5, b=frame.arm.str[3].astype(int) - 0.5)
    expected = smf.ols("y ~ a * b", frame).fit().params[["a", "b", "a:b"]]
    for options in ({"factors": ["a", "b"]}, {"factor_pattern": "A{a}B{b}"}):
        assert list(analyze(frame, **options).effects["estimate"]) == pytest.approx(list(expected))
    with pytest.raises(fieldwave.InputError, match="exactly one arm for each"):
        analyze(frame.query("arm != 'A1B1'"), factors=["a", "b"])


def test_lee_bounds_trim_the_better_observed_arm():
    frame = pd.DataFrame({"wave": 1, "arm": ["a"] * 10 + ["b"] * 10, "y": [*range(8), None, None, *range(10)]})
    found = analyze(frame).attrition.set_index("arm").loc["b"]
    assert (found["trimmed_low"], found["trimmed_high"]) == pytest.approx(
        (np.mean(range(8)) - 3.5, np.mean(range(2, 10)) - 3.5)
    )


def test_unequal_missingness_is_found_and_biases_no_estimator():
    frame = log(size=4000, sd=0.1, means=(5, 5, 5))
    frame.loc[(frame.arm == "b") & (frame.index % 2 == 0), "y"] = np.nan
    result = analyze(frame, propensity="p")
    assert result.attrition.set_index("arm")["p_adjusted"].to_dict() == pytest.approx(
        {"a": np.nan, "b": 0, "c": 1}, abs=1e-9, nan_ok=True
    )
    assert abs(row(result, "aw_aipw")["estimate"]) < 0.01
    assert abs(row(result, "ipw", table="values")["estimate"] - 5) < 0.2


def test_weighted_sums_secondary_outcomes_subgroups_and_clusters():
    frame = log().assign(z=lambda rows: rows.index % 3, group=lambda rows: np.where(rows.index % 2, "f", "m"))
    result = analyze(frame, outcome={"y": 2, "z": -1}, secondary=["y"])
    pd.testing.assert_frame_equal(result.contrasts, analyze(frame.assign(y=2 * frame.y - frame.z)).contrasts)
    assert result.secondary["estimate"][0] == pytest.approx(row(analyze(frame), "bols")["estimate"])
    women = analyze(frame, subgroups=["group"]).subgroups.iloc[0]
    assert (women["subgroup"], women["estimate"]) == (
        "group: f",
        pytest.approx(row(analyze(frame.query("group == 'f'")), "bols")["estimate"]),
    )
    copies = pd.concat([frame.assign(household=frame.index)] * 4)
    pd.testing.assert_frame_equal(analyze(copies, cluster="household").contrasts, analyze(frame).contrasts)


def test_holm_matches_statsmodels():
    p = np.array([0.04, np.nan, 0.001, 0.3, 0.02])
    assert np.delete(holm(p), 1) == pytest.approx(multipletests(np.delete(p, 1), method="holm")[1])


def test_the_winners_interval_inverts_a_truncated_normal():
    bound, found = stats.norm.isf(0.005 / 5), Normal(np.array([2.0]), np.array([1.0]), np.array([1.0]))

    def picked(lead):
        return [each.item() for each in allow_for_pick(found, np.array([lead]), 5, 1, Question())]

    def luckier(truth, lead):
        return stats.truncnorm.sf(2 - truth, 2 - lead - truth, bound)

    assert picked(0)[0] == pytest.approx(2 - stats.norm.ppf(0.5**0.2))
    estimate, low, high = picked(0.8)
    assert [luckier(truth, 0.8) for truth in (estimate, low, high)] == pytest.approx([0.5, 0.05, 0.975], abs=1e-6)
    assert picked(0)[2] == pytest.approx(2.5)
    assert picked(50) == pytest.approx([2, 2 - 1.96, 2 + 1.96], abs=0.002)


def test_drift_picks_no_winner_and_lower_can_be_better():
    early = log(1, 3000, np.array([[0.1, 0.8, 0.1]]), (0.1, 0.25, 0.15))
    frame = pd.concat([early, log(2, 3000, np.array([[0.1, 0.1, 0.8]]), (0.5, 0.65, 0.55)).assign(wave=2)])
    result = analyze(frame)
    assert (result.arms["mean"].idxmax(), result.winner["arm"]) == (2, "b")
    mirrored = analyze(frame.assign(y=1 - frame.y), better="lower").winner
    assert (mirrored["arm"], mirrored["ci_high"]) == ("b", pytest.approx(-result.winner["ci_low"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(y=1), "never varies"),
        (lambda rows: rows.assign(arm="a"), "one arm"),
        (lambda rows: rows[:0], "no rows"),
        (lambda rows: rows.assign(y=None), "every outcome is blank"),
        (lambda rows: rows.assign(y=rows.y.astype(str).mask(rows.index == 4, "maybe")), "row 5: 'y' is not a number"),
        (lambda rows: rows.assign(arm=rows.arm.mask(rows.index == 2, "A")), "differ only in case"),
        (lambda rows: rows.assign(arm=rows.arm.mask(rows.index == 2, "b.")), "row 3: two arms"),
        (lambda rows: rows.drop(columns="wave"), "no column 'wave'"),
    ],
)
def test_degenerate_logs_get_a_clear_message(change, message):
    with pytest.raises(fieldwave.InputError, match=message):
        analyze(change(log()))


@pytest.mark.parametrize("frame", [log(chances=CHANCES[:1]), log(means=(0, 0, 0.3)), log(size=4), log(size=4, sd=1)])
def test_one_wave_no_events_and_tiny_waves_give_finite_intervals(frame):
    found = row(analyze(frame, propensity="p_*"), "bols", "c")
    assert np.isfinite(found[COLUMNS].astype(float)).all()
    assert found["ci_low"] < found["estimate"] < found["ci_high"]


def test_an_arm_without_outcomes_has_no_estimate_and_equal_shares_earn_nothing():
    frame = log(chances=np.full((5, 3), 1 / 3), arms=["call", "control", "sms"])
    result = analyze(frame.assign(y=frame.y.mask(frame.arm == "sms")), propensity="p")
    assert result.reference == "control"
    assert result.contrasts.query("arm == 'sms'")[["estimate", "p"]].isna().all().all()
    assert analyze(frame, propensity="p").summary[-1].endswith("the shares were equal throughout.")
