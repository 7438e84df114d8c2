"""Figures for targeting and for scheduling."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fieldwave.methods.policies.learn import LearnedPolicy, Reach, branches, in_words
from fieldwave.methods.policies.tree import Node
from fieldwave.reports.figures.canvas import (
    COLOURS,
    GREY,
    intervals,
    legend,
    panels,
    percent_ticks,
    short,
    stride,
    style,
    svg,
)

LEAF_PLACE = 3.75  # to the right of the deepest condition
BOX_WIDTH = 24  # characters
LEAF_BOX = {"boxstyle": "round,pad=0.4", "fc": "#dcebf5", "ec": COLOURS[0]}
CONDITION_BOX = {"boxstyle": "round,pad=0.35", "fc": "white", "ec": GREY}


@svg
def tree(policy: LearnedPolicy) -> Figure:
    """Left to right, so that long conditions have room."""
    leaves = len(policy.rules)
    lines = max(label.count("\n") + 1 for label in _labels(policy, policy.tree, {}))
    figure, (axes,) = panels(0.4 + (0.22 + 0.15 * max(lines, 2)) * leaves)
    rows = iter(range(leaves))

    def draw(node: Node, depth: int, reach: Reach) -> float:
        """Draw the node and all below it, and return its height."""
        children = branches(policy.codebook, node, reach)
        if children:
            ends = [draw(child, depth + 1, narrower) for child, narrower in children]
            height = sum(ends) / 2
            bend = depth + 0.5
            for end in ends:
                axes.plot([depth, bend, bend, depth + 1], [height, height, end, end], color=GREY, linewidth=0.9)
        else:
            height = float(next(rows))
            arm = _wrapped(policy.arms[node.arm])
            axes.plot([depth, LEAF_PLACE], [height, height], color=GREY, linewidth=0.8, linestyle=":")
            axes.text(LEAF_PLACE, height, arm, va="center", weight="bold", bbox=LEAF_BOX)
        condition = _wrapped(_last_condition(policy, reach))
        axes.text(depth, height, condition, ha="center", va="center", fontsize=8.5, bbox=CONDITION_BOX)
        return height

    draw(policy.tree, 0, {})
    axes.set(xlim=(-0.3, 4.7), ylim=(leaves - 0.5, -0.5))
    axes.axis("off")
    return figure


def _wrapped(label: str) -> str:
    """The whole label, in lines that fit a box. To shorten a threshold or a name would change the rule."""
    return textwrap.fill(short(label, len(label)), BOX_WIDTH, break_on_hyphens=False)


def _labels(policy: LearnedPolicy, node: Node, reach: Reach) -> Iterator[str]:
    """The text of every box, from this node down."""
    yield _wrapped(_last_condition(policy, reach))
    children = branches(policy.codebook, node, reach)
    if not children:
        yield _wrapped(policy.arms[node.arm])
    for child, narrower in children:
        yield from _labels(policy, child, narrower)


def _last_condition(policy: LearnedPolicy, reach: Reach) -> str:
    if not reach:
        return "Everyone"
    covariate, codes = list(reach.items())[-1]
    return in_words(policy.codebook[covariate], codes)


@svg
def prioritising(curves: pd.DataFrame) -> Figure:
    figure, both = panels(3.0, columns=2)
    titles = {
        "Qini": "Qini: change per person, against treating nobody",
        "TOC": "TOC: effect among the treated, less the average",
    }
    for axes, (measure, title) in zip(both, titles.items(), strict=True):
        rows = curves[curves["measure"] == measure]
        low = rows["ci_low"].fillna(rows["estimate"])
        high = rows["ci_high"].fillna(rows["estimate"])
        axes.fill_between(rows["budget"], low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
        (ranked,) = axes.plot(rows["budget"], rows["estimate"], **style(0))
        (chance,) = axes.plot([0, 1], [0, rows["estimate"].iloc[-1]], color=GREY, linestyle="--", linewidth=1)
        axes.set(title=title, xlabel="Share of the people treated")
        percent_ticks(axes.xaxis)
    legend(figure, {"by predicted effect": ranked, "in random order": chance})
    return figure


@svg
def gains_by_wave(rivals: dict[str, pd.DataFrame], predicted: pd.DataFrame, unit: str) -> Figure:
    """A panel for each rival. The gain was predicted only against the last."""
    figure, grid = panels(2.9, columns=len(rivals), sharey=True)
    handles = {}
    for axes, (name, rows) in zip(grid, rivals.items(), strict=True):
        waves = rows["wave"].astype(int)
        axes.axhline(0, color="#333", linewidth=0.8)
        handles["measured"] = intervals(axes, waves, rows, **style(0))
        axes.set(title=f"Against {name}", xlabel="Wave", xticks=waves[:: stride(len(waves), 8)])
    waves = predicted["wave"].astype(int)
    (handles["predicted beforehand"],) = grid[-1].plot(waves, predicted["predicted"], linestyle="--", **style(1))
    grid[0].set(ylabel=unit)
    legend(figure, handles)
    return figure


@svg
def slots(use: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(3.0)
    places = np.arange(len(use))
    step = stride(len(use), 46)
    handles: dict[str, object] = {"calls": axes.bar(places, use["calls"], color=COLOURS[0])}
    if use["limit"].notna().any():
        handles["limit"] = axes.hlines(use["limit"].astype(float), places - 0.45, places + 0.45, color=COLOURS[1])
    labels = [short(name, 14) for name in use["slot"][::step]]
    rotation = 90 if len(places) > 8 else 0
    axes.set_xticks(places[::step], labels, rotation=rotation, fontsize=8)
    axes.grid(axis="x", visible=False)
    legend(figure, handles)
    return figure


@svg
def alternatives(capacity_curve: pd.DataFrame | None, equity: pd.DataFrame | None) -> Figure:
    count = sum(table is not None for table in (capacity_curve, equity))
    figure, grid = panels(3.1, columns=count)
    if capacity_curve is not None:
        grid[0].plot(capacity_curve["capacity"], capacity_curve["predicted"], **style(0))
        grid[0].set(title="Predicted gain as capacity grows", xlabel="Capacity, as a multiple of today's")
    if equity is not None:
        _equity(grid[-1], equity)
    return figure


def _equity(axes: Axes, equity: pd.DataFrame) -> None:
    """A curve for each group, labelled at the weight in use and at its ends. A point has one label at most."""
    lines, names = [], []
    for index, (group, rows) in enumerate(equity.groupby("group", sort=False)):
        lines += axes.plot(rows["others_gain"], rows["group_gain"], **style(index + 1))
        names.append(short(group))
        ends = (rows["weight"].min(), rows["weight"].max())
        labelled = rows[rows["in_use"] | rows["weight"].isin(ends)].sort_values("in_use", ascending=False)
        for row in labelled.drop_duplicates(["others_gain", "group_gain"]).to_dict("records"):
            label = f"×{row['weight']:.2g}"
            if row["in_use"]:
                label += " (in use)"
            point = (row["others_gain"], row["group_gain"])
            axes.annotate(label, point, (5, 4), textcoords="offset points", fontsize=8)
    axes.set(title="Trade-off as a group's weight changes")
    axes.set(xlabel="Predicted gain for the others", ylabel="For the group")
    axes.margins(0.2)
    axes.locator_params(axis="x", nbins=5)
    axes.legend(lines, names, loc="lower left")
