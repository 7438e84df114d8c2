"""Main effects and two-way interactions as combinations of the arms' means."""

from itertools import combinations
from math import prod

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats


def effect_coefficients(factors: dict[str, list[str]]) -> tuple[list[str], list[str], Floats]:
    """Names, kinds and coefficients (arm, effect), given each factor's level in every arm.

    A main effect is a level against the factor's first, averaged equally over the other factors. An interaction is
    the difference between two such differences.
    """
    levels = {name: list(dict.fromkeys(column)) for name, column in factors.items()}
    rows = list(zip(*factors.values(), strict=True))
    if len(set(rows)) != len(rows) or len(rows) != prod(map(len, levels.values())):
        raise InputError(
            f"The factors {', '.join(factors)} have {prod(map(len, levels.values()))} combinations, but the "
            f"{len(rows)} arms show {len(set(rows))}.",
            "Factorial effects need exactly one arm for each.",
        )
    mains = [
        (
            name,
            f"{name}: {level} vs {own[0]}",
            (np.array(factors[name]) == level) * 1.0 - (np.array(factors[name]) == own[0]),
        )
        for name, own in levels.items()
        for level in own[1:]
    ]
    effects = {label: signs for _, label, signs in mains}
    effects |= {f"({a[1]}) × ({b[1]})": a[2] * b[2] for a, b in combinations(mains, 2) if a[0] != b[0]}
    if not effects:
        raise InputError("No factor has two levels.")
    averaged = [
        signs / np.abs(signs).sum() * (2 if index < len(mains) else 4) for index, signs in enumerate(effects.values())
    ]
    kinds = ["main"] * len(mains) + ["interaction"] * (len(effects) - len(mains))
    return list(effects), kinds, np.column_stack(averaged)
