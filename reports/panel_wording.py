"""A panel's conclusions in plain words."""

import pandas as pd

from fieldwave.reports.about import About
from fieldwave.reports.wording import amount, decimals, number

_LEADING = {"sdid": "synthetic DiD", "mc": "matrix completion", "did": "difference in differences"}  # the first leads


def panel_summary(about: About, level: float, lags: pd.DataFrame, estimates: pd.DataFrame) -> list[str]:
    """A randomized rollout leads with the regression that it was designed for, and anyone's panel with the others."""
    lines = []
    if len(lags) and (about.ledger or estimates.empty):
        lines.append(_total(about, level, lags))
    if len(estimates):
        lines.append(f"{_mean_effect(about, level, estimates)} {_range(about, estimates)}")
    if not about.ledger:
        lines.append(
            "Unless the start dates were randomized, "
            "this is causal only if the untreated units show what would have happened."
        )
    return lines or ["Too few waves have outcomes to estimate an effect."]


def _total(about: About, level: float, lags: pd.DataFrame) -> str:
    later = len(lags) - 2  # the other rows are the start's own period and the total
    built = "With unit and period effects"
    if later == 1:
        built = "With its lag added"
    elif later > 1:
        built = f"With its {later} lags added up"
    return f"{built}, treatment changed “{about.outcome}” by {amount(lags.iloc[-1], about, level)}."


def _mean_effect(about: About, level: float, estimates: pd.DataFrame) -> str:
    """A method with an interval leads before one without."""
    rows = estimates.set_index("method")
    fitted = [method for method in _LEADING if method in rows.index]
    with_interval = [method for method in fitted if pd.notna(rows["se"][method])]
    method = (with_interval or fitted)[0]
    change = amount(rows.loc[method], about, level)
    return f"Over the treated periods, treatment changed “{about.outcome}” by {change}, by {_LEADING[method]}."


def _range(about: About, estimates: pd.DataFrame) -> str:
    values = estimates["estimate"] * (100 if about.binary else 1)
    digits = decimals(values.abs().max(), 3)
    low = number(values.min(), digits)
    high = number(values.max(), digits)
    span = low if low == high else f"{low} to {high}"
    unit = " percentage points" if about.binary else ""
    return f"The {len(estimates)} methods give {span}{unit}."
