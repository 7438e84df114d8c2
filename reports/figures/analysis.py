"""The figures of the final report."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import special

from fieldwave.methods.arrays import Floats
from fieldwave.reports.about import About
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
    whole_ticks,
)
from fieldwave.reports.wording import METHODS

COLOURED = 8  # more arms than this cannot be told apart by colour
POINTS = 60  # more waves than this are merged


class Course(NamedTuple):
    """A study wave by wave. The tables are a Result's, and `winner` is an arm's name."""

    by_wave: pd.DataFrame
    arms: pd.DataFrame
    reference: str
    winner: str | None
    about: About

    @property
    def waves(self) -> int:
        return len(self.by_wave) // len(self.arms)


def _wide(course: Course, column: str) -> Floats:
    """A column of `by_wave`, with shape (wave, arm)."""
    return np.asarray(course.by_wave[column].to_numpy(float).reshape(course.waves, -1))


def _featured(course: Course, most: int) -> list[int]:
    """All arms if they are few; otherwise the reference, the winner and the likeliest others."""
    arms = course.arms
    if len(arms) <= COLOURED:
        return list(arms.index)
    promise = arms["prob_best"].fillna(arms["share"])
    rank = promise + 2 * (arms["arm"] == course.reference) + (arms["arm"] == course.winner)
    return sorted(rank.nlargest(most).index)


def _in_points(axis: Axis, about: About) -> str:
    """For a binary outcome, mark an axis of differences in percentage points. Returns the end of its label."""
    if not about.binary:
        return ""
    axis.set_major_formatter(PercentFormatter(1, symbol=None))
    return ", percentage points"


@svg
def forest(table: pd.DataFrame, label: str, axis: str, about: About, margin: float = 0) -> Figure:
    """One row for each value of `label`, with one interval for each method."""
    if "method" not in table:
        table = table.assign(method="")
    names = pd.Index(table[label].unique())
    methods = list(table["method"].unique())
    row_height = 0.14 + 0.11 * len(methods)
    spacing = 0.8 if len(names) > 12 else 1.15
    figure, (axes,) = panels(1.0 + len(names) * row_height * spacing)

    handles = {}
    looks = {
        "ols": {"color": GREY, "marker": "x"},
    }
    for index, method in enumerate(methods):
        rows = table[table["method"] == method]
        offset = (index - (len(methods) - 1) / 2) * 0.24
        position = names.get_indexer(pd.Index(rows[label])) + offset
        look = looks.get(method, style(0))
        handles[METHODS.get(method, method)] = intervals(axes, position, rows, across=True, **look)

    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f6f8", zorder=0, linewidth=0)
    axes.axvline(margin, color="#333", linewidth=0.9)
    longest = 28 if label == "arm" else 52
    axes.set_yticks(range(len(names)), [short(name, longest) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis + _in_points(axes.xaxis, about))
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labeltop=len(names) > 20)
    if len(methods) > 1:
        legend(figure, handles)
    return figure


@svg
def shares(course: Course) -> Figure:
    """Each arm's share of the units, in each wave and so far: as stacked bars or, for many arms, as a heat map."""
    starts = np.arange(0, course.waves, stride(course.waves, POINTS))
    edges = np.append(starts, course.waves) + 0.5
    counts = np.add.reduceat(_wide(course, "assigned"), starts)
    in_each, so_far = _as_shares(counts), _as_shares(counts.cumsum(0))
    arms = list(course.arms["arm"])

    if len(arms) > COLOURED:
        figure, both = panels(1.2 + 0.17 * len(arms), columns=2, sharey=True)
        _heat_map(both[0], edges, in_each, arms, in_each.max())
        mesh = _heat_map(both[1], edges, so_far, arms, in_each.max())
        colour_bar = figure.colorbar(mesh, ax=both, shrink=0.5, label="Share of units")
        percent_ticks(colour_bar.ax.yaxis)
    else:
        figure, both = panels(3.2, columns=2, sharey=True)
        _stacked_bars(both[0], edges, in_each, arms)
        legend(figure, _stacked_bars(both[1], edges, so_far, arms))
    for axes, heading in zip(both, ("In each wave", "Cumulative"), strict=True):
        axes.set_title(heading)
        axes.grid(visible=False)
        whole_ticks(axes, "Wave")
    return figure


def _as_shares(counts: Floats) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(1, keepdims=True), 1))


def _heat_map(axes: Axes, edges: Floats, share: Floats, arms: list[str], darkest: float) -> QuadMesh:
    arm_edges = np.arange(len(arms) + 1) - 0.5
    mesh = axes.pcolormesh(edges, arm_edges, share.T, cmap="Blues", norm=PowerNorm(0.5, 0, darkest))
    axes.set_yticks(range(len(arms)), [short(arm) for arm in arms], fontsize=8)
    axes.set_ylim(len(arms) - 0.5, -0.5)
    return mesh


def _stacked_bars(axes: Axes, edges: Floats, share: Floats, arms: list[str]) -> dict[str, Any]:
    handles = {}
    look: dict[str, Any] = {"align": "edge", "edgecolor": "white", "linewidth": 0.6}
    for index, arm in enumerate(arms):
        bottom = 1 - share[:, : index + 1].sum(1)  # the first arm is on top, as in the legend
        handles[arm] = axes.bar(edges[:-1], share[:, index], np.diff(edges), bottom, color=COLOURS[index], **look)
    axes.set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
    percent_ticks(axes.yaxis)
    return handles


def _lines(axes: Axes, course: Course, column: str) -> dict[str, Any]:
    """One line for each arm. Returns the legend's entries."""
    values = _wide(course, column)
    waves = np.flatnonzero(~np.isnan(values).all(1))
    featured = _featured(course, 6)
    named, others = {}, {}
    for arm, name in enumerate(course.arms["arm"]):
        points = (waves + 1, values[waves, arm])
        if arm in featured:
            (named[name],) = axes.plot(*points, linewidth=1.5, markersize=3, **style(featured.index(arm)))
        else:
            (others["other arms"],) = axes.plot(*points, color="#c9cdd3", linewidth=0.7, zorder=1)
    whole_ticks(axes, "After wave")
    return named | others


@svg
def beliefs(course: Course) -> Figure:
    figure, (means, chances) = panels(3.4, columns=2)
    legend(figure, _lines(means, course, "posterior_mean"))
    mean = _wide(course, "posterior_mean")
    sd = _wide(course, "posterior_sd")
    waves = np.flatnonzero(~np.isnan(mean).all(1))
    for index, arm in enumerate(_featured(course, 6)):
        low = mean[waves, arm] - sd[waves, arm]
        high = mean[waves, arm] + sd[waves, arm]
        means.fill_between(waves + 1, low, high, color=COLOURS[index], alpha=0.1, linewidth=0)
    _lines(chances, course, "prob_best")
    means.set_title("Posterior mean, ± one standard deviation")
    if course.about.binary:
        percent_ticks(means.yaxis)
    chances.set(title="Probability of being best", ylim=(-0.02, 1.02))
    percent_ticks(chances.yaxis)
    return figure


@svg
def wave_estimates(course: Course, contrasts: pd.DataFrame, level: float) -> Figure:
    names = course.arms["arm"]
    arms = [arm for arm in _featured(course, 7) if names[arm] != course.reference]
    columns = min(len(arms), 3)
    rows = math.ceil(len(arms) / columns)
    figure, grid = panels(0.5 + 2.1 * rows, rows, columns, sharey=True)
    difference = _wide(course, "difference")
    error = _wide(course, "se") * special.ndtri((1 + level) / 2)
    overall = contrasts.query("method == 'bols'").set_index("arm")
    for axes, arm in zip(grid, arms, strict=False):
        row = overall.loc[names[arm]]
        if np.isfinite(row["ci_low"]):
            axes.axhspan(row["ci_low"], row["ci_high"], color=COLOURS[0], alpha=0.18, linewidth=0)
        axes.axhline(0, color="#333", linewidth=0.8)
        bars = error[:, arm] if course.waves <= POINTS else None
        axes.errorbar(
            np.arange(1, course.waves + 1),
            difference[:, arm],
            bars,
            linestyle="none",
            marker="o",
            markersize=3,
            color=COLOURS[0],
            elinewidth=0.8,
        )
        axes.set_title(short(names[arm]))
        whole_ticks(axes, "Wave")
    for axes in grid[len(arms) :]:
        axes.set_visible(False)
    unit = _in_points(grid[0].yaxis, course.about).replace("percentage ", "")
    figure.supylabel(f"Difference from {short(course.reference, 16)}{unit}", fontsize=9.5)
    return figure
