"""A plan's simulated results, as tables. docs/planning.md describes their columns.

`results` are the sums of each design under the stated truth, and `nulls` its sums when all arms are equal.
"""

import math
from typing import NamedTuple

import pandas as pd

from fieldwave.design.model import Design
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.performance import METHODS, Z_EDGES, Sums, density, mean_and_error, with_errors

DESIGN_MEASURES = {  # the measure behind each column
    "best_arm_rate": "best_arm_rate",
    "mean_outcome": "mean_outcome",
    "simple_regret": "simple_regret",
    "cumulative_regret": "cumulative_regret",
    "units": "units",
    "power": "bols power",
    "ci_width": "bols ci_width",
    "coverage": "bols coverage",
}


class Resized(NamedTuple):
    """One point of a power curve: the design called `name`, with larger or smaller waves."""

    name: str
    design: Design


def design_table(designs: dict[str, Design], results: list[Sums]) -> pd.DataFrame:
    rows = []
    for (name, design), sums in zip(designs.items(), results, strict=True):
        rows.append({"design": name, "rule": Engine(design).kind} | with_errors(sums, DESIGN_MEASURES))
    return pd.DataFrame(rows)


def power_curves(points: list[Resized], results: list[Sums]) -> pd.DataFrame:
    rows = []
    for point, sums in zip(points, results, strict=True):
        units = sum(point.design.waves.sizes)
        rows.append({"design": point.name, "units": units} | with_errors(sums, {"power": "bols power"}))
    return pd.DataFrame(rows)


def units_needed(curves: pd.DataFrame, power: float) -> dict[str, float]:
    """For each design, the units at which its curve reaches `power`; NaN if that is outside the curve."""
    return {
        name: search.units_for(power, rows["units"].to_numpy(), rows["power"].to_numpy())
        for name, rows in curves.groupby("design", sort=False)
    }


def size_table(needed: dict[str, float], power: float) -> pd.DataFrame:
    rounded = pd.array([_three_figures(units) for units in needed.values()], dtype="Int64")
    return pd.DataFrame({"design": list(needed), "power": power, "units_needed": rounded})


def _three_figures(units: float) -> float:
    """A whole number with at most three significant figures, since the simulation supports no more."""
    if not math.isfinite(units):
        return units
    return round(units, min(0, 2 - math.floor(math.log10(units))))


def estimator_table(names: list[str], results: list[Sums], nulls: list[Sums]) -> pd.DataFrame:
    rows = []
    for name, sums, null in zip(names, results, nulls, strict=True):
        for method in METHODS:
            measures = {column: f"{method} {column}" for column in ("power", "ci_width", "bias", "coverage")}
            null_coverage = mean_and_error(null[f"{method} coverage"])
            type_1 = {"type_1": 1 - null_coverage.mean, "type_1_error": null_coverage.error}
            rows.append({"design": name, "method": method} | with_errors(sums, measures) | type_1)
    return pd.DataFrame(rows)


def null_densities(names: list[str], nulls: list[Sums]) -> pd.DataFrame:
    """Densities of the z statistics with all arms equal, starting with the design under which OLS covers worst."""
    by_name = dict(zip(names, nulls, strict=True))
    ols_coverage = {name: mean_and_error(null["ols coverage"]).mean for name, null in by_name.items()}
    midpoints = (Z_EDGES[1:] + Z_EDGES[:-1]) / 2
    parts = []
    for name in sorted(names, key=lambda each: ols_coverage[each]):
        densities = {method: density(by_name[name][f"{method} z"]) for method in METHODS}
        parts.append(pd.DataFrame({"design": name, "z": midpoints} | densities))
    return pd.concat(parts)
