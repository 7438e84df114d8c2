"""The append-only, hash-chained ledger in memory. docs/draw.md specifies the hashes."""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwave.design.errors import InputError
from fieldwave.methods.draw.keys import digest

FORMAT = 1
Rows = dict[str, NDArray[Any]]

# Bulk rows belong to an entry, whose body holds their count and hash.
TABLES = {
    "roster": {"unit": "<i8", "tag": "<u8", "address": "<u8", "standing": "<i1", "stratum": "<i4", "cluster": "<u8"},
    "assignments": {"unit": "<i8", "arm": "<i4", "stratum": "<i4", "profile": "<i4"},
    "weights": {"profile": "<i4", "arm": "<i4", "weight": "<i4"},
    "covariates": {"code": "<i1"},
    "outcomes": {"assignment": "<i8", "measure": "<i4", "value": "<f8", "time": "<f8", "event": "<u8"},
}


class Entry:
    def __init__(self, seq: int, kind: str, at: str, text: str, hash: str) -> None:
        self.seq, self.kind, self.at, self.text, self.hash = seq, kind, at, text, hash

    @cached_property
    def body(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.at)

    def expected_hash(self, previous: str) -> str:
        return digest("entry", previous, str(self.seq), self.kind, self.at, self.text).hex()


def require_known_format(first: Entry, source: object) -> None:
    if first.hash == first.expected_hash("") and first.body["format"] > FORMAT:
        raise InputError(f"{source} was written by a newer fieldwave. Upgrade to open it.")


def _canonical(table: str, rows: Rows) -> Rows:
    """The table's types, with one bit pattern for NaN and one for zero."""
    typed = {name: np.ascontiguousarray(rows[name], dtype) for name, dtype in TABLES[table].items()}
    return {name: np.where(np.isnan(v), np.nan, v + 0.0) if v.dtype.kind == "f" else v for name, v in typed.items()}


def _summary(table: str, rows: Rows) -> dict[str, Any]:
    state = hashlib.sha256()
    for column in _canonical(table, rows).values():
        state.update(column.data)
    return {"count": len(column), "sha256": state.hexdigest()}


class Ledger:
    """Entries, and their tables loaded on demand. `load` gives a table's stored rows with their entries' `seq`."""

    def __init__(self, entries: list[Entry], load: Callable[[str], Rows] | None = None) -> None:
        self.entries, self._load = entries, load
        self._tables: dict[str, Rows] = {}
        self.unsaved: list[tuple[Entry, dict[str, Rows]]] = []

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else ""

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]

    def table(self, table: str) -> Rows:
        """All rows, in the order of their entries."""
        if table not in self._tables:
            types = {"seq": "<i4"} | TABLES[table]
            stored = self._load(table) if self._load else {name: np.empty(0) for name in types}
            rows = {name: np.asarray(stored[name], dtype) for name, dtype in types.items()}
            if (np.diff(rows["seq"]) < 0).any():
                order = np.argsort(rows["seq"], kind="stable")
                rows = {name: column[order] for name, column in rows.items()}
            self._tables[table] = rows
        return self._tables[table]

    def rows(self, table: str, first: int, last: int | None = None) -> Rows:
        """The rows of entry `first`, or of the entries from `first` to `last`."""
        rows = self.table(table)
        start, end = np.searchsorted(rows["seq"], np.array([first, (first if last is None else last) + 1], "<i4"))
        return {name: column[start:end] for name, column in rows.items()}

    def before(self, seq: int) -> "Ledger":
        """The ledger as it stood when entry `seq` was made."""
        return Ledger([entry for entry in self.entries if entry.seq < seq], lambda table: self.rows(table, 0, seq - 1))

    def append(self, kind: str, at: datetime, body: dict[str, Any], **tables: Rows) -> Entry:
        """Add an entry in memory. The database saves all such entries in one transaction."""
        seq = len(self.entries) + 1
        tables = {table: _canonical(table, rows) for table, rows in tables.items()}
        if tables:
            body = body | {"rows": {table: _summary(table, rows) for table, rows in tables.items()}}
        text = json.dumps(body, separators=(",", ":"), allow_nan=False)
        entry = Entry(seq, kind, at.astimezone(UTC).isoformat(), text, "")
        entry.hash = entry.expected_hash(self.head)
        for table, rows in tables.items():
            rows["seq"] = np.full(body["rows"][table]["count"], seq, "<i4")
            self._tables[table] = {name: np.concatenate([old, rows[name]]) for name, old in self.table(table).items()}
        self.entries.append(entry)
        self.unsaved.append((entry, tables))
        return entry

    def breaks(self) -> Iterator[tuple[Entry, str]]:
        """Entries that differ from what was hashed, and how."""
        previous = ""
        for table in TABLES:
            if len(self.rows(table, 1, self.entries[-1].seq)["seq"]) < len(self.table(table)["seq"]):
                yield self.entries[-1], f"is the last, but `{table}` has rows of entries that are not there"
        for entry in self.entries:
            if entry.hash != entry.expected_hash(previous):
                yield entry, "does not match its hash: it, or the entry before it, was changed or removed"
            else:
                for table in TABLES:
                    rows = self.rows(table, entry.seq)
                    stated = entry.body.get("rows", {}).get(table)
                    if _summary(table, rows) != stated if stated else len(rows["seq"]):
                        count = stated["count"] if stated else 0
                        yield entry, f"has changed rows in `{table}` ({len(rows['seq'])} now, {count} recorded)"
            previous = entry.hash
