"""What a change to a running study did. Each result is its sentence, and has the facts in it as attributes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Phrase

NAMED_FILES = 20  # of those that need nothing more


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


@dataclass
class Sweep:
    """What became of the files that named an erased person, by their names within the study's folder."""

    rewritten: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # inbox files that are archived
    outdated: list[str] = field(default_factory=list)  # the study's own reports, which were deleted too
    left: list[str] = field(default_factory=list)  # they still name the person
    lasting: list[str] = field(default_factory=list)  # the ledger, if it does
    unsearched: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)  # they have what may be someone else's name, address or id
    namesakes: list[str] = field(default_factory=list)  # the ids of the other rows that have their name

    def account(self, ids: int) -> Phrase:
        """All but the files that are `left`. `ids` is how many the person had on the roster."""
        opening = "Erased"
        if self.left or self.lasting:
            opening = "Not fully erased. Removed"
        elif self.unsearched:
            opening = "Not every file could be searched. Removed"
        rewritten = ", ".join(self.rewritten[:NAMED_FILES]) or "none"
        parts: list[str | Command] = [
            f"{opening} from the roster's copy and from {counted(len(self.rewritten), 'file')}: {rewritten}."
        ]
        if ids > 1:
            parts.append(f" The person was on the roster under {ids} ids.")
        if self.namesakes:
            others = ", ".join(self.namesakes[:NAMED_FILES])
            parts.append(
                f"\nThe roster has their name under another id too: {others}. If that is they, erase it as well."
            )
        if self.deleted:
            parts.append(f" {deletions(self.deleted)}")
        if self.outdated:
            parts += ["\nDeleted until ", Command("report"), f" writes them again: {', '.join(self.outdated)}."]
        lists = {
            "These have a name, address or short id that is an erased person's but may be someone else's, so look "
            "through them yourself": self.unsure,
            "Not searched, or only in part, so look through these yourself": self.unsearched,
            "The ledger's entries cannot be changed, and some name the person. So may its bundles, and Prefect's "
            "records of earlier runs. The ledger is": self.lasting,
        }
        parts += [f"\n{words}: {', '.join(files)}." for words, files in lists.items() if files]
        return Phrase(*parts, "\nCopies outside this folder, such as backups, remain.")


@dataclass(frozen=True, eq=False, repr=False)
class Erasure(Done):
    rewritten: list[str]  # files, by their names within the study's folder
    deleted: list[str]
    unsearched: list[str]
    remaining: list[str]  # with a value that may be someone else's, or in the ledger

    @classmethod
    def of(cls, sweep: Sweep, ids: int) -> Self:
        deleted = sweep.deleted + sweep.outdated
        return cls(sweep.account(ids), sweep.rewritten, deleted, sweep.unsearched, sweep.unsure + sweep.lasting)


def deletions(names: list[str]) -> str:
    listed = ", ".join(names[:NAMED_FILES])
    return f"Deleted, as they named an erased person and their cleaned copies are archived: {listed}."
