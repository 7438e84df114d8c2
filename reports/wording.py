"""Numbers and conclusions in plain words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fieldwave.reports.about import About

METHODS = {
    "ols": "OLS",
    "bols": "BOLS",
    "bols_pooled": "BOLS, pooled variance",
    "aw_aipw": "AW-AIPW",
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


class Amount(NamedTuple):
    """Prints as "+4.0 percentage points (95% interval 1.0 to 6.8)"."""

    estimate: str
    interval: str  # empty if there is none

    def __str__(self) -> str:
        return f"{self.estimate} ({self.interval})" if self.interval else self.estimate


def amount(row: Any, about: About, level: float) -> Amount:
    """`row` has an estimate, ci_low and ci_high."""
    scale = 100 if about.binary else 1
    estimate, low, high = (row[name] * scale for name in ("estimate", "ci_low", "ci_high"))
    digits = decimals(min((high - low) / 2, 10 * abs(estimate) or np.inf))
    plus = "+" if estimate > 0 else ""
    unit = " percentage points" if about.binary else ""
    interval = f"{percent(level)} interval {number(low, digits)} to {number(high, digits)}" if np.isfinite(low) else ""
    return Amount(f"{plus}{number(estimate, digits)}{unit}", interval)
