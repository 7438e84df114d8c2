"""The append-only, hash-chained ledger in memory. docs/draw.md specifies the hashes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Generic, TypedDict, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from fieldwave.design.errors import InputError
from fieldwave.methods.draw.keys import digest
from fieldwave.storage.ledger import formats
from fieldwave.storage.ledger.entries import FORMAT, Body

B = TypeVar("B", bound=Body, covariant=True)
Rows = dict[str, NDArray[Any]]

# Bulk rows belong to an entry, whose text holds their count and hash.
TABLES = {
    "roster": {"unit": "<i8", "tag": "<u8", "address": "<u8", "standing": "<i1", "stratum": "<i4", "cluster": "<u8"},
    "contacts": {"unit": "<i8", "tag": "<u8", "country": "<i4"},
    "assignments": {"unit": "<i8", "arm": "<i4", "stratum": "<i4", "profile": "<i4"},
    "weights": {"profile": "<i4", "arm": "<i4", "weight": "<i4"},
    "covariates": {"code": "<i1"},
    "outcomes": {"assignment": "<i8", "measure": "<i4", "value": "<f8", "time": "<f8", "event": "<u8"},
}


class RowSummary(TypedDict):
    count: int
    sha256: str


class Entry(Generic[B]):
    """`text` is what was hashed, and never changes. `body` is what it says, in today's types."""

    def __init__(self, seq: int, kind: str, at: str, text: str, hash: str) -> None:
        self.seq = seq
        self.kind = kind
        self.at = at
        self.text = text
        self.hash = hash

    @cached_property
    def stored(self) -> formats.Stored:
        return dict(json.loads(self.text))

    @cached_property
    def body(self) -> B:
        return cast(B, formats.read_body(self.kind, self.stored))

    @property
    def rows(self) -> dict[str, RowSummary]:
        """What the entry says of its rows in each table."""
        return dict(self.stored.get("rows", {}))

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.at)

    def expected_hash(self, previous: str) -> str:
        return digest("entry", previous, str(self.seq), self.kind, self.at, self.text).hex()


def require_known_format(entries: list[Entry[Body]], source: object) -> None:
    """An entry that fails its hash is left for the audit to report."""
    previous = ""
    for entry in entries:
        if entry.hash == entry.expected_hash(previous) and formats.format_of(entry.stored) > FORMAT:
            raise InputError(f"{source} was written by a newer fieldwave.", "Upgrade to open it.")
        previous = entry.hash


def _canonical(table: str, rows: Rows) -> Rows:
    """The table's types, with one bit pattern for NaN and one for zero."""
    canonical = {}
    for name, dtype in TABLES[table].items():
        column = np.ascontiguousarray(rows[name], dtype)
        if column.dtype.kind == "f":
            column = np.where(np.isnan(column), np.nan, column + 0.0)
        canonical[name] = column
    return canonical


def _summary(table: str, rows: Rows) -> RowSummary:
    columns = list(_canonical(table, rows).values())
    state = hashlib.sha256()
    for column in columns:
        state.update(column.data)
    return {"count": len(columns[0]), "sha256": state.hexdigest()}


class Ledger:
    """Entries, and their tables loaded on demand. `load` gives a table's rows with their entries' `seq`, or None."""

    def __init__(self, entries: list[Entry[Body]], load: Callable[[str], Rows | None] | None = None) -> None:
        self.entries = entries
        self.unsaved: list[tuple[Entry[Body], dict[str, Rows]]] = []
        self._load = load
        self._tables: dict[str, Rows] = {}

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else ""

    def of(self, body: type[B]) -> list[Entry[B]]:
        """The entries of one kind, oldest first."""
        return [cast(Entry[B], entry) for entry in self.entries if entry.kind == body.kind]

    def bodies(self, body: type[B]) -> list[B]:
        return [entry.body for entry in self.of(body)]

    def table(self, table: str) -> Rows:
        """All rows, in the order of their entries."""
        if table not in self._tables:
            types = {"seq": "<i4"} | TABLES[table]
            stored = self._load(table) if self._load else None
            stored = stored or {name: np.empty(0) for name in types}
            rows = {name: np.asarray(stored[name], dtype) for name, dtype in types.items()}
            if (np.diff(rows["seq"]) < 0).any():
                order = np.argsort(rows["seq"], kind="stable")
                rows = {name: column[order] for name, column in rows.items()}
            self._tables[table] = rows
        return self._tables[table]

    def rows(self, table: str, first: int, last: int | None = None) -> Rows:
        """The rows of entry `first`, or of the entries from `first` to `last`."""
        if last is None:
            last = first
        rows = self.table(table)
        start, end = np.searchsorted(rows["seq"], np.array([first, last + 1], "<i4"))
        return {name: column[start:end] for name, column in rows.items()}

    def before(self, seq: int) -> "Ledger":
        """The ledger as it stood when entry `seq` was made."""
        earlier = [entry for entry in self.entries if entry.seq < seq]
        return Ledger(earlier, lambda table: self.rows(table, 0, seq - 1))

    def append(self, at: datetime, body: Body, **tables: Rows) -> None:
        """Add an entry in memory. The database saves all such entries in one transaction."""
        seq = len(self.entries) + 1
        tables = {table: _canonical(table, rows) for table, rows in tables.items()}
        summaries = {table: _summary(table, rows) for table, rows in tables.items()}
        entry = Entry[Body](seq, body.kind, at.astimezone(UTC).isoformat(), formats.write_body(body, summaries), "")
        entry.hash = entry.expected_hash(self.head)
        for table, rows in tables.items():
            rows["seq"] = np.full(summaries[table]["count"], seq, "<i4")
            self._tables[table] = {name: np.concatenate([old, rows[name]]) for name, old in self.table(table).items()}
        self.entries.append(entry)
        self.unsaved.append((entry, tables))

    def breaks(self) -> Iterator[tuple[Entry[Body], str]]:
        """Entries that differ from what was hashed, and how."""
        last = self.entries[-1]
        for table in TABLES:
            if len(self.rows(table, 1, last.seq)["seq"]) < len(self.table(table)["seq"]):
                yield last, f"is the last, but `{table}` has rows of entries that are not there"
        previous = ""
        for entry in self.entries:
            if entry.hash == entry.expected_hash(previous):
                yield from ((entry, how) for how in self._changed_rows(entry))
            else:
                yield entry, "does not match its hash: it, or the entry before it, was changed or removed"
            previous = entry.hash

    def _changed_rows(self, entry: Entry[Body]) -> Iterator[str]:
        for table in TABLES:
            rows = self.rows(table, entry.seq)
            count = len(rows["seq"])
            stated = entry.rows.get(table)
            if stated is None and count:
                yield f"has changed rows in `{table}` ({count} now, 0 recorded)"
            elif stated is not None and stated != _summary(table, rows):
                yield f"has changed rows in `{table}` ({count} now, {stated['count']} recorded)"
