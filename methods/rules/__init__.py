"""Assignment rules, one module each, named after its kind.

A rule module defines VERSION, a Parameters model and one of two functions. `probabilities` gives everyone the same
shares, of shape (..., arm) over the arms that it is shown. `contextual` gives each member its own. Burn-in, floors,
capacity, rounding and drawing belong to the engine.
"""

import pkgutil
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from fieldwave.design.base import Settings
from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats
from fieldwave.methods.policies.cohorts import Cohort, History, Occasion, Shares
from fieldwave.methods.posterior import Posterior


@dataclass(frozen=True)
class Situation:
    posterior: Posterior
    arms: list[str]
    control: str | None
    wave: int  # counted from 1
    progress: float  # the share of the planned units in earlier waves


class RuleModule(Protocol):
    VERSION: int
    Parameters: type[Settings]

    def probabilities(self, situation: Situation, parameters: Any) -> Floats: ...

    def contextual(self, history: History, cohort: Cohort, occasion: Occasion, parameters: Any) -> Shares: ...

    def default_floor(self, arms: int, earlier_units: int, parameters: Any) -> float:
        """Optional."""

    def conflicts(self, design: Design, parameters: Any) -> list[tuple[object, str]]:
        """Optional: conditions under which the design is refused, each with its message."""


_BESIDE = [module.name for module in pkgutil.iter_modules(__path__)]  # imported when first used
REGISTERED: dict[str, RuleModule] = {}  # rules that come in the file of a kind of design


def kinds() -> list[str]:
    return [*_BESIDE, *REGISTERED]


def load(kind: str) -> RuleModule:
    return REGISTERED.get(kind) or cast(RuleModule, import_module(f"{__name__}.{kind}"))


def follows_panel(kind: str) -> bool:
    """Whether the rule sets PANEL: it observes the same units in every wave, and their own past is no covariate."""
    return bool(getattr(load(kind), "PANEL", False))


def starves(kind: str) -> bool:
    """Whether the rule sets STARVES: an arm that does badly gets few units, even if it is the reference."""
    return bool(getattr(load(kind), "STARVES", False))


def is_contextual(kind: str) -> bool:
    """Whether the rule gives each member shares of its own."""
    return kind in kinds() and hasattr(load(kind), "contextual")


def normalised(weights: Any) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def to_the_best(posterior: Posterior) -> Floats:
    """Equal shares for the arms with the best posterior mean. Means that differ only by rounding are tied."""
    slack = 1e-9 * np.sqrt(posterior.variance.min(-1, keepdims=True))
    return normalised(posterior.mean >= posterior.mean.max(-1, keepdims=True) - slack)
