"""Result tables as text: for pages and terminals, and as Markdown and LaTeX."""

import re

import numpy as np
import pandas as pd

from fieldwave.reports.wording import METHODS, decimals, number, p_value

TITLES = {
    "n": "Observed",
    "prob_best": "P(best)",
    "prob_best_pooled": "P(best), pooled",
    "n_reference": "In reference",
    "binary": "Unit",
    "trimmed_low": "Trimmed lower",
    "trimmed_high": "Trimmed upper",
    "se": "SE",
    "z": "z",
    "p": "p",
    "p_adjusted": "Adjusted p",
    "ci_low": "Lower",
    "ci_high": "Upper",
    "waves_used": "Waves",
    "lee_low": "Lee lower",
    "lee_high": "Lee upper",
    "rate": "Missing rate",
    "mse": "MSE, total",
    "mse_by_lag": "MSE, lags summed",
    "ci_width": "Interval width",
    "best_arm_rate": "Picks best",
}
_SHARES = ("share", "prob_best", "prob_best_pooled", "rate", "power", "coverage", "best_arm_rate", "type_1")
_ON_OUTCOME_SCALE = (
    "estimate",
    "se",
    "ci_low",
    "ci_high",
    "lee_low",
    "lee_high",
    "trimmed_low",
    "trimmed_high",
    "predicted",
    "difference",
    "posterior_sd",
    "group_gain",
    "others_gain",
)
_NAMING_THE_UNIT = ("estimate", "lee_low", "trimmed_low", "predicted", "difference", "group_gain")
_MEANS = ("mean", "posterior_mean")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"$<$",
    ">": r"$>$",
    "|": r"$|$",
}
_LATEX |= {
    "−": "$-$",
    "–": "--",
    "×": r"$\times$",
    "≤": r"$\le$",
    "→": r"$\to$",
    "[": "{[}",
    "]": "{]}",
    "“": "``",
    "”": "''",
}
_LATEX |= {mark: "\\" + mark for mark in "&%$#_{}"}


def title(column: str) -> str:
    return TITLES.get(column) or column[0].upper() + column[1:].replace("_", " ")


def numeric(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) and not pd.api.types.is_bool_dtype(dtype) for dtype in frame.dtypes]


def _in_points(frame: pd.DataFrame, binary: bool) -> pd.DataFrame:
    """With a binary outcome's rates as percentages, and so its differences in percentage points.

    A table of several outcomes says in a column `binary` which rows have one.
    """
    rows = frame.get("binary", binary)
    if not np.any(rows):
        return frame
    on_scale = [name for name in frame if name in (*_ON_OUTCOME_SCALE, *_MEANS)]
    return frame.assign(**{name: frame[name] * np.where(rows, 100, 1) for name in on_scale})


def _estimate_decimals(frame: pd.DataFrame) -> int:
    """Those that the estimates' typical uncertainty warrants."""
    spread = pd.Series([], dtype=float)
    if "se" in frame:
        spread = frame["se"].dropna()
    elif "ci_high" in frame:
        spread = (frame["ci_high"] - frame["ci_low"]).dropna() / 4
    elif "lee_high" in frame:
        spread = (frame["lee_high"] - frame["lee_low"]).dropna() / 4
    return decimals(spread.median()) if len(spread) else 3


def _cells(name: str, column: pd.Series, estimate_decimals: int) -> list[str]:
    if name in ("p", "p_adjusted"):
        return [p_value(value) for value in column]
    if name == "binary":
        return ["percentage points" if value else "its own" for value in column]
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if value else "no" for value in column]
    if not pd.api.types.is_numeric_dtype(column):
        names = METHODS if name == "method" else {}
        return ["" if pd.isna(value) else names.get(value, str(value)) for value in column]
    largest = float(column.abs().max()) if column.notna().any() else 0.0
    places = decimals(largest, 2 if name.endswith("_error") else 3 + ("mean" in name))
    if pd.api.types.is_integer_dtype(column):
        places = 0
    elif name in _ON_OUTCOME_SCALE:
        places = estimate_decimals
    elif name in _SHARES:
        places = 3
    elif name == "z":
        places = 2
    return [number(value, places) for value in column]


def formatted(frame: pd.DataFrame, binary: bool = False) -> pd.DataFrame:
    """Every cell as text. `binary` says that the estimates are of a 0/1 outcome."""
    frame = _in_points(frame, binary)
    digits = _estimate_decimals(frame)
    unit = {}
    if binary and "binary" not in frame:
        unit = dict.fromkeys(_NAMING_THE_UNIT, " (points)") | dict.fromkeys(_MEANS, " (%)")
    return pd.DataFrame({title(name) + unit.get(name, ""): _cells(name, frame[name], digits) for name in frame})


def _rows(frame: pd.DataFrame, binary: bool) -> list[list[str]]:
    text = formatted(frame, binary)
    return [list(text), *text.to_numpy().tolist()]


def to_markdown(frame: pd.DataFrame, binary: bool = False) -> str:
    header, *rows = (
        [re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", cell).replace("\n", " ") for cell in row] for row in _rows(frame, binary)
    )
    rule = ["---:" if right else "---" for right in numeric(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def to_latex(frame: pd.DataFrame, binary: bool = False) -> str:
    """A booktabs tabular."""
    header, *rows = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _rows(frame, binary)
    )
    columns = "".join("r" if right else "l" for right in numeric(frame))
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            "",
        ]
    )
