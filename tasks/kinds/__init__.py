"""Kinds of design, one file each. A design's rule decides its kind."""

from fieldwave.design.model import Design
from fieldwave.methods import rules
from fieldwave.methods.resolution import rule_kind
from fieldwave.tasks.kinds.base import Kind
from fieldwave.tasks.kinds.contextual import Contextual
from fieldwave.tasks.kinds.rollout import Rollout
from fieldwave.tasks.kinds.targeted import Targeted

KINDS: dict[str, Kind] = {}  # by the name of the rule


def register(name: str, kind: Kind, rule: rules.RuleModule | None = None) -> None:
    """Make `rule: {kind: name}` a design of this kind. `rule` is needed unless methods/rules has one of that name."""
    KINDS[name] = kind
    if rule:
        rules.REGISTERED[name] = rule


def kind_of(design: Design) -> Kind:
    name = rule_kind(design)
    if name in KINDS:
        return KINDS[name]
    return Contextual() if rules.is_contextual(name) else Kind()


register("rollout", Rollout())
register("targeted", Targeted())
