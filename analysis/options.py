"""Options that several of the Python calls take."""

from collections.abc import Sequence

import numpy as np

from fieldwave.design.errors import InputError


def as_names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def check_question(level: float, margin: float = 0, better: str = "higher") -> None:
    if not 0.5 <= level <= 0.9999 or not np.isfinite(margin):
        raise InputError("The level is a proportion from 0.5 to 0.9999, such as 0.95, and the margin is a number.")
    if better not in ("higher", "lower"):
        raise InputError("better is 'higher' or 'lower'.")
