"""Help with wording messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def numbered(noun: str, first: Sequence[int], count: int) -> str:
    """As in "lines 2, 5 and 40 more", given the first few of `count` numbers."""
    text = f"{noun}{'s' if count > 1 else ''} {', '.join(map(str, first))}"
    return f"{text} and {count - len(first):,} more" if count > len(first) else text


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
