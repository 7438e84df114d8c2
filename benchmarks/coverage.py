"""The tables of coverage and width of 95% intervals."""

from benchmarks.measuring import markdown, shown
from tests.support.simulations import coverage

SEQUENCES = [
    ".5/.5, 25 × 100",
    "Calls, exploration, 17 × 600",
    "4 arms at .02, 10 × 400",
    "Unequal waves, 50 to 2,000",
    "Gifts, 90% zero, 10 × 400",
]


def contrasts(runs):
    rows = []
    for name in coverage.SCENARIOS:
        found = coverage.contrast_coverage(name, runs)
        widths = [f"{found[method].width / found['bols_pooled'].width:.2f}" for method in ("bols", "aw_aipw")]
        rows.append([name, *shown(each.coverage for each in found.values()), *widths])
    return markdown(
        ["Scenario", "OLS", "`bols_pooled`", "`bols`", "`aw_aipw`", "`bols` width", "`aw_aipw` width"], rows
    )


def by_scenario(header, measure, scenarios, runs):
    rows = [[name, *shown(measure(*scenario, runs))] for name, scenario in scenarios.items()]
    return markdown(["Scenario", *header], rows)


def covariates(runs):
    rows = []
    for name, binary in (("Continuous", False), ("Binary", True)):
        plain, *adjusted = coverage.covariate_coverage(runs, binary=binary)
        shorter = [f"{1 - each.width / plain.width:.1%}" for each in adjusted]
        rows.append([name, *shown(each.coverage for each in (plain, *adjusted)), *shorter])
    header = ["Outcome", "`bols`, unadjusted", "`bols`", "`aw_aipw`", "`bols` shorter by", "`aw_aipw` shorter by"]
    return markdown(header, rows)


def main(runs=4000):
    yield "coverage", contrasts(runs)
    header = ["Winner, plain BOLS", "Winner", "Gain over equal shares", "Against the best arm alone"]
    yield "winner", by_scenario(header, coverage.winner_coverage, coverage.WINNERS, runs)
    header = ["Main effects", "Interactions"]
    yield "factorial", by_scenario(header, coverage.factorial_coverage, coverage.FACTORIALS, runs)
    header = ["Fixed `bols` intervals", "`bols` sequence", "`aw_aipw` sequence"]
    scenarios = {name: coverage.SCENARIOS[name] for name in SEQUENCES}
    yield "sequences", by_scenario(header, coverage.sequence_coverage, scenarios, runs)
    yield "covariates", covariates(runs)
