"""The error that users are meant to read, and help with wording messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or design. The message names the place, the cause and the remedy.

    The message may reach logs and Prefect's database, so it never quotes a cell of a user's file.
    Such cells go in `seen`, which only the terminal or the notebook shows.
    """

    def __init__(self, message: str, seen: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.seen = [str(cell)[:60] for cell in seen]

    def shown(self) -> str:
        """For the user's own screen."""
        return f"{self}\nFound: {', '.join(map(repr, self.seen))}" if self.seen else str(self)

    def _render_traceback_(self) -> list[str]:
        """Notebooks show this in place of a traceback."""
        return f"InputError: {self.shown()}".splitlines()


class MissingColumns(InputError):
    """A table lacks `columns`."""

    columns: Sequence[str] = ()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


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
