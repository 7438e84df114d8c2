"""The figures of a plan."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import COLOURS, GREY, legend, panels, percent_ticks, style, svg

LONG = 90  # a design's label carries its settings


@svg
def trade_off(designs: pd.DataFrame) -> Figure:
    learning = {
        "best_arm_rate": "Chance of picking the best arm",
        "power": "Power against the control",
        "policy_value": "Mean outcome under the policy learned",
    }
    shown = [name for name in learning if name in designs]
    figure, grid = panels(3.4 + 0.2 * len(designs), columns=len(shown))
    handles = {}
    for axes, name in zip(grid, shown, strict=True):
        for index, row in enumerate(designs.to_dict("records")):
            errors = {"xerr": 2 * row["mean_outcome_error"], "yerr": 2 * row[f"{name}_error"]}
            handles[row["design"]] = axes.errorbar(
                row["mean_outcome"], row[name], markersize=7, elinewidth=0.8, linestyle="none", **errors, **style(index)
            )
        axes.set(title=learning[name], xlabel="Mean outcome during the study")
        axes.locator_params(axis="x", nbins=5)
        if name != "policy_value":
            percent_ticks(axes.yaxis)
    legend(figure, handles, LONG)
    return figure


@svg
def power_curves(curves: pd.DataFrame, designs: pd.DataFrame, target: float | None) -> Figure:
    figure, (axes,) = panels(3.6)
    order = list(designs["design"])
    handles = {}
    for name, rows in curves.groupby("design", sort=False):
        (handles[name],) = axes.plot(rows["units"], rows["power"], **style(order.index(name)))
    axes.axhline(target or 0.8, color=GREY, linestyle="--", linewidth=0.9)
    axes.set(xscale="log", xlabel="Units in all waves", ylabel="Power", ylim=(0, 1.02))
    ticks = curves["units"].unique()[: len(rows)]
    axes.set_xticks(ticks[::2], [f"{units:,.0f}" for units in ticks[::2]])
    axes.minorticks_off()
    percent_ticks(axes.yaxis)
    legend(figure, handles, LONG)
    return figure


@svg
def null_statistics(statistics: pd.DataFrame) -> Figure:
    worst = statistics["design"].unique()[:2]
    figure, grid = panels(2.8, columns=len(worst), sharey=True)
    z = np.linspace(-4, 4, 200)
    normal = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    handles: dict[str, object] = {}
    for axes, name in zip(grid, worst, strict=True):
        rows = statistics[statistics["design"] == name]
        handles["Normal curve"] = axes.fill_between(z, normal, color="#dfe3e8", linewidth=0)
        (handles["BOLS"],) = axes.plot(rows["z"], rows["bols"], "-", color=COLOURS[0], linewidth=1.4)
        (handles["OLS"],) = axes.plot(rows["z"], rows["ols"], "--", color=COLOURS[1], linewidth=1.4)
        axes.set(title=fill(name, 48), xlabel="z")
        axes.grid(visible=False)
    legend(figure, handles)
    return figure
