"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or design. The message names the place, the cause and the remedy.

    The message may reach logs and Prefect's database, so it never quotes a cell of a user's file.
    Such cells go in `seen`, which only the terminal shows.
    """

    def __init__(self, message: str, seen: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.seen = [str(cell)[:60] for cell in seen]


def those_that_apply(cases: Iterable[tuple[object, str]]) -> list[str]:
    """The texts whose conditions are true."""
    return [text for condition, text in cases if condition]


def first_that_applies(cases: Iterable[tuple[object, str]]) -> str:
    return next(iter(those_that_apply(cases)), "")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or lists them."""
    words = list(known)
    if close := get_close_matches(word, words, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(words[:40])}{', ...' if len(words) > 40 else ''}."
