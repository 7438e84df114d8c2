"""Sentences that name a command or an option, in a form that each front end can word in its own way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Option:
    """An argument of a public function, by its Python name, and perhaps a value to give it."""

    name: str
    value: object = None


@dataclass(frozen=True)
class Command:
    """A public function, by its Python name, and perhaps the folder and options to call it with."""

    name: str
    folder: object = None
    options: tuple[Option, ...] = ()


Reference = Command | Option
Voice = Callable[[Reference], str]


def on_command_line(reference: Reference) -> str:
    """As typed in a terminal: `fieldwave close --wave 3`."""
    name = reference.name.replace("_", "-")
    if isinstance(reference, Option):
        return f"--{name}" if reference.value is None else f"--{name} {reference.value}"
    words = ["fieldwave", name]
    if reference.folder is not None:
        words.append(str(reference.folder))
    words += map(on_command_line, reference.options)
    return f"`{' '.join(words)}`"


def in_plain_words(reference: Reference) -> str:
    """With no flag or program name: “close” (wave 3)."""
    name = reference.name.replace("_", " ")
    if isinstance(reference, Option):
        return name if reference.value is None else f"{name} {reference.value}"
    options = ", ".join(map(in_plain_words, reference.options))
    return f"“{name}” ({options})" if options else f"“{name}”"


class Phrase(str):
    """Text with references in it. As a string it has the command line's wording, and `worded` gives any other."""

    parts: tuple[str | Reference, ...]

    def __new__(cls, *parts: str | Reference) -> Self:
        flat: list[str | Reference] = []
        for part in parts:
            flat += part.parts if isinstance(part, Phrase) else [part]
        phrase = super().__new__(cls, _joined(flat, on_command_line))
        phrase.parts = tuple(flat)
        return phrase

    def worded(self, voice: Voice) -> str:
        return _joined(list(self.parts), voice)


def _joined(parts: list[str | Reference], voice: Voice) -> str:
    return "".join(part if isinstance(part, str) else voice(part) for part in parts)
