"""From the text of experiment.yaml to a Design, with errors that name the line."""

import unicodedata
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from fieldwave.design.base import Settings, UnknownKey
from fieldwave.design.defaults import Defaults
from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Command, Phrase

MAX_VALUES = 50_000
MAX_DEPTH = 10

S = TypeVar("S", bound=Settings)
Location = tuple[str | int, ...]


def parse_design(text: str, source: str, defaults: Defaults | None = None) -> Design:
    """Keys that the text leaves out take the study's own `defaults`, or else today's."""
    return parse_settings(Design, text, source, defaults)


def parse_settings(model: type[S], text: str, source: str, defaults: Defaults | None = None) -> S:
    """Every scalar is read as text and typed by the model, so the arms `no`, `010` and `10:00` stay as typed."""
    lines: dict[Location, int] = {}
    try:
        root = yaml.compose(unicodedata.normalize("NFC", text), Loader=yaml.BaseLoader)
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{source} holds no settings.", Phrase(Command("init"), " writes an example."))
        return model.model_validate(_plain(root, (), lines, source), context=defaults)
    except RecursionError:
        raise InputError(f"{source} is nested more than {MAX_DEPTH} levels deep.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source}, line {mark.line + 1}" if mark else source
        cause = getattr(error, "problem", None) or "a character that YAML does not allow"
        raise InputError(f"{place}: not valid YAML ({cause}).", "Check indentation (no tabs) and quotes.") from None
    except ValidationError as error:
        raise InputError(explain(error, source, lines)) from None


def explain(error: ValidationError, source: str, lines: dict[Location, int], under: Location = ()) -> str:
    """One line a problem. The offending input is left out: it may be a credential."""
    problems = []
    for problem in error.errors()[:10]:
        location = under + problem["loc"]
        cause = problem.get("ctx", {}).get("error")
        probe = (*location, cause.key) if isinstance(cause, UnknownKey) else location
        line = next((lines[probe[:end]] for end in range(len(probe), 0, -1) if probe[:end] in lines), None)
        key = ".".join(part for part in location if isinstance(part, str))
        message = str(cause) if isinstance(cause, ValueError) else _WORDING.get(problem["type"], problem["msg"])
        problems.append(": ".join(filter(None, [f"{source}, line {line}" if line else source, key, message])))
    return "\n".join(problems)


_WORDING = {
    "missing": "this key is required; add it",
    "model_type": "expected settings of the form {key: value}",
    "int_parsing": "write a whole number, without separators",
    "float_parsing": "write a number, with a decimal point",
}


def _plain(node: yaml.Node, location: Location, lines: dict[Location, int], source: str) -> Any:
    lines.setdefault(location, node.start_mark.line + 1)
    if len(lines) > MAX_VALUES or len(location) > MAX_DEPTH:
        raise InputError(f"{source} has more than {MAX_VALUES:,} values or {MAX_DEPTH} levels of nesting.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*location, index), lines, source) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value.strip()
    settings = {}
    for key, value in node.value:
        place = f"{source}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{place}: a key must be plain text.")
        if (*location, key.value) in lines:
            raise InputError(f"{place}: the key '{key.value}' appears twice.", "Keep one.")
        lines[(*location, key.value)] = key.start_mark.line + 1
        if value.value != "":
            settings[key.value] = _plain(value, (*location, key.value), lines, source)
    return settings
