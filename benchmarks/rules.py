"""What each rule earns and learns, at the rates of the two published studies."""

import numpy as np

from benchmarks.measuring import markdown
from fieldwave.methods import resolution
from fieldwave.methods.inference import verdict
from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.winner import standing
from fieldwave.methods.simulation.performance import merged, split, with_errors
from fieldwave.methods.simulation.studies import Truth
from fieldwave.planning.request import PlanRequest
from fieldwave.planning.shared_rules import plan_shared
from fieldwave.planning.tables import DESIGN_MEASURES
from tests.support.simulations.coverage import chunks
from tests.support.simulations.studies import PUBLISHED

RULES = ("uniform", "thompson", "exploration", "control_augmented")
FORMATS = {"best_arm_rate": ".2f", "mean_outcome": ".4f", "ci_width": ".4f", "power": ".2f"}


def cells(measures):
    return [format(measures[name], spec) for name, spec in FORMATS.items()]


def finds_a_winner(design, means, runs):
    question = Question(test_leader=resolution.tests_leader(design))
    found = [
        verdict.conclude(Pairs(tally, 0).bols(), standing(tally), 0, 1, question)[0].verdict == verdict.BETTER
        for tally, _ in chunks(design, Truth(means), runs, 1)
    ]
    return np.vstack(found).mean()


def main(runs=20_000):
    rows = []
    savings = []
    for name, study in PUBLISHED.items():
        for kind in RULES:
            for beliefs in ["wave_effects"] + ["pooled"] * (kind != "uniform"):
                design = study.design(kind, beliefs=beliefs)
                sums = merged(job.run() for job in split(design, Truth(study.means), runs, 1))
                label = f"`{kind}`" + ", `pooled`" * (beliefs == "pooled")
                found = f"{finds_a_winner(design, study.means, runs):.2f}"
                rows.append([name, label, *cells(with_errors(sums, DESIGN_MEASURES)), found])
        request = PlanRequest(truth=list(study.means), aim="prove", power=0.8, replicates=runs)
        plan = plan_shared(study.design("control_augmented"), request)
        chosen = plan.designs.set_index("design").loc[plan.recommended]
        rows.append([name, f"recommended: {plan.recommended}", *cells(chosen), ""])
        needed = plan.sample_sizes.set_index("design")["units_needed"]
        plain = needed["uniform"]
        ours = needed[plan.recommended]
        savings.append([name, f"{plain:,.0f}", f"{ours:,.0f}", f"{1 - ours / plain:.0%}"])
    yield (
        "rules",
        markdown(["Study", "Rule", "Picks best", "Mean outcome", "BOLS width", "Power", "Finds a winner"], rows),
    )
    yield "savings", markdown(["Study", "Plain trial", "Recommended design", "Fewer units"], savings)
