"""A panel's conclusions in plain words."""

import pandas as pd

from fieldwave.reports.about import About
from fieldwave.reports.wording import amount, decimals, number


def panel_summary(about: About, level: float, lags: pd.DataFrame, estimates: pd.DataFrame) -> list[str]:
    """A randomized rollout leads with the regression that it was designed for, and anyone's panel with the others."""
    lines = []
    if len(estimates):
        best = estimates.set_index("method").loc["sdid" if "sdid" in set(estimates["method"]) else "mc"]
        digits = decimals(estimates["estimate"].abs().max(), 3)
        lines.append(
            f"Over the treated periods, treatment changed “{about.outcome}” by {amount(best, about, level)}, by "
            f"{'synthetic DiD' if best.name == 'sdid' else 'matrix completion'}. The {len(estimates)} methods give "
            f"{number(estimates['estimate'].min(), digits)} to {number(estimates['estimate'].max(), digits)}."
        )
    if len(lags) and (about.ledger or not lines):
        built = f"With its {len(lags) - 2} lags added up" if len(lags) > 2 else "With unit and period effects"
        lines.insert(0, f"{built}, treatment changed “{about.outcome}” by {amount(lags.iloc[-1], about, level)}.")
    if not about.ledger:
        lines.append(
            "Unless the start dates were randomized, "
            "this is causal only if the untreated units show what would have happened."
        )
    return lines or ["Too few waves are complete to estimate an effect."]
