"""A plan's simulated results, as tables and sentences."""

import numpy as np
import pandas as pd

from fieldwave.design.model import Design
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.performance import METHODS, Z_EDGES, Sums, mean_and_error, with_errors


def design_table(designs: dict[str, Design], results: list[Sums]) -> pd.DataFrame:
    measures = {name: name for name in ("best_arm_rate", "mean_outcome", "simple_regret", "cumulative_regret", "units")}
    measures |= {name: f"bols {name}" for name in ("power", "ci_width", "coverage")}
    return pd.DataFrame(
        {"design": name, "rule": Engine(design).kind} | with_errors(sums, measures)
        for (name, design), sums in zip(designs.items(), results, strict=True)
    )


def power_curves(scaled: list[tuple[str, Design]], results: list[Sums]) -> pd.DataFrame:
    return pd.DataFrame(
        {"design": name, "units": sum(design.waves.sizes)} | with_errors(sums, {"power": "bols power"})
        for (name, design), sums in zip(scaled, results, strict=True)
    )


def units_needed(curves: pd.DataFrame, power: float) -> dict[str, float]:
    return {
        name: search.units_for(power, rows["units"].to_numpy(), rows["power"].to_numpy())
        for name, rows in curves.groupby("design", sort=False)
    }


def size_table(needed: dict[str, float], power: float) -> pd.DataFrame:
    rounded = pd.array([float(f"{units:.3g}") for units in needed.values()], dtype="Int64")
    return pd.DataFrame({"design": list(needed), "power": power, "units_needed": rounded})


def estimator_table(names: list[str], results: list[Sums], nulls: list[Sums]) -> pd.DataFrame:
    rows = []
    for name, sums, null in zip(names, results, nulls, strict=True):
        for method in METHODS:
            held, error = mean_and_error(null[f"{method} coverage"])
            measured = with_errors(
                sums, {each: f"{method} {each}" for each in ("power", "ci_width", "bias", "coverage")}
            )
            rows.append({"design": name, "method": method} | measured | {"type_1": 1 - held, "type_1_error": error})
    return pd.DataFrame(rows)


def null_densities(names: list[str], nulls: list[Sums]) -> pd.DataFrame:
    """Densities of the z statistics with all arms equal, starting with the design under which OLS covers worst."""
    return pd.concat(
        pd.DataFrame(
            {"design": name, "z": (Z_EDGES[1:] + Z_EDGES[:-1]) / 2}
            | {
                method: null[f"{method} z"][:-1] / max(null[f"{method} z"][-1], 1) / np.diff(Z_EDGES)
                for method in METHODS
            }
        )
        for name, null in sorted(
            zip(names, nulls, strict=True), key=lambda pair: mean_and_error(pair[1]["ols coverage"])[0]
        )
    )


def recommendation(table: pd.DataFrame, best: str, aim: str, sizes: pd.DataFrame, curves: pd.DataFrame) -> list[str]:
    purpose = {"best": "find the best arm", "help": "help the participants", "prove": "prove a gain over the control"}[
        aim
    ]
    ours, plain = table.loc[best], table.loc["uniform"]
    lines = [
        f"To {purpose}, use {best}."
        if best != "uniform"
        else f"To {purpose}, use a plain randomized trial: no design tried is a clear improvement."
    ]
    if best != "uniform":
        lines.append(
            f"Against a plain trial it picks the best arm {ours.best_arm_rate:.0%} of the time instead of "
            f"{plain.best_arm_rate:.0%}, has "
            f"{ours.power:.0%} power instead of {plain.power:.0%}, "
            f"and a mean outcome of {ours.mean_outcome:.4g} instead of {plain.mean_outcome:.4g}."
        )
    needs = []
    for name, power, units in sizes[::-1].itertuples(index=False):
        curve = curves[curves["design"] == name]
        if not pd.isna(units):
            amount = f"about {units:,}"
        elif curve["power"].max() < power:
            amount = f"more than {curve['units'].max():,}"
        else:
            amount = f"fewer than {curve['units'].min():,}"
        needs.append(f"{'a plain trial' if name == 'uniform' else 'it'} needs {amount} units")
    return [*lines, f"For {power:.0%} power {', and '.join(needs)}."]
