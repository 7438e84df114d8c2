"""Figures for a rollout."""

import numpy as np
from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import (
    COLOURS,
    intervals,
    legend,
    panels,
    percent_ticks,
    short,
    style,
    svg,
    whole_ticks,
)
from fieldwave.reports.results.panel import PanelResult
from fieldwave.reports.wording import METHODS


@svg
def adoption_and_lags(result: PanelResult) -> Figure:
    figure, grid = panels(2.9, columns=1 + (len(result.lags) > 2))
    places = np.arange(result.periods)
    step = -(-result.periods // (8 if len(grid) > 1 else 14))
    grid[0].bar(places, result.adoption["share"], color=COLOURS[0])
    grid[0].set_xticks(places[::step], [short(name, 10) for name in result.adoption["period"][::step]])
    grid[0].set(title="Share of the units treated", xlabel="Period")
    percent_ticks(grid[0].yaxis)
    if len(grid) > 1:
        grid[1].axhline(0, color="#333", linewidth=0.8)
        intervals(grid[1], np.arange(len(result.lags)), result.lags, **style(0))
        grid[1].set_xticks(np.arange(len(result.lags)), result.lags["lag"])
        grid[1].set(title="What each further period adds", xlabel="Periods since the start")
    for axes in grid:
        axes.grid(axis="x", visible=False)
    return figure


@svg
def paths(result: PanelResult) -> Figure:
    figure, (axes,) = panels(3.6)
    table = result.paths.set_index("since_start")
    handles = {"Observed": axes.plot(table["observed"], color="#222", linewidth=2.2, zorder=3)[0]}
    for index, method in enumerate(table.columns[1:]):
        (handles[METHODS[method]],) = axes.plot(
            table[method], linewidth=1.1, linestyle="--", markersize=3, **style(index)
        )
    axes.axvspan(-0.5, table.index.max() + 0.5, color="#f1f3f5", zorder=0, linewidth=0)
    axes.set_ylabel(short(result.about.outcome, 40))
    whole_ticks(axes, "Periods since treatment started")
    legend(figure, handles)
    return figure
