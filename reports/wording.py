"""Numbers and conclusions in plain words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fieldwave.reports.about import About

NAMED = 6  # a sentence lists at most so many names
METHODS = {
    "ols": "OLS",
    "bols": "BOLS",
    "bols_pooled": "BOLS, pooled variance",
    "aw_aipw": "AW-AIPW",
    "hajek": "Normalised IPW",
    "over_units": "Mean over units",
    "over_people": "Mean over people",
    "ipw": "IPW",
    "aipw": "AIPW",
    "aw_aipw_constant": "AW-AIPW, constant allocation",
    "aw_aipw_two_point": "AW-AIPW, two-point allocation",
    "did": "Difference in differences",
    "sc": "Synthetic control",
    "sdid": "Synthetic DiD",
    "mc": "Matrix completion",
}


def number(value: Any, digits: int = 4) -> str:
    if pd.isna(value) or not np.isfinite(value):
        return "–"
    return f"{round(value, digits) + 0:,.{digits}f}".replace("-", "−")


def decimals(scale: Any, figures: int = 2) -> int:
    """Enough decimals to show `figures` digits of something as large as `scale`."""
    return int(np.clip(figures - 1 - np.floor(np.log10(scale)), 0, 12)) if np.isfinite(scale) and scale > 0 else 3


def p_value(p: Any) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, 3)


def weighted_sum(weights: Mapping[str, float]) -> str:
    return " + ".join(f"{weight:g} × {name}" for name, weight in weights.items())


def why_sequences(about: About) -> str:
    return f"Intervals are confidence sequences, which are wider, because {about.sequential}."


def percent(level: float) -> str:
    return f"{level * 100:g}%"


def intervals(about: About, level: float) -> str:
    """Such as "95% intervals"."""
    kind = "confidence sequences" if about.sequential else "intervals"
    return f"{percent(level)} {kind}"


def named(names: Sequence[str], chosen: Iterable[int]) -> str:
    quoted = [f"“{names[index]}”" for index in chosen]
    listed = ", ".join(quoted[:NAMED])
    return f"{listed} and {len(quoted) - NAMED:,} more" if len(quoted) > NAMED else listed


def chance(probability: float) -> str:
    if probability > 0.995:
        return "above 99%"
    return "below 1%" if probability < 0.005 else f"{probability:.0%}"


def outcome(mean: float, about: About, digits: int) -> str:
    """Such as "19.4%"."""
    return f"{number(100 * mean, digits)}%" if about.binary else number(mean, digits)


def difference(value: float, about: About) -> str:
    """One that the user gave, such as "2 percentage points"."""
    return f"{100 * value:.10g} percentage points" if about.binary else f"{value:,.10g}"


class Amount(NamedTuple):
    """Prints as "+4.0 percentage points (95% interval 1.0 to 6.8)"."""

    estimate: str
    interval: str  # empty if there is none
    digits: int

    def __str__(self) -> str:
        return f"{self.estimate} ({self.interval})" if self.interval else self.estimate


def amount(row: Any, about: About, level: float, digits: int | None = None) -> Amount:
    """`row` has an estimate, ci_low and ci_high. The decimals show the interval's width, and its side of zero."""
    scale = 100 if about.binary else 1
    estimate, low, high = (row[name] * scale for name in ("estimate", "ci_low", "ci_high"))
    known = np.isfinite(low)
    if digits is None:
        size = abs(estimate) * (abs(estimate) > 1e-12)
        reach = (high - low) / 2
        digits = decimals(np.clip(10 * size, reach / 10, reach) if size else reach) if known else decimals(size, 3)
        digits = max(digits, 1) if about.binary else digits
    plus = "+" if round(estimate, digits) > 0 else ""
    unit = " percentage points" if about.binary else ""
    interval = f"{percent(level)} interval {_limit(low, digits)} to {_limit(high, digits)}" if known else ""
    return Amount(f"{plus}{number(estimate, digits)}{unit}", interval, digits)


def _limit(value: float, digits: int) -> str:
    """With more decimals if it would otherwise print as zero."""
    if round(value, digits) == 0 and abs(value) > 10.0 ** -(digits + 4):
        digits = decimals(abs(value), 1)
    return number(value, digits)
