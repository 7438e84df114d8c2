"""The ledger in DuckDB. Connections are brief, because any other open connection blocks a writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from fieldwave.design.errors import InputError
from fieldwave.storage.files import sync_folder
from fieldwave.storage.ledger.chain import TABLES, Entry, Ledger, require_known_format
from fieldwave.storage.ledger.entries import Body

WAIT_SECONDS = 30
_TYPES = {"<i1": "TINYINT", "<i4": "INTEGER", "<i8": "BIGINT", "<u8": "UBIGINT", "<f8": "DOUBLE"}
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "storage_compatibility_version": "v1.2.0",
}


def _busy(error: BaseException) -> bool:
    return isinstance(error, duckdb.ConnectionException) or any(
        sign in str(error) for sign in ("Could not set lock", "used by another process")
    )


@contextmanager
def _connect(path: Path, *, write: bool) -> Iterator[duckdb.DuckDBPyConnection]:
    if write and "?" in str(path.absolute()):
        raise InputError(
            f"{path.absolute()}: DuckDB cannot write under a name with a question mark.", "Rename the folder."
        )
    retrying = Retrying(
        retry=retry_if_exception(_busy), stop=stop_after_delay(WAIT_SECONDS), wait=wait_fixed(0.1), reraise=True
    )
    try:
        with retrying(duckdb.connect, str(path.absolute()), read_only=not write, config=_CONFIG) as connection:
            yield connection
    except duckdb.Error as error:
        if _busy(error):
            raise InputError(
                f"{path} has been open in another program for {WAIT_SECONDS} s.",
                "Close that connection and run again; nothing was lost. For analysis, use reports/data.parquet.",
            ) from None
        action = "written" if write else "read"
        raise InputError(
            f"{path} cannot be {action}: {str(error).splitlines()[0]}.",
            "Check the disk's space and the file's permissions, or restore a backup.",
        ) from None


def load(path: Path) -> Ledger:
    if not path.exists():
        return Ledger([])
    with _connect(path, write=False) as connection:
        entries = [Entry[Body](*row) for row in connection.execute("SELECT * FROM entries ORDER BY seq").fetchall()]
        if not entries:
            raise InputError(f"{path} has lost its entries.", "Restore it from your backup.")
        require_known_format(entries, path)
        present = [name for (name,) in connection.execute("SHOW TABLES").fetchall() if name in TABLES]
        tables: dict[str, Any] = {name: connection.execute(f"SELECT * FROM {name}").fetchnumpy() for name in present}
    return Ledger(entries, lambda name: tables.pop(name, None))


def hashes(path: Path) -> list[str]:
    """Of the entries, in order. It is quick, and does not wait for another program."""
    try:
        with duckdb.connect(str(path.absolute()), read_only=True, config=_CONFIG) as connection:
            return [row[0] for row in connection.execute("SELECT hash FROM entries ORDER BY seq").fetchall()]
    except duckdb.Error:
        return []


def save(path: Path, ledger: Ledger) -> None:
    """Commit the ledger's new entries and their rows in one transaction."""
    import pyarrow as pa

    if not ledger.unsaved:
        return
    # A new database appears under its name only once it is whole.
    new = not path.exists()
    target = path.with_name(".new.duckdb") if new else path
    if new:
        for leftover in path.parent.glob(".new.duckdb*"):
            leftover.unlink()
    with _connect(target, write=True) as connection:
        connection.begin()
        if new or any("contacts" in tables for _, tables in ledger.unsaved):
            _create(connection)
        for entry, tables in ledger.unsaved:
            connection.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?)", [entry.seq, entry.kind, entry.at, entry.text, entry.hash]
            )
            for table, rows in tables.items():
                connection.register("new_rows", pa.table(rows))
                connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM new_rows")
        connection.commit()
        if new:
            connection.execute("CHECKPOINT")
    if new:
        target.replace(path)
        sync_folder(path.parent)
    ledger.unsaved.clear()


def _create(connection: duckdb.DuckDBPyConnection) -> None:
    """Add the tables that the database lacks: all of them if it is new, and `contacts` if it began in format 1."""
    columns_by_table = {
        "entries": 'seq INTEGER PRIMARY KEY, kind TEXT, "at" TEXT, body TEXT, hash TEXT',
        "refusals": '"at" TEXT, file TEXT, sha256 TEXT, reason TEXT',
    }
    for table, columns in TABLES.items():
        typed = [f'"{name}" {_TYPES[dtype]} NOT NULL' for name, dtype in ({"seq": "<i4"} | columns).items()]
        columns_by_table[table] = ", ".join(typed)
    for table, definition in columns_by_table.items():
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({definition})")


def note_refusal(path: Path, at: datetime, file: str, sha256: str, reason: str) -> None:
    """Refused files are kept beside the chain, once each, so that they change none of the ledger's data."""
    if path.exists():
        with _connect(path, write=True) as connection:
            connection.execute(
                "INSERT INTO refusals SELECT $1, $2, $3, $4 WHERE NOT EXISTS "
                "(FROM refusals WHERE file = $2 AND sha256 = $3 AND reason = $4)",
                [at.isoformat(), file, sha256, reason],
            )


class Refusal(NamedTuple):
    at: datetime
    file: str
    reason: str


def refusals(path: Path) -> list[Refusal]:
    """Oldest first."""
    if not path.exists():
        return []
    with _connect(path, write=False) as connection:
        rows = connection.execute('SELECT "at", file, reason FROM refusals').fetchall()
    return [Refusal(datetime.fromisoformat(at), file, reason) for at, file, reason in rows]
