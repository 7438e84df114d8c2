"""What each rule earns and learns, at the rates of the two published studies."""

from benchmarks.measuring import markdown
from fieldwave.methods.simulation.performance import merged, split, with_errors
from fieldwave.methods.simulation.studies import Truth
from fieldwave.planning.request import PlanRequest
from fieldwave.planning.shared_rules import plan_shared
from fieldwave.planning.tables import DESIGN_MEASURES
from tests.support.simulations.studies import PUBLISHED

RULES = ("uniform", "thompson", "exploration", "control_augmented")
FORMATS = {"best_arm_rate": ".2f", "mean_outcome": ".4f", "ci_width": ".4f", "power": ".2f"}


def cells(measures):
    return [format(measures[name], spec) for name, spec in FORMATS.items()]


def main(runs=20_000):
    rows = []
    savings = []
    for name, study in PUBLISHED.items():
        for kind in RULES:
            sums = merged(job.run() for job in split(study.design(kind), Truth(study.means), runs, 1))
            rows.append([name, f"`{kind}`", *cells(with_errors(sums, DESIGN_MEASURES))])
        request = PlanRequest(truth=list(study.means), aim="prove", power=0.8, replicates=runs)
        plan = plan_shared(study.design("control_augmented"), request)
        chosen = plan.designs.set_index("design").loc[plan.recommended]
        rows.append([name, f"recommended: {plan.recommended}", *cells(chosen)])
        needed = plan.sample_sizes.set_index("design")["units_needed"]
        plain = needed["uniform"]
        ours = needed[plan.recommended]
        savings.append([name, f"{plain:,.0f}", f"{ours:,.0f}", f"{1 - ours / plain:.0%}"])
    yield "rules", markdown(["Study", "Rule", "Picks best", "Mean outcome", "BOLS width", "Power"], rows)
    yield "savings", markdown(["Study", "Plain trial", "Recommended design", "Fewer units"], savings)
