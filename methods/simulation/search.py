"""The designs that a plan tries, and how it chooses among them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design, Limit, Rule, Waves
from fieldwave.methods.arrays import Floats
from fieldwave.methods.engine import Engine
from fieldwave.methods.resolution import chosen_rule, rule_kind

AIMS = {"best": "best_arm_rate", "help": "mean_outcome", "prove": "bols power"}


def variant(design: Design, rule: dict[str, Any], waves: int | None = None, scale: float = 1) -> Design:
    """The design with another rule, the same units in another number of waves, or `scale` times the units.

    The settings that describe the study rather than its rule (priors, costs, discounting, strata) carry over.
    """
    sizes: Sequence[float] = design.waves.sizes
    if waves and waves != design.waves.count:
        sizes = [sum(sizes) / waves] * waves
    scaled = [max(round(size * scale), 1) for size in sizes]
    growth = scale * design.waves.count / len(sizes)
    capacity = {
        name: Limit(arms=each.arms, limit=int(np.ceil(each.limit * growth))) for name, each in design.capacity.items()
    }
    if rule.get("kind") != "uniform" and not Engine(design).contextual:
        carried = {key: value for key, value in chosen(design).items() if key in Rule.model_fields and key != "kind"}
        rule = carried | rule
    if rule.get("kind") == "control_augmented":
        rule = {key: value for key, value in rule.items() if key != "control_share"}
    changes = {
        "waves": Waves(count=len(scaled), size=scaled if len(set(scaled)) > 1 else scaled[:1]),
        "capacity": capacity,
        "rule": Rule.model_validate(rule),
    }
    changed = Design.model_validate(dict(design) | changes)
    Engine(changed)
    return changed


def chosen(design: Design) -> dict[str, Any]:
    """The rule as someone would write it: its kind, and the keys that differ from their defaults."""
    shared = {key: value for key, value in design.rule.chosen().items() if key in Rule.model_fields}
    return {"kind": rule_kind(design)} | shared | chosen_rule(design)


def candidates(design: Design) -> Iterator[Design]:
    """Rules, floors, burn-ins and numbers of waves. More waves than planned are not proposed: they cost time."""
    arms, count = len(design.active), design.waves.count
    rules: list[dict[str, Any]] = [
        {"kind": kind} for kind in ("thompson", "exploration", "elimination", "epsilon_greedy")
    ]
    rules.append({"kind": "thompson", "temper": 0.5})
    if design.control:
        rules += [{"kind": "control_augmented", "among": among} for among in ("exploration", "thompson")]
        rules += [{"kind": "control_augmented", "among": "thompson", "temper": 0.5}]
        rules += [
            {"kind": kind, "control_share": share} for kind in ("thompson", "exploration") for share in (0.15, 0.25)
        ]
    for rule, floor, waves in product(rules, (0.1, 0.3), dict.fromkeys([count, max(count // 2, min(count, 2))])):
        for burn_in in dict.fromkeys([1, max(waves // 4, 1)]):
            try:
                settings = {"control_share": None, "floor": float(f"{floor / arms:.2g}"), "burn_in": burn_in} | rule
                yield variant(design, settings, waves)
            except InputError:  # such as a floor that the capacity cannot hold
                continue


def label(design: Design, usual: Design) -> str:
    """The rule, and whatever else differs from the user's own design."""
    rule = chosen(design)
    own = chosen(usual)
    kind = Engine(design).kind
    own = {} if kind == "uniform" else own  # only the plain trial is called just "uniform"
    parts = [
        f"{key.replace('_', ' ')} {value}" for key, value in rule.items() if key != "kind" and own.get(key) != value
    ]
    if "burn_in" in own and "burn_in" not in rule:
        parts.append(f"burn in {design.rule.burn_in}")
    if design.waves.count != usual.waves.count:
        parts.append(f"{design.waves.count} waves")
    return f"{kind} ({', '.join(parts)})" if parts else kind


def ranked(scores: Floats, errors: Floats, aim: int) -> list[int]:
    """Designs, best first, from scores (design, aim) where higher is better and row 0 is the plain trial.

    To prove a gain, a design that is clearly worse than the plain trial on any count ranks below all that are not.
    """
    worse = (scores < scores[0] - np.hypot(errors, errors[0])).any(1) & (list(AIMS)[aim] == "prove")
    return list(np.lexsort((-scores[:, 0], -scores[:, aim], worse)).tolist())


def units_for(power: float, units: Floats, reached: Floats) -> float:
    """Where a power curve crosses `power`, interpolating its probit in √units; NaN if it does not."""
    probit = np.maximum.accumulate(special.ndtri(np.clip(reached, 1e-3, 1 - 1e-3)))
    target = special.ndtri(power)
    return float(np.interp(target, probit, np.sqrt(units), left=np.nan, right=np.nan) ** 2)
