"""The ledger as plain files, for an auditor on another machine."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from fieldwave.design.errors import InputError
from fieldwave.storage import git
from fieldwave.storage.files import read_bytes, write_bytes
from fieldwave.storage.ledger.chain import TABLES, Entry, Ledger, Rows, require_known_format
from fieldwave.storage.ledger.entries import Body

ENTRIES = "entries.json"
README = """This is the pseudonymous ledger of a fieldwave experiment. Check it with `fieldwave audit <this folder>`.
That needs a later fieldwave than 0.1.0, which may report faults that are not there.

entries.json   the hash-chained entries; those of kind "design" are the design and its amendments
*.csv          the entries' rows
keys.json      the key of each wave issued so far; none of them predicts a later wave
manifests/     copies of the manifests that went out with the lists

Ask whoever received the lists for their manifests, and pass them with --manifest. fieldwave's docs/draw.md specifies
the hashes and the draw.
"""


def is_bundle(folder: Path) -> bool:
    return (folder / ENTRIES).is_file()


def write(folder: Path, ledger: Ledger, keys: dict[int, bytes], manifests: dict[int, bytes]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty.", "Name a new folder for the bundle.")
    git.keep_line_ends(folder)
    for table in TABLES:
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(ledger.table(table)), sink)
        write_bytes(folder / f"{table}.csv", sink.getvalue().to_pybytes())
    for wave, data in manifests.items():
        write_bytes(folder / "manifests" / f"wave-{wave:03d}.json", data)
    entries = [
        {"seq": entry.seq, "kind": entry.kind, "at": entry.at, "body": entry.text, "hash": entry.hash}
        for entry in ledger.entries
    ]
    spelt_keys = {wave: key.hex() for wave, key in keys.items()}
    write_bytes(folder / "keys.json", json.dumps(spelt_keys, indent=1).encode())
    write_bytes(folder / "README.txt", README.encode())
    write_bytes(folder / ENTRIES, json.dumps(entries, indent=1).encode())


def read(folder: Path) -> tuple[Ledger, dict[int, bytes]]:
    """The ledger, and each issued wave's key."""
    try:
        entries = [_entry(listed) for listed in json.loads(read_bytes(folder / ENTRIES))]
        if not entries:
            raise ValueError("it has no entries")
        require_known_format(entries, folder)
        spelt_keys = json.loads(read_bytes(folder / "keys.json"))
        keys = {int(wave): bytes.fromhex(key) for wave, key in spelt_keys.items()}
        tables = {name: _table(folder, name) for name in TABLES if name != "contacts" or _has_contacts(entries)}
        return Ledger(entries, lambda name: tables.pop(name, None)), keys
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{folder} is not a whole bundle ({str(error)[:200]}).", "Ask for it again.") from None


def _has_contacts(entries: list[Entry[Body]]) -> bool:
    """A bundle of format 1 has no such table."""
    return any('"contacts":{' in entry.text for entry in entries)


def _entry(listed: dict[str, Any]) -> Entry[Body]:
    kind, at, text, digest = (str(listed[key]) for key in ("kind", "at", "body", "hash"))
    return Entry(int(listed["seq"]), kind, at, text, digest)


def _table(folder: Path, name: str) -> Rows:
    columns = {"seq": "<i4"} | TABLES[name]
    types = {column: pa.from_numpy_dtype(dtype) for column, dtype in columns.items()}
    options = pyarrow.csv.ConvertOptions(column_types=types, null_values=[], include_columns=list(types))
    found = pyarrow.csv.read_csv(pa.BufferReader(read_bytes(folder / f"{name}.csv")), convert_options=options)
    return {column: found[column].to_numpy() for column in types}
