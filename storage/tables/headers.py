"""Finding a table's header row by the column names that the user declared."""

from collections.abc import Iterable, Mapping, Sequence

from fieldwave.design.errors import InputError, MissingColumns
from fieldwave.storage.tables.table import Table, plain

HEADER_LINES = 50  # the header is looked for in this many lines at the top of a file
MAX_COLUMNS = 5000


def find_header(candidates: Iterable[Sequence[str]], required: Sequence[str]) -> tuple[int, list[str]]:
    """The position of the header among the candidate rows, and the required names that it lacks.

    The header is the row that lacks the fewest names. Of several such rows it is the fullest, and then the first.
    """
    scored = []
    for position, cells in enumerate(candidates):
        present = {plain(cell) for cell in cells[:MAX_COLUMNS]} - {""}
        lacking = [name for name in required if plain(name) not in present]
        scored.append((len(lacking), -len(present), position, lacking))
    if not scored:
        return 0, list(required)
    *_, position, lacking = min(scored)
    return position, lacking


def missing_columns(name: str, lacking: list[str], header: Sequence[str]) -> MissingColumns:
    """The error for the file `name`, whose header lacks some required columns."""
    columns = ", ".join(f"'{column}'" for column in dict.fromkeys(lacking))
    cause = f"{name} has no column {columns} in its header row."
    error = MissingColumns(cause, "Check the spelling there.", seen=header[:30])
    error.columns = lacking
    return error


def the_one_table(name: str, tables: Mapping[str, Table], required: Sequence[str], kind: str) -> Table:
    """Of the tables in the file `name`, by their titles, the one with the required columns. `kind` is a plural noun."""
    lacking = {title: [column for column in required if column not in table] for title, table in tables.items()}
    fitting = [title for title in tables if not lacking[title]]
    if len(fitting) > 1:
        raise InputError(f"{name} has {len(fitting)} {kind} that could be the table.", "Keep one.", seen=fitting)
    nearest = min(tables, key=lambda title: len(lacking[title]))
    if lacking[nearest]:
        raise missing_columns(name, lacking[nearest], tables[nearest].header)
    return tables[nearest]


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS} columns.", "Remove those that are not needed.")
