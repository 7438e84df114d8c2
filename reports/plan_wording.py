"""The sentences that sum up a plan. `designs` is always the plan's table, with a row for each design."""

import pandas as pd

PLAIN_TRIAL = "uniform"
PURPOSES = {"best": "find the best arm", "help": "help the participants", "prove": "prove a gain over the control"}


def recommendation(
    designs: pd.DataFrame, best: str, aim: str, sizes: pd.DataFrame, curves: pd.DataFrame, noun: str = "unit"
) -> list[str]:
    """Which design to use for an aim, how it compares with a plain trial, and how many units each needs.

    `sizes` and `curves` are the plan's sample sizes and power curves.
    """
    purpose = PURPOSES[aim]
    needs = _units_needed(sizes, curves, noun)
    if best == PLAIN_TRIAL:
        return [f"To {purpose}, use a plain randomized trial: no design tried is a clear improvement.", needs]
    ours = _row(designs, best)
    plain = _row(designs, PLAIN_TRIAL)
    comparison = (
        f"Against a plain trial it picks the best arm {ours.best_arm_rate:.0%} of the time "
        f"instead of {plain.best_arm_rate:.0%}, "
        f"has {ours.power:.0%} power instead of {plain.power:.0%}, "
        f"and a mean outcome of {ours.mean_outcome:.4g} instead of {plain.mean_outcome:.4g}."
    )
    return [f"To {purpose}, use {best}.", comparison, needs]


def contextual_recommendation(designs: pd.DataFrame, best: str) -> list[str]:
    """Which rule to learn a policy with, and how it compares with a plain trial."""
    ours = _row(designs, best)
    plain = _row(designs, PLAIN_TRIAL)
    comparison = (
        f"The policy learned is worth {ours.policy_value:.4g} (a plain trial's: {plain.policy_value:.4g}), "
        f"and the mean outcome during the study is {ours.mean_outcome:.4g} ({plain.mean_outcome:.4g})."
    )
    return [f"To learn a policy while serving the participants, use {best}.", comparison]


def rollout_comparison(designs: pd.DataFrame, optimal: str, *others: str) -> list[str]:
    """How precise the optimal rollout is, and how the other designs compare, where they give an estimate."""
    ours = _row(designs, optimal)
    errors = designs.set_index("design").loc[list(others), "mse"]
    multiples = (errors / ours.mse).dropna()
    compared = ", ".join(f"{name} {multiple:.2f}" for name, multiple in multiples.items())
    precision = (
        f"The optimal rollout estimates the total effect with a typical error of {ours.mse**0.5:.3g}, "
        f"and has {ours.power:.0%} power."
    )
    return [precision, f"Mean squared error of the other designs, as a multiple of its own: {compared}."]


def _row(designs: pd.DataFrame, name: str) -> pd.Series:
    return designs.set_index("design").loc[name]


def _units_needed(sizes: pd.DataFrame, curves: pd.DataFrame, noun: str) -> str:
    """The recommended design's need first, and then the plain trial's."""
    power = sizes["power"].iloc[0]
    needs = []
    for row in sizes[::-1].itertuples():
        curve = curves[curves["design"] == row.design]
        if not pd.isna(row.units_needed):
            amount = f"about {row.units_needed:,}"
        elif curve["power"].max() < power:
            amount = f"more than {curve['units'].max():,}"
        else:
            amount = f"fewer than {curve['units'].min():,}"
        subject = "a plain trial" if row.design == PLAIN_TRIAL else "it"
        needs.append(f"{subject} needs {amount} {noun}s")
    return f"For {power:.0%} power {', and '.join(needs)}."
