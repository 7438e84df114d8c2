"""The error that users are meant to read."""

from collections.abc import Iterable, Sequence

from fieldwave.design.phrases import Phrase, Voice, in_plain_words


class InputError(ValueError):
    """Bad input or design. As a string it is the cause and the remedy, as the command line words them.

    That string may reach logs and Prefect's database, so it never quotes a cell of a user's file.

    Attributes:
        cause: What is wrong, and where. It names no command-line flag.
        remedy: What to do about it, likewise. Empty where the cause says it all.
        seen: The offending cells, for the user's own screen only.
    """

    def __init__(self, cause: str, remedy: str = "", *, seen: Iterable[object] = ()) -> None:
        self.phrases = Phrase(cause), Phrase(remedy)
        super().__init__(str(self.sentence))
        self.cause, self.remedy = self.worded(in_plain_words)
        self.seen = [str(cell)[:60] for cell in seen]

    def worded(self, voice: Voice) -> tuple[str, str]:
        """The cause and the remedy, with each command and option in them named by `voice`."""
        cause, remedy = self.phrases
        return cause.worded(voice), remedy.worded(voice)

    @property
    def sentence(self) -> Phrase:
        """The cause and the remedy together, for where the error is only mentioned."""
        cause, remedy = self.phrases
        return Phrase(cause, " ", remedy) if remedy else cause

    def in_context(self, before: str = "", after: str = "") -> "InputError":
        """The same error, with more words before its cause or after its remedy."""
        cause, remedy = self.phrases
        if remedy:
            return InputError(Phrase(before, cause), Phrase(remedy, after), seen=self.seen)
        return InputError(Phrase(before, cause, after), seen=self.seen)

    def shown(self) -> str:
        """For the user's own screen."""
        if not self.seen:
            return str(self)
        return f"{self}\nFound: {', '.join(map(repr, self.seen))}"

    def _render_traceback_(self) -> list[str]:
        """Notebooks show this in place of a traceback."""
        return f"InputError: {self.shown()}".splitlines()


class MissingColumns(InputError):
    """A table lacks `columns`."""

    columns: Sequence[str] = ()


class Held(InputError):
    """The input looks damaged but may be right, so no list is written until it is corrected or someone confirms it."""
