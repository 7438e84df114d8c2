"""Figures for targeting and for scheduling."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from fieldwave.methods.covariates import Covariate
from fieldwave.methods.policies.learn import Reach, branches, in_words
from fieldwave.methods.policies.tree import Node
from fieldwave.reports.figures.canvas import COLOURS, GREY, intervals, legend, panels, percent_ticks, short, style, svg
from fieldwave.reports.results.analysis import Result


@svg
def tree(result: Result) -> Figure:
    """Left to right, so that long conditions have room."""
    assert result.policy is not None
    codebook = [Covariate(**each) for each in result.policy["codebook"]]
    arms = result.policy["arms"]
    leaves = len(result.policy["rules"])
    figure, (axes,) = panels(0.4 + 0.52 * leaves)
    rows = iter(range(leaves))

    def draw(node: Node, depth: int, reach: Reach) -> float:
        label = in_words(codebook[[*reach][-1]], [*reach.values()][-1]) if reach else "Everyone"
        if not (children := branches(codebook, node, reach)):
            height = float(next(rows))
            axes.plot([depth, 3.75], [height] * 2, color=GREY, linewidth=0.8, linestyle=":")
            axes.text(
                3.75,
                height,
                short(arms[node.arm], 22),
                va="center",
                weight="bold",
                bbox={"boxstyle": "round,pad=0.4", "fc": "#dcebf5", "ec": COLOURS[0]},
            )
        else:
            ends = [draw(child, depth + 1, narrower) for child, narrower in children]
            height = sum(ends) / 2
            for end in ends:
                axes.plot(
                    [depth, depth + 0.5, depth + 0.5, depth + 1], [height, height, end, end], color=GREY, linewidth=0.9
                )
        axes.text(
            depth,
            height,
            textwrap.fill(short(label, 48), 24),
            ha="center",
            va="center",
            fontsize=8.5,
            bbox={"boxstyle": "round,pad=0.35", "fc": "white", "ec": GREY},
        )
        return height

    draw(Node.read(result.policy["tree"]), 0, {})
    axes.set(xlim=(-0.3, 4.7), ylim=(leaves - 0.5, -0.5))
    axes.axis("off")
    return figure


@svg
def prioritising(result: Result) -> Figure:
    assert result.prioritising is not None
    figure, both = panels(3.0, columns=2)
    titles = {
        "Qini": "Qini: gain per person, against treating nobody",
        "TOC": "TOC: effect among the treated, less the average",
    }
    for axes, (measure, title) in zip(both, titles.items(), strict=True):
        rows = result.prioritising[result.prioritising["measure"] == measure]
        axes.fill_between(
            rows["budget"],
            rows["ci_low"].fillna(rows["estimate"]),
            rows["ci_high"].fillna(rows["estimate"]),
            color=COLOURS[0],
            alpha=0.15,
            linewidth=0,
        )
        (ranked,) = axes.plot(rows["budget"], rows["estimate"], **style(0))
        (chance,) = axes.plot([0, 1], [0, rows["estimate"].iloc[-1]], color=GREY, linestyle="--", linewidth=1)
        axes.set(title=title, xlabel="Share of the people treated")
        percent_ticks(axes.xaxis)
    legend(figure, {"by predicted effect": ranked, "in random order": chance})
    return figure


@svg
def deployment(result: Result) -> Figure:
    assert result.deployment is not None
    rows = result.deployment[result.deployment["wave"] != "all"]
    figure, (axes,) = panels(2.9)
    waves = rows["wave"].astype(int)
    axes.axhline(0, color="#333", linewidth=0.8)
    handles = {
        "measured": intervals(axes, waves, rows, **style(0)),
        "predicted beforehand": axes.plot(waves, rows["predicted"], linestyle="--", **style(1))[0],
    }
    axes.set(xlabel="Wave", ylabel="Gain over random slots", xticks=waves[:: -(-len(waves) // 20)])
    legend(figure, handles)
    return figure


@svg
def slots(result: Result) -> Figure:
    assert result.slots is not None
    figure, (axes,) = panels(3.0)
    places = np.arange(len(result.slots))
    step = -(-len(result.slots) // 46)
    handles: dict[str, object] = {"calls": axes.bar(places, result.slots["calls"], color=COLOURS[0])}
    if result.slots["limit"].notna().any():
        handles["limit"] = axes.hlines(
            result.slots["limit"].astype(float), places - 0.45, places + 0.45, color=COLOURS[1]
        )
    axes.set_xticks(
        places[::step],
        [short(name, 14) for name in result.slots["slot"][::step]],
        rotation=90 if len(places) > 8 else 0,
        fontsize=8,
    )
    axes.grid(axis="x", visible=False)
    legend(figure, handles)
    return figure


@svg
def alternatives(result: Result) -> Figure:
    figure, grid = panels(3.1, columns=(result.capacity_curve is not None) + (result.equity is not None))
    if result.capacity_curve is not None:
        grid[0].plot(result.capacity_curve["capacity"], result.capacity_curve["predicted"], **style(0))
        grid[0].set(title="Predicted gain as capacity grows", xlabel="Capacity, as a multiple of today's")
    if result.equity is not None:
        handles = {}
        for index, (group, rows) in enumerate(result.equity.groupby("group", sort=False)):
            (handles[group],) = grid[-1].plot(rows["others_gain"], rows["group_gain"], **style(index + 1))
            for row in rows.itertuples():
                if row.in_use or row.weight in (rows["weight"].min(), rows["weight"].max()):
                    grid[-1].annotate(
                        f"×{row.weight:.2g}{' (in use)' if row.in_use else ''}",
                        (row.others_gain, row.group_gain),
                        (5, 4),
                        textcoords="offset points",
                        fontsize=8,
                    )
        grid[-1].set(
            title="Trade-off as a group's weight changes",
            xlabel="Predicted gain for the others",
            ylabel="For the group",
        )
        grid[-1].margins(0.2)
        grid[-1].locator_params(axis="x", nbins=5)
        grid[-1].legend(list(handles.values()), [short(group) for group in handles], loc="lower left")
    return figure
