"""What each rule earns and learns, at the rates of the two published studies."""

import numpy as np

from benchmarks.studies import CALLS, EMAIL, design, markdown
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Batched, Question
from fieldwave.methods.inference.winner import arm_effects
from fieldwave.methods.simulation.performance import mean_and_error, merged, split
from fieldwave.methods.simulation.studies import Truth, simulate
from fieldwave.planning.shared_rules import plan_design

STUDIES = {"Calls": (CALLS, 17, 600, {"floor": 0.01}), "Email": (EMAIL, 15, 11_000, {"floor": 0.002, "burn_in": 4})}
MEASURES = ("best_arm_rate", "mean_outcome", "bols ci_width", "bols power")


def rule_row(study, kind, runs):
    means, waves, size, rule = STUDIES[study]
    sums = merged(job.run() for job in split(design(len(means), waves, size, kind, **rule), Truth(means), runs, 1))
    return [mean_and_error(sums[name])[0] for name in MEASURES]


def reference_row(study, kind, runs):
    """As the prototype behind the reference table did it: independent draws, and BOLS with plug-in variances."""
    means, waves, size, rule = STUDIES[study]
    plan = design(len(means), waves, size, kind, top={"draw": "independent"}, **rule)
    tally, best = simulate(plan, Truth(means), runs, np.random.default_rng(1)).tally, int(means.argmax())
    pairs = Pairs(tally, 0, [best])
    variance = pairs.arm.spread * tally.variance[:, None, [best]] + pairs.base.spread * tally.variance[:, None, [0]]
    found = Batched(pairs.arm.mean - pairs.base.mean, pairs.used, lambda _: variance).infer(Question())
    picked, outcome = arm_effects(tally).argmax(1) == best, tally.totals.n @ means / (waves * size)
    return [each.mean() for each in (picked, outcome, found.ci_high - found.ci_low, found.ci_low > 0)]


def main():
    rows, savings = [], []
    for study, (means, waves, size, rule) in STUDIES.items():
        for kind in ("uniform", "thompson", "exploration", "control_augmented"):
            best, outcome, width, power = rule_row(study, kind, 20_000)
            rows.append([study, f"`{kind}`", f"{best:.2f}", f"{outcome:.4f}", f"{width:.4f}", f"{power:.2f}"])
        found = plan_design(
            design(len(means), waves, size, "control_augmented", **rule),
            Truth(means),
            aim="prove",
            power=0.8,
            replicates=20_000,
        )
        chosen = found.designs[found.designs["design"] == found.recommended].iloc[0]
        rows.append(
            [
                study,
                f"recommended: {found.recommended}",
                f"{chosen.best_arm_rate:.2f}",
                f"{chosen.mean_outcome:.4f}",
                f"{chosen.ci_width:.4f}",
                f"{chosen.power:.2f}",
            ]
        )
        needed = found.sample_sizes.set_index("design")["units_needed"]
        savings.append(
            [
                study,
                f"{needed['uniform']:,.0f}",
                f"{needed[found.recommended]:,.0f}",
                f"{1 - needed[found.recommended] / needed['uniform']:.0%}",
            ]
        )
    yield "rules", markdown(["Study", "Rule", "Picks best", "Mean outcome", "BOLS width", "Power"], rows)
    yield "savings", markdown(["Study", "Plain trial", "Recommended design", "Fewer units"], savings)
