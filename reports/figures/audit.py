"""The figure of an audit."""

import pandas as pd
from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import GREY, legend, panels, stride, style, svg


@svg
def implied_counts(by_wave: pd.DataFrame, findings: pd.DataFrame) -> Figure:
    table = by_wave.dropna()
    table = table.iloc[:: stride(len(table), 5000)]
    faulty = table["wave"].isin(findings.query("severity == 'fault'")["wave"])
    figure, (axes,) = panels(3.8)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    handles = {}
    parts = {"waves without a fault": table[~faulty], "waves with a fault": table[faulty]}
    for index, (name, rows) in enumerate(parts.items()):
        handles[name] = axes.scatter(rows["implied"], rows["units"], s=16, alpha=0.75, **style(index))
    legend(figure, handles)
    axes.set(xlabel="Units that the propensity implies", ylabel="Units in the log")
    return figure
