"""The error that users are meant to read, and help with wording messages."""

from collections.abc import Iterable, Sequence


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
