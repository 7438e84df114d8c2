"""The range of the options that several analyses take."""

import numpy as np

from fieldwave.design.errors import InputError


def check_question(level: float, margin: float = 0) -> None:
    if not 0.5 <= level <= 0.9999 or not np.isfinite(margin):
        raise InputError("The level is a proportion from 0.5 to 0.9999, such as 0.95, and the margin is a number.")
