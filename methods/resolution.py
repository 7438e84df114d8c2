"""A design with nothing left to a default, and the defaults to keep with it."""

from typing import Any

from pydantic import ValidationError

from fieldwave.design.base import Settings
from fieldwave.design.defaults import Defaults
from fieldwave.design.errors import InputError
from fieldwave.design.exchange import preset
from fieldwave.design.messages import suggest
from fieldwave.design.model import RECORDED, DefaultRule, Design, Repeat, Rule
from fieldwave.design.parse import explain
from fieldwave.methods import rules

Edits = dict[str, tuple[Any, Any]]  # for each key, such as "waves.count": its old value and its new one


def rule_kind(design: Design, defaults: Defaults | None = None) -> str:
    """The rule that the design names, or else the default one for its arms."""
    kind = design.rule.kind
    if kind is None:
        usual = DefaultRule.model_validate({}, context=defaults)
        if design.control in design.steered:
            kind = usual.with_control
        else:
            kind = usual.more_arms if len(design.steered) > 2 else usual.two_arms
    if kind not in rules.kinds():
        raise InputError(f"rule.kind: unknown rule '{kind}'.", suggest(kind, rules.kinds()))
    return kind


def tests_leader(design: Design) -> bool:
    """Whether the verdict also rests on a test of the leading arm alone.

    That finds far more than Holm's method where the reference may be starved, and less where it is not.
    """
    return rules.starves(rule_kind(design)) and not design.rule.control_share


def rule_parameters(kind: str, given: dict[str, Any]) -> Settings:
    """The rule's own keys, checked by its model."""
    model = rules.load(kind).Parameters
    known = [*Rule.model_fields, *model.model_fields]
    for key in given:
        if key not in known:
            raise InputError(f"rule: unknown key '{key}' for {kind}.", suggest(key, known))
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, "", {}, ("rule",))) from None


def resolve(design: Design, defaults: Defaults) -> Design:
    """Fill in what depends on the rule: its kind, its own parameters, and the repeated contact that a panel needs.

    `design` was validated under the same `defaults`, which filled in everything else.
    """
    kind = rule_kind(design, defaults)
    parameters = rule_parameters(kind, defaults.rules.get(kind, {}) | design.rule.own_keys)
    rule = design.rule.model_copy(update={"kind": kind, **parameters.model_dump(mode="json")})
    roster = design.roster
    if rules.follows_panel(kind) and roster.repeat is None:
        roster = roster.model_copy(update={"repeat": Repeat.model_validate({}, context=defaults)})
    return design.model_copy(update={"rule": rule, "roster": roster})


def defaults_to_keep(design: Design, earlier: Defaults) -> Defaults:
    """Every default that the design's file may rely on, with the study's `earlier` ones before today's."""
    kind = rule_kind(design, earlier)
    settings = {model.heading: model.defaults() | earlier.settings.get(model.heading, {}) for model in RECORDED}
    named = filter(None, [design.export.preset, design.lists.preset])
    return Defaults(
        settings=settings,
        rules={kind: _parameter_defaults(kind, earlier)},
        presets={name: preset(name, earlier) for name in named},
    )


def _parameter_defaults(kind: str, defaults: Defaults) -> dict[str, Any]:
    return rules.load(kind).Parameters.defaults() | defaults.rules.get(kind, {})


def chosen_rule(design: Design, defaults: Defaults | None = None) -> dict[str, Any]:
    """The rule's own parameters that differ from their defaults."""
    usual = _parameter_defaults(rule_kind(design), defaults or Defaults())
    return {key: value for key, value in design.rule.own_keys.items() if key not in usual or usual[key] != value}


def edits_between(old: Design, new: Design, defaults: Defaults) -> Edits:
    """The keys on which two resolved designs differ. A change of rule does not list the defaults that come with it."""
    before, after = _by_key(old), _by_key(new)
    if old.rule.kind != new.rule.kind:
        for design, values in ((old, before), (new, after)):
            for key in design.rule.own_keys.keys() - chosen_rule(design, defaults).keys():
                del values[f"rule.{key}"]
    return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def _by_key(design: Design) -> dict[str, Any]:
    """The design's values under keys of at most two levels, such as "name" and "waves.count"."""
    values: dict[str, Any] = {}
    for heading, part in design.model_dump(mode="json").items():
        if isinstance(part, dict):
            values |= {f"{heading}.{key}": value for key, value in part.items()}
        else:
            values[heading] = part
    return values
