"""Figures for a rollout."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import (
    COLOURS,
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


@svg
def adoption_and_lags(adoption: pd.DataFrame, lags: pd.DataFrame) -> Figure:
    if len(lags) > 2:
        figure, (left, right) = panels(2.9, columns=2)
        _adoption(left, adoption, labels=8)
        _lags(right, lags)
    else:
        figure, (axes,) = panels(2.9)
        _adoption(axes, adoption, labels=14)
    return figure


def _adoption(axes: Axes, adoption: pd.DataFrame, labels: int) -> None:
    places = np.arange(len(adoption))
    step = stride(len(adoption), labels)
    axes.bar(places, adoption["share"], color=COLOURS[0])
    axes.set_xticks(places[::step], [short(name, 10) for name in adoption["period"][::step]])
    axes.set(title="Share of the units treated", xlabel="Period")
    axes.grid(axis="x", visible=False)
    percent_ticks(axes.yaxis)


def _lags(axes: Axes, lags: pd.DataFrame) -> None:
    places = np.arange(len(lags))
    axes.axhline(0, color="#333", linewidth=0.8)
    intervals(axes, places, lags, **style(0))
    axes.set_xticks(places, lags["lag"])
    axes.set(title="What each further period adds", xlabel="Periods since the start")
    axes.grid(axis="x", visible=False)


@svg
def paths(means: pd.DataFrame, outcome: str) -> Figure:
    figure, (axes,) = panels(3.6)
    table = means.set_index("since_start")
    handles = {"Observed": axes.plot(table["observed"], color="#222", linewidth=2.2, zorder=3)[0]}
    for index, method in enumerate(table.columns[1:]):
        (line,) = axes.plot(table[method], linewidth=1.1, linestyle="--", markersize=3, **style(index))
        handles[METHODS[method]] = line
    axes.axvspan(-0.5, table.index.max() + 0.5, color="#f1f3f5", zorder=0, linewidth=0)
    axes.set_ylabel(short(outcome, 40))
    whole_ticks(axes, "Periods since treatment started")
    legend(figure, handles)
    return figure
