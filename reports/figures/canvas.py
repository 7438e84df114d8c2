"""What all figures share: the style, the colours and the way to inline SVG."""

import io
import math
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

P = ParamSpec("P")

# Okabe and Ito's palette, which stays distinct under colour blindness. Markers and dashes differ too, for print.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#8C6D31"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
GREY = "#8a8f98"
WIDTH = 9.0
NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fieldwave",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ebee",
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
}


def svg(draw: Callable[P, Figure]) -> Callable[P, Markup]:
    @wraps(draw)
    def inline(*args: P.args, **kwargs: P.kwargs) -> Markup:
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, with its own fonts
            sink = io.StringIO()
            draw(*args, **kwargs).savefig(sink, format="svg", metadata=NO_METADATA)
        text = sink.getvalue()
        return Markup(text[text.index("<svg") :].replace("<svg", '<svg role="img"', 1))

    return inline


def panels(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).ravel())


def short(label: object, most: int = 28) -> str:
    text = "".join(char for char in str(label) if char.isprintable())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 + 1 :]}"


def stride(count: int, most: int) -> int:
    """The step that leaves at most `most` of `count` things."""
    return max(math.ceil(count / most), 1)


def style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def legend(figure: Figure, handles: dict[str, Any], longest: int = 28) -> None:
    labels = [short(label, longest) for label in handles]
    entry_width = 7 + max(map(len, labels))  # in characters, of which a row holds 120
    columns = min(len(labels), max(1, 120 // entry_width))
    figure.legend(list(handles.values()), labels, loc="outside upper center", ncols=columns, columnspacing=1.3)


def whole_ticks(axes: Axes, label: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel(label)


def percent_ticks(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value * 100:.4g}%"))


def intervals(axes: Axes, position: Any, table: Any, *, across: bool = False, **look: Any) -> Any:
    """Points with their intervals, from the columns estimate, ci_low and ci_high."""
    error = np.maximum([table["estimate"] - table["ci_low"], table["ci_high"] - table["estimate"]], 0)
    if across:
        return axes.errorbar(table["estimate"], position, xerr=error, linestyle="none", elinewidth=1.3, **look)
    return axes.errorbar(position, table["estimate"], yerr=error, linestyle="none", elinewidth=1.3, **look)
