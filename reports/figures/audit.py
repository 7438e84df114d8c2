"""The figure of an audit."""

from matplotlib.figure import Figure

from fieldwave.reports.figures.canvas import GREY, legend, panels, style, svg
from fieldwave.reports.results.audit import Audit


@svg
def implied_counts(audit: Audit) -> Figure:
    table = audit.by_wave.dropna()
    table = table.iloc[:: -(-len(table) // 5000) or 1]
    faulty = table["wave"].isin(audit.findings.query("severity == 'fault'")["wave"])
    figure, (axes,) = panels(3.8)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    parts = {"waves without a fault": (table[~faulty], style(0)), "waves with a fault": (table[faulty], style(1))}
    legend(
        figure,
        {
            name: axes.scatter(rows["implied"], rows["units"], s=16, alpha=0.75, **look)
            for name, (rows, look) in parts.items()
        },
    )
    axes.set(xlabel="Units that the propensity implies", ylabel="Units in the log")
    return figure
