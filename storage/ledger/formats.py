"""Bodies to stored text and back. An entry of an earlier format keeps its bytes, and is lifted here as it is read."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from fieldwave.design.defaults import Defaults
from fieldwave.design.model import Design
from fieldwave.methods.resolution import resolve
from fieldwave.storage.ledger.entries import BODIES, FORMAT, Body, DesignSet, FileRead, ListsWritten, RosterRead

Stored = dict[str, Any]  # an entry's text as JSON: its body's fields, its `format`, and a summary of its `rows`


def write_body(body: Body, rows: dict[str, Any]) -> str:
    stored = {"format": FORMAT} | body.model_dump(mode="json")
    if rows:
        stored["rows"] = rows
    return json.dumps(stored, separators=(",", ":"), allow_nan=False)


def format_of(stored: Stored) -> int:
    """In format 1 only the first entry named its format."""
    return int(stored.get("format", 1))


def read_body(kind: str, stored: Stored) -> Body:
    fields = {name: value for name, value in stored.items() if name not in ("format", "rows")}
    if format_of(stored) == 1:
        fields = _lifted_from_format_1(kind, fields)
    elif kind == DesignSet.kind:
        fields = _with_later_keys(fields)
    return BODIES[kind].model_validate(fields)


@cache
def format_1_defaults() -> Defaults:
    text = files(__package__).joinpath("format-1.yaml").read_text("utf-8")
    return Defaults.model_validate(yaml.safe_load(text))


def _with_later_keys(fields: Stored) -> Stored:
    """A key that is younger than the entry gets format 1's value, which does what was done before the key existed."""
    first = format_1_defaults()
    kept = Defaults.model_validate(fields["defaults"])
    defaults = Defaults(
        settings={heading: values | kept.settings.get(heading, {}) for heading, values in first.settings.items()},
        rules={kind: first.rules.get(kind, {}) | values for kind, values in kept.rules.items()},
        presets=kept.presets,
    )
    rule = fields["design"]["rule"]
    design = fields["design"] | {"rule": defaults.rules[rule["kind"]] | rule}
    return fields | {"design": Design.model_validate(design, context=defaults), "defaults": defaults}


def _lifted_from_format_1(kind: str, fields: Stored) -> Stored:
    if kind == DesignSet.kind:  # it recorded only what differed from the defaults
        defaults = format_1_defaults()
        design = Design.model_validate(fields["design"], context=defaults)
        return fields | {"design": resolve(design, defaults), "defaults": defaults}
    if kind == FileRead.kind:  # it recorded only the arms that were sent wrongly
        return fields | {"reader": 1, "delivered": []}
    if kind == RosterRead.kind:  # it covered the opt-outs too, and knew nothing of contacts
        kept = {name: value for name, value in fields.items() if not name.startswith("unmatched")}
        return kept | {"sha256": "", "people": "", "contact_columns": [], "needs_contact": False, "set_aside": []}
    if kind == ListsWritten.kind:
        return fields | {"reader": 1, "reason": fields.get("reason") or ""}
    return fields
