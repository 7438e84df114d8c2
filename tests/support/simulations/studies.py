"""Designs to simulate, and the success rates of two published studies."""

from typing import NamedTuple

import numpy as np

from fieldwave.design.model import Design

# Success rates by arm in Kasy and Sautmann (2021), and in Gaul et al. (2024); the first is the control.
CALLS = np.array([0.1606, 0.1926, 0.1791, 0.1448, 0.1684, 0.1798])
EMAIL = np.array([
    417, 403, 340, 398, 378, 381, 389, 438, 425, 442, 414, 389, 387, 439, 357, 436,
    414, 466, 414, 417, 409, 485, 447, 428, 460, 412, 433, 478, 478, 490, 406, 439,
]) / 1e4  # fmt: skip


def design(arms, waves, size, kind="thompson", *, outcome="binary", top=None, **rule):
    """Arms named "0", "1" and so on, the first being the control. `top` holds further sections of the design."""
    settings = {
        "name": "benchmark",
        "arms": [str(arm) for arm in range(arms)],
        "control": "0",
        "waves": {"count": waves, "size": size},
        "outcome": {"type": outcome},
        "rule": {"kind": kind, **rule},
    }
    return Design.model_validate(settings | (top or {}))


class Published(NamedTuple):
    """A published study's rates and size, with the settings that any rule is given for it."""

    means: np.ndarray
    waves: int
    size: int
    rule: dict

    def design(self, kind, **options):
        return design(len(self.means), self.waves, self.size, kind, **self.rule, **options)


PUBLISHED = {
    "Calls": Published(CALLS, 17, 600, {"floor": 0.01}),
    "Email": Published(EMAIL, 15, 11_000, {"floor": 0.002, "burn_in": 4}),
}
