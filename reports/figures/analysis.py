"""The figures of the final report and of the audit."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from scipy import special

from fieldwave.reports.figures.canvas import (
    COLOURS,
    GREY,
    intervals,
    legend,
    panels,
    percent_ticks,
    short,
    style,
    svg,
    whole_ticks,
)
from fieldwave.reports.results.analysis import Result
from fieldwave.reports.wording import METHODS

COLOURED = 8  # more arms than this cannot be told apart by colour
POINTS = 60  # more waves than this are merged


def _wide(result: Result, column: str) -> np.ndarray:
    return np.asarray(result.by_wave[column].to_numpy(float).reshape(result.waves, -1))


def _featured(result: Result, most: int) -> list[int]:
    """All arms if they are few; otherwise the reference, the winner and the likeliest others."""
    arms = result.arms
    rank = (
        arms["prob_best"].fillna(arms["share"])
        + 2 * (arms["arm"] == result.reference)
        + (arms["arm"] == (result.winner or {}).get("arm"))
    )
    return sorted(rank.nlargest(len(arms) if len(arms) <= COLOURED else most).index)


@svg
def forest(table: pd.DataFrame, label: str, axis: str, margin: float = 0) -> Figure:
    """One row for each value of `label`, with one interval for each method."""
    names = list(table[label].unique())
    methods = list(table["method"].unique()) if "method" in table else [""]
    figure, (axes,) = panels(1.0 + len(names) * (0.14 + 0.11 * len(methods)) * (0.8 if len(names) > 12 else 1.15))
    handles = {}
    looks = {"ols": {"color": GREY, "marker": "x"}, "bols": style(0), "aw_aipw": style(1)}
    for index, method in enumerate(methods):
        rows = table[table["method"] == method] if method else table
        position = pd.Index(names).get_indexer(rows[label]) + (index - (len(methods) - 1) / 2) * 0.24
        handles[METHODS.get(method, method)] = intervals(
            axes, position, rows, across=True, **looks.get(method, style(index))
        )
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f6f8", zorder=0, linewidth=0)
    axes.axvline(margin, color="#333", linewidth=0.9)
    axes.set_yticks(range(len(names)), [short(name, 52 if label != "arm" else 28) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis)
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labeltop=len(names) > 20)
    if len(methods) > 1:
        legend(figure, handles)
    return figure


@svg
def shares(result: Result) -> Figure:
    starts = np.arange(0, result.waves, -(-result.waves // POINTS))
    counts = np.add.reduceat(_wide(result, "assigned"), starts)
    arms = list(result.arms["arm"])
    edges = np.append(starts, result.waves) + 0.5
    many = len(arms) > COLOURED
    figure, both = panels(1.2 + 0.17 * len(arms) if many else 3.2, columns=2, sharey=True)
    handles = {}
    for axes, units, heading in zip(both, (counts, counts.cumsum(0)), ("In each wave", "Cumulative"), strict=True):
        share = units / np.maximum(units.sum(1, keepdims=True), 1)
        if many:
            top = (counts / np.maximum(counts.sum(1, keepdims=True), 1)).max()
            mesh = axes.pcolormesh(
                edges, np.arange(len(arms) + 1) - 0.5, share.T, cmap="Blues", norm=PowerNorm(0.5, 0, top)
            )
            axes.set_yticks(range(len(arms)), [short(arm) for arm in arms], fontsize=8)
            axes.set_ylim(len(arms) - 0.5, -0.5)
        else:
            for k, arm in enumerate(arms):
                bottom = 1 - share[:, : k + 1].sum(1)
                handles[arm] = axes.bar(
                    edges[:-1],
                    share[:, k],
                    np.diff(edges),
                    bottom,
                    align="edge",
                    color=COLOURS[k],
                    edgecolor="white",
                    linewidth=0.6,
                )
            axes.set(ylim=(0, 1), xlim=(edges[0], edges[-1]))
            percent_ticks(axes.yaxis)
        axes.set_title(heading)
        axes.grid(visible=False)
        whole_ticks(axes, "Wave")
    if many:
        percent_ticks(figure.colorbar(mesh, ax=both, shrink=0.5, label="Share of units").ax.yaxis)
    else:
        legend(figure, handles)
    return figure


def _lines(axes: Axes, result: Result, column: str) -> dict[str, Any]:
    values = _wide(result, column)
    featured = _featured(result, 6)
    handles = {}
    waves = np.flatnonzero(~np.isnan(values).all(1))
    for arm, name in enumerate(result.arms["arm"]):
        if arm in featured:
            (handles[name],) = axes.plot(
                waves + 1, values[waves, arm], linewidth=1.5, markersize=3, **style(featured.index(arm))
            )
        else:
            (handles["other arms"],) = axes.plot(
                waves + 1, values[waves, arm], color="#c9cdd3", linewidth=0.7, zorder=1
            )
    whole_ticks(axes, "After wave")
    return dict(sorted(handles.items(), key=lambda item: item[0] == "other arms"))


@svg
def beliefs(result: Result) -> Figure:
    figure, (means, chances) = panels(3.4, columns=2)
    legend(figure, _lines(means, result, "posterior_mean"))
    mean = _wide(result, "posterior_mean")
    sd = _wide(result, "posterior_sd")
    waves = np.flatnonzero(~np.isnan(mean).all(1))
    for index, arm in enumerate(_featured(result, 6)):
        low, high = (mean[waves, arm] + side * sd[waves, arm] for side in (-1, 1))
        means.fill_between(waves + 1, low, high, color=COLOURS[index], alpha=0.1, linewidth=0)
    _lines(chances, result, "prob_best")
    means.set_title("Posterior mean, ± one standard deviation")
    chances.set(title="Probability of being best", ylim=(-0.02, 1.02))
    percent_ticks(chances.yaxis)
    return figure


@svg
def wave_estimates(result: Result) -> Figure:
    names = result.arms["arm"]
    arms = [arm for arm in _featured(result, 7) if names[arm] != result.reference]
    columns = min(len(arms), 3)
    figure, grid = panels(0.5 + 2.1 * -(-len(arms) // columns), -(-len(arms) // columns), columns, sharey=True)
    difference = _wide(result, "difference")
    error = _wide(result, "se") * special.ndtri((1 + result.level) / 2)
    overall = result.contrasts.query("method == 'bols'").set_index("arm")
    for axes, arm in zip(grid, arms, strict=False):
        row = overall.loc[names[arm]]
        if np.isfinite(row["ci_low"]):
            axes.axhspan(row["ci_low"], row["ci_high"], color=COLOURS[0], alpha=0.18, linewidth=0)
        axes.axhline(0, color="#333", linewidth=0.8)
        bars = error[:, arm] if result.waves <= POINTS else None
        axes.errorbar(
            np.arange(1, result.waves + 1),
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
    figure.supylabel(f"Difference from {short(result.reference, 16)}", fontsize=9.5)
    return figure
