"""What a change to a running study did. Each result is its sentence, and has the facts in it as attributes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Phrase

NAMED_FILES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Done(str):
    """A string that says what was done. `sentence` is the same, for a front end to word in its own way."""

    sentence: Phrase

    def __new__(cls, sentence: Phrase, *facts: object, **named: object) -> Self:
        return super().__new__(cls, sentence)


PAUSED = Done(Phrase("Paused."))
RESUMED = Done(Phrase("Resumed."))
FINISHED = Done(
    Phrase("No more waves will be issued. Once the open ones are complete, ", Command("run"), " writes the report.")
)


@dataclass(frozen=True, eq=False, repr=False)
class Amended(Done):
    edits: dict[str, tuple[Any, Any]]  # for each key, its old value and its new one

    @classmethod
    def of(cls, edits: dict[str, tuple[Any, Any]], notes: list[str]) -> Self:
        sentences = [f"Amended {', '.join(edits)}.", *notes]
        return cls(Phrase(" ".join(sentences)), edits)


@dataclass(frozen=True, eq=False, repr=False)
class Closed(Done):
    wave: int
    silent: int  # the units that were still pending
    silence: str  # what they became: "missing" or "zero"

    @classmethod
    def of(cls, wave: int, silent: int, silence: str) -> Self:
        return cls(Phrase(f"Wave {wave} is closed; {silent:,} units count as {silence}."), wave, silent, silence)


@dataclass(frozen=True, eq=False, repr=False)
class Voided(Done):
    wave: int

    @classmethod
    def of(cls, wave: int) -> Self:
        text = f"Wave {wave} is void and its lists are deleted. Destroy any copies: its units may be drawn again."
        return cls(Phrase(text), wave)


@dataclass(frozen=True, eq=False, repr=False)
class Rewritten(Done):
    wave: int
    path: Path  # of its assignments.csv
    withheld: int  # the units that were left out, as they may no longer be contacted

    @classmethod
    def of(cls, wave: int, path: Path, withheld: int) -> Self:
        without = f", without {counted(withheld, 'unit')} that may no longer be contacted" if withheld else ""
        return cls(Phrase(f"Wrote {path}{without}. Do not send it twice."), wave, path, withheld)


@dataclass(frozen=True, eq=False, repr=False)
class Erasure(Done):
    rewritten: list[str]  # files, by their names within the study's folder
    deleted: list[str]

    @classmethod
    def of(cls, rewritten: list[str], deleted: list[str]) -> Self:
        limits = "PDFs and pictures cannot be searched, and copies outside this folder, such as backups, remain."
        return cls(Phrase(f"{erased_from(rewritten, deleted)}\n{limits}"), rewritten, deleted)


def erased_from(rewritten: list[str], deleted: list[str]) -> str:
    names = ", ".join(rewritten[:NAMED_FILES]) or "none"
    sentence = f"Erased from the roster's copy and from {counted(len(rewritten), 'file')}: {names}."
    return f"{sentence} {deletions(deleted)}" if deleted else sentence


def deletions(names: list[str]) -> str:
    listed = ", ".join(names[:NAMED_FILES])
    return f"Deleted, as they named an erased person and their cleaned copies are archived: {listed}."
