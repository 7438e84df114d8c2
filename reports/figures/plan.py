"""The figures of a plan."""

from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import GREY, legend, panels, percent_ticks, style, svg
from fieldwave.reports.results.plan import Plan

LONG = 90  # a design's label carries its settings


@svg
def trade_off(plan: Plan) -> Figure:
    learning = {
        "best_arm_rate": "Chance of picking the best arm",
        "power": "Power against the control",
        "policy_value": "Mean outcome under the policy learned",
    }
    shown = [name for name in learning if name in plan.designs]
    figure, grid = panels(3.4 + 0.2 * len(plan.designs), columns=len(shown))
    handles = {}
    for axes, name in zip(grid, shown, strict=True):
        for index, row in enumerate(plan.designs.to_dict("records")):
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
def power_curves(plan: Plan) -> Figure:
    assert plan.power_curves is not None
    figure, (axes,) = panels(3.6)
    handles, order = {}, list(plan.designs["design"])
    for name, rows in plan.power_curves.groupby("design", sort=False):
        (handles[name],) = axes.plot(rows["units"], rows["power"], **style(order.index(name)))
    axes.axhline(plan.target_power or 0.8, color=GREY, linestyle="--", linewidth=0.9)
    axes.set(xscale="log", xlabel="Units in all waves", ylabel="Power", ylim=(0, 1.02))
    ticks = plan.power_curves["units"].unique()[: len(rows)]
    axes.set_xticks(ticks[::2], [f"{units:,.0f}" for units in ticks[::2]])
    axes.minorticks_off()
    percent_ticks(axes.yaxis)
    legend(figure, handles, LONG)
    return figure


@svg
def null_statistics(plan: Plan) -> Figure:
    assert plan.statistics is not None
    worst = plan.statistics["design"].unique()[:2]
    figure, grid = panels(2.8, columns=len(worst), sharey=True)
    handles, z = dict[str, object](), np.linspace(-4, 4, 200)
    for axes, name in zip(grid, worst, strict=True):
        rows = plan.statistics[plan.statistics["design"] == name]
        handles["Normal curve"] = axes.fill_between(
            z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), color="#dfe3e8", linewidth=0
        )
        for index, (method, dashes) in enumerate((("bols", "-"), ("ols", "--"))):
            (handles[method.upper()],) = axes.plot(
                rows["z"], rows[method], dashes, color=style(index)["color"], linewidth=1.4
            )
        axes.set(title=fill(name, 48), xlabel="z")
        axes.grid(visible=False)
    legend(figure, handles)
    return figure
