"""Array types, and the helpers that all the numerics use."""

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


def from_first_to_last(present: Bools) -> Bools:
    """For (..., wave, arm): the waves from each arm's first appearance to its last."""
    return np.asarray((present.cumsum(-2) > 0) & (present[..., ::-1, :].cumsum(-2)[..., ::-1, :] > 0))


def rows_by(group: Ints, groups: int) -> list[Ints]:
    """The rows of each group, in their order."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group, minlength=groups).cumsum()[:-1])
