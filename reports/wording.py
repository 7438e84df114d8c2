"""Numbers and conclusions in plain words."""

from collections.abc import Mapping
from typing import Any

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


def amount(row: Any, about: About, level: float) -> str:
    """An estimate with its interval, such as "+4.0 percentage points (95% interval 1.0 to 6.8)"."""
    estimate, low, high = (row[name] * (100 if about.binary else 1) for name in ("estimate", "ci_low", "ci_high"))
    digits = decimals(min((high - low) / 2, 10 * abs(estimate) or np.inf))
    interval = (
        f" ({level * 100:g}% interval {number(low, digits)} to {number(high, digits)})" if np.isfinite(low) else ""
    )
    unit = " percentage points" if about.binary else ""
    return f"{'+' if estimate > 0 else ''}{number(estimate, digits)}{unit}{interval}"


def summary(
    about: About, reference: str, level: float, winner: dict[str, Any] | None, gains: pd.DataFrame | None, rivals: int
) -> list[str]:
    """Which arm, by how much, how sure, and what adapting earned."""
    if winner is None:
        return ["No arm can be compared with the reference by a method that is valid here. The warnings say why."]
    arm, sign = winner["arm"], about.sign
    measured = amount(winner | {"estimate": winner["measured"]}, about, level)
    if sign * winner["measured"] > 0:
        opening = f"Arm “{arm}” did best. Compared with “{reference}” it changed"
    else:
        opening = f"No arm did better than the reference, “{reference}”. The closest, “{arm}”, changed"
    lines = [f"{opening} “{about.outcome}” by {measured}."]
    if rivals > 1:
        pick = f"its being picked as the best of {rivals}"
        allowed = amount(winner, about, level)
        plain = measured.partition(" (")[0]
        lines = [f"{opening} “{about.outcome}” by {plain}. Allowing for {pick}, that is {allowed}."]
        if allowed.partition(" (")[0] == plain:
            lines = [f"{opening} “{about.outcome}” by {allowed}, allowing for {pick}."]
    worst, best = sorted([sign * winner["ci_low"], sign * winner["ci_high"]])
    if worst > 0 or best < 0:
        lines.append(
            "The interval excludes zero, "
            f"so the data show that it is {'better' if worst > 0 else 'worse'} than “{reference}”."
        )
    elif np.isfinite(worst):
        lines.append(f"The interval includes zero, so the data do not show that it differs from “{reference}”.")
    if np.isfinite(winner["prob_best"]):
        chance = winner["prob_best"]
        percent = "above 99%" if chance > 0.995 else "below 1%" if chance < 0.005 else f"{chance:.0%}"
        lines[-1] += f" Its posterior probability of being the best arm is {percent}."
    if gains is not None:
        equal, alone = (row for _, row in gains.iterrows())
        adapted = (
            f"Adapting changed the study's own mean outcome by {amount(equal, about, level)} against equal shares, and"
        )
        if abs(equal["estimate"]) <= 1e-6 * abs(alone["ci_high"] - alone["ci_low"]):
            adapted = "The shares were equal throughout, which changed the study's own mean outcome"
        lines.append(
            f"{adapted} by {amount(alone, about, level)} against giving everyone “{alone['arm']}” from the start."
        )
    return lines


def targeting(difference: Any, about: About, level: float) -> str:
    if np.isnan(difference["estimate"]):
        return "The learned policy is not tested: the later waves lack outcomes for the arms that it needs."
    if not difference["se"] > 0:
        return "The learned policy gives everyone the best single arm, so there is no sign that targeting helps."
    helps = difference["ci_high"] < 0 if about.lower else difference["ci_low"] > 0
    return (
        f"{'Targeting helps' if helps else 'The data do not show that targeting helps'}: on data that chose neither, "
        f"the learned policy differs from the best single arm by {amount(difference, about, level)}."
    )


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
