"""Published tables and independently computed values, to their printed digits."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, strict_json

KASY = {
    "bols_pooled": [
        (0.0406, 2.61, 0.0101, 0.0711),
        (0.0249, 1.51, -0.0075, 0.0572),
        (-0.0289, -1.12, -0.0795, 0.0216),
        (0.0188, 0.97, -0.0191, 0.0568),
        (0.0243, 1.40, -0.0097, 0.0582),
    ],
}
OURS = {  # as in docs/replications.md. test_estimators.py has their slow twins
    "bols": [
        (0.0402, 2.61, 0.0104, 0.0683),
        (0.0246, 1.5, -0.0077, 0.0555),
        (-0.0302, -1.19, -0.0767, 0.0204),
        (0.0185, 0.95, -0.0198, 0.0562),
        (0.0234, 1.36, -0.0105, 0.0563),
    ],
    "aw_aipw": [
        (0.0404, 2.63, 0.0106, 0.0685),
        (0.0249, 1.52, -0.0074, 0.0558),
        (-0.0309, -1.21, -0.0773, 0.0199),
        (0.0192, 0.99, -0.019, 0.0569),
        (0.0238, 1.38, -0.01, 0.0567),
    ],
}


def printed(table, method):
    rows = table[table["method"] == method][["estimate", "z", "ci_low", "ci_high"]]
    return [tuple(row) for row in rows.round({"estimate": 4, "z": 2, "ci_low": 4, "ci_high": 4}).to_numpy()]


def analyze_json(path, outcome, arm, wave, *more):
    result = cli("analyze", path, "--outcome", outcome, "--arm", arm, "--wave", wave, "--json", *more)
    assert result.exit_code == 0, result.output
    return strict_json(result.stdout)


def test_sixteen_rows():
    rows = "A0 B0 A1 B0 A0 B1 A1 B0 A0 A1 A1 B0 A1 A0 A1 B0".split()  # noqa: SIM905
    frame = pd.DataFrame({"arm": [r[0] for r in rows], "y": [int(r[1]) for r in rows], "wave": np.arange(16) // 4})
    found = fieldwave.analyze(frame, outcome="y", arm="arm", wave="wave").contrasts.set_index("method")["estimate"]
    assert (round(found["ols"], 3), round(found["bols_pooled"], 3)) == (-0.433, -0.443)


def test_kasy_and_sautmann_as_shipped(shared):
    found = analyze_json(shared / "kasy_sautmann_2021.dta", "outcome", "treatment", "date")
    contrasts = pd.DataFrame(found["contrasts"])
    assert (found["n"], found["waves"], found["reference"]) == (10_000, 17, "1")
    assert [row[0] for row in printed(contrasts, "ols")] == [0.0320, 0.0185, -0.0158, 0.0078, 0.0192]
    assert printed(contrasts, "bols_pooled") == KASY["bols_pooled"]
    assert printed(contrasts, "bols") == OURS["bols"]
    assert (found["verdict"], found["winner"]["arm"]) == ("better", "2")
    assert [round(arm["prob_best_pooled"], 6) for arm in found["arms"]] == [
        0.008906,
        0.753273,
        0.074798,
        0.009931,
        0.026391,
        0.1267,
    ]
    assert [round(total) for total in found["replication"].values()] == [1804, 1926, 1709]
    assert "aw_aipw" not in set(contrasts["method"])
    assert "no propensities" in found["warnings"][0]


def test_kasy_and_sautmann_with_rebuilt_propensities(shared):
    found = fieldwave.analyze(
        shared / "kasy_rebuilt_propensities.csv", outcome="outcome", arm="arm", wave="wave", propensity="propensity"
    )
    assert printed(found.contrasts, "aw_aipw") == OURS["aw_aipw"]
    cells = pd.read_csv(shared / "kasy_rebuilt_propensities.csv").groupby(["wave", "arm"])["outcome"]
    n, mean = cells.size().unstack(), cells.mean().unstack()
    weight = np.sqrt(n.sum(axis=1) * n[1] * n[2] / (n[1] + n[2]))
    assert found.winner["measured"] == pytest.approx(np.average(mean[2] - mean[1], weights=weight))
    values = found.values.query("method == 'aw_aipw_constant'").round(6)
    assert list(values["estimate"]) == [0.160271, 0.194140, 0.180883, 0.137910, 0.172118, 0.181301]
    assert list(values["se"]) == [0.013046, 0.006455, 0.008310, 0.019772, 0.012471, 0.010151]


def test_gaul_as_shipped(shared):
    found = analyze_json(shared / "gaul_et_al_2024.dta", "reward", "selected", "trial", "--reference", "0")
    published = pd.read_csv(shared / "gaul_published_table.csv").sort_values("file_code").set_index("messageid")
    contrasts, arms = pd.DataFrame(found["contrasts"]), pd.DataFrame(found["arms"])[1:]
    assert list(arms["arm"]) == list(published.index)
    assert list(arms["code"].astype(int)) == list(published["file_code"])
    assert list(arms["share"]) == pytest.approx(list(published["share"]), abs=0.50001e-4)  # one is exactly .05275
    assert [row[0] for row in printed(contrasts, "ols")] == list(published["ols"])
    ours, theirs = (
        printed(contrasts, "bols_pooled"),
        [tuple(row) for row in published[["bols", "z", "ci_lo", "ci_hi"]].to_numpy()],
    )
    # Code 2 has nobody in wave 5, which the published interval counts all the same.
    assert ours[1][::2] + ours[1][3:] == (theirs[1][0], -0.0208, 0.0092)
    assert contrasts.query("method == 'bols_pooled'")["waves_used"].tolist() == [15, 14, *[15] * 29]
    assert ours[:1] + ours[2:] == theirs[:1] + theirs[2:]


def test_the_sequential_log_matches_the_authors_code(shared):
    found = analyze_json(
        shared / "sequential_log.csv", "outcome", "arm", "wave", "--propensity", "p_*", "--floor-decay", "0.7"
    )
    values = pd.DataFrame(found["values"]).set_index("method")[["estimate", "se"]].round(6)
    assert values.loc["aipw"].to_numpy().tolist() == [[0.767751, 0.063829], [1.049391, 0.066061], [1.108516, 0.050005]]
    assert values.loc["aw_aipw_constant"].to_numpy().tolist() == [
        [0.789236, 0.058246],
        [1.052679, 0.056225],
        [1.104545, 0.046515],
    ]
    assert values.loc["aw_aipw_two_point"].to_numpy().tolist() == [
        [0.833766, 0.060020],
        [1.008907, 0.068343],
        [1.077955, 0.058841],
    ]
    assert found["method"] == "aw_aipw"
