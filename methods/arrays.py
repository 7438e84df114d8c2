"""Array types, and two helpers that all the numerics use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def ratio(top: Any, bottom: Any, otherwise: Any = 0.0) -> Floats:
    """top / bottom, or `otherwise` where bottom is not positive."""
    usable = np.asarray(bottom) > 0
    return np.asarray(np.where(usable, top / np.where(usable, bottom, 1.0), otherwise))


def rows_by(group: Ints, groups: int) -> list[Ints]:
    """The rows of each group, in their order."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group, minlength=groups).cumsum()[:-1])
