"""All the text that can be got out of a file of any kind, for an erasure to search."""

import bz2
import email
import gzip
import io
import lzma
import re
import sqlite3
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path, PurePath
from typing import IO, Any

import duckdb
import pandas as pd

from fieldwave.storage import packed
from fieldwave.storage.files import suffix_of
from fieldwave.storage.people.mentions import unescaped
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import R_FILES, SPREADSHEETS, SPSS_FILES
from fieldwave.storage.tables.rewriting import codec_of
from fieldwave.storage.tables.table import Table, cell_text

DEEPEST = 5  # packs within packs
LARGEST_UNKNOWN = 20_000_000  # bytes of a file of unknown kind that are still searched for plain text

_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_BINARY_TABLES = (".dta", ".xls", *SPSS_FILES, *R_FILES)
_LEGACY_CODECS = ("cp1250", "cp1251", "cp1256", "cp850", "mac_roman", "gb18030", "shift_jis")
_PLAIN_BINARIES = re.compile(r"(\.DS_Store|printerSettings\d*\.bin|(^|/)\._[^/]*|(^|/)~\$[^/]*)$")  # nothing is packed
_PARAGRAPH_END = re.compile(r"</(w:p|a:p|text:p|si|c|td|th|p|div|li|text)>|<(br|w:tab|w:br|text:s)\b[^<>]*>")
_CONTROL = bytes.maketrans(bytes(range(32)), b" " * 32)
_EMBEDDED = (";base64,", '"image/png"', '"image/jpeg"', "\\pict")


class Contents:
    """The `texts` of a file and of all that is packed in it. It is `whole` unless some part could not be read."""

    def __init__(self, data: bytes, name: str) -> None:
        self.texts: list[str] = []
        self.whole = True
        self._unpacked = 0
        self._add(data, name, 0)

    def _add(self, data: bytes, name: str, depth: int) -> None:
        if depth > DEEPEST:
            self.whole = False
            return
        try:
            for member in self._read(data, name):
                self.texts.append(re.sub(r"\.(?=\w+$)|_", " ", member.name) + "\n" + member.name)
                self._add(member.data, member.name, depth + 1)
        except MemoryError:
            raise
        except Exception:  # each format's library has its own errors for a damaged or encrypted file
            self.whole = False
            self._add_bytes(data[:LARGEST_UNKNOWN])

    def _read(self, data: bytes, name: str) -> Iterator[packed.Member]:
        """Add the file's own text, and yield the files that are in it."""
        suffix = suffix_of(name)
        opener = next((opener for start, opener in _STREAMS.items() if data.startswith(start)), None)
        if opener:
            self._add_bytes(data[:300])  # gzip keeps the name that the file had
            yield self._drained(opener(io.BytesIO(data)), name if suffix in R_FILES else PurePath(name).stem)
        elif data.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(data)):
            yield from self._zip_members(data)
            if suffix in SPREADSHEETS:
                self._add_tables(read_grids(data, name))
        elif data[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(data)) as tar:
                yield from (self._drained(tar.extractfile(part) if part.isfile() else None, part.name) for part in tar)
        elif data.startswith(b"PAR1"):
            self._add_tables(read_grids(data, "table.parquet"))
            self._add_bytes(data[-8 - int.from_bytes(data[-8:-4], "little") :])  # its description
        elif data.startswith(b"SQLite format 3") or data[8:12] == b"DUCK":
            self._add_bytes(data)  # deleted rows linger there
            self.texts.append(_database_rows(data))
        elif suffix in _BINARY_TABLES:
            self._add_bytes(data)
            self._add_tables(read_grids(data, name))
        elif data.startswith(b"%PDF") or (codec := codec_of(data)) is None:
            self.whole &= bool(_PLAIN_BINARIES.search(name))
            self._add_bytes(data[:LARGEST_UNKNOWN])
        elif suffix in (".eml", ".mbox", ".mht"):
            self._add_text(data.decode(codec, "ignore"))
            for part in email.message_from_bytes(data).walk():
                if isinstance(payload := part.get_payload(decode=True), bytes):
                    yield packed.Member(part.get_filename() or "part", payload)
        else:
            for each in (codec, *(_LEGACY_CODECS if codec == "cp1252" else ())):
                self._add_text(data.decode(each, "ignore"))

    def _zip_members(self, data: bytes) -> Iterator[packed.Member]:
        """Hidden files and further packs too, unlike `packed.members`."""
        archive = zipfile.ZipFile(io.BytesIO(data))
        self._add_bytes(archive.comment)
        for part in archive.infolist():
            if part.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                yield self._drained(archive.open(part), part.filename)
            else:  # Python would unpack it all at once, so no limit would hold
                self.whole = False

    def _drained(self, stream: IO[bytes] | None, name: str) -> packed.Member:
        data = packed.drained(stream or io.BytesIO(), name, self._unpacked)
        self._unpacked += len(data)
        return packed.Member(name, data)

    def _add_text(self, text: str) -> None:
        self.whole &= not any(sign in text for sign in _EMBEDDED)
        start = text[:100].lstrip("\ufeff \t\r\n")[:1]
        forms = [text]
        if start == "<":  # a word processor cuts names into pieces
            forms.append(re.sub(r"<[^<>]*>", "", _PARAGRAPH_END.sub(" ", text)))
        elif start in ("[", "{"):  # one record to a line
            forms = [text.replace("\n", " ").replace("}", "}\n").replace("],", "],\n")]
        self.texts += dict.fromkeys([*forms, *map(unescaped, forms)])

    def _add_bytes(self, data: bytes) -> None:
        """Whatever stands as plain text among other bytes. Without its zero bytes, most UTF-16 is such text."""
        spaced = re.sub(rb"  +", b" ", data.translate(_CONTROL))
        self.texts.append(spaced.decode("utf-8", "replace"))
        self.texts.append(data.replace(b"\0", b"").translate(_CONTROL).decode("cp1252", "ignore"))

    def _add_tables(self, tables: Iterable[Table]) -> None:
        for table in tables:
            labels = [str(label) for names in table.labels.values() for label in names.values()]
            self._add_text("\n".join(["\t".join(table.header), *labels, *rows_of(table).tolist()]))


def rows_of(table: Table) -> pd.Series:
    """Each row as one line, with tabs between its cells."""
    rows = pd.Series("", range(len(table)), dtype="str")
    for column in table.text_columns():
        rows = rows + column + "\t"
    return rows


def _database_rows(data: bytes) -> str:
    """The rows of each table of an SQLite or DuckDB file. A copy is opened, since opening can change a file."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "copy")
        path.write_bytes(data)
        connection: Any
        if data.startswith(b"SQLite"):
            connection = sqlite3.connect(path)
            listing = "SELECT 'main', name FROM sqlite_master WHERE type = 'table'"
        else:
            sealed: dict[str, Any] = {"enable_external_access": False, "autoinstall_known_extensions": False}
            connection = duckdb.connect(str(path), read_only=True, config=sealed)
            listing = "SELECT schema_name, table_name FROM duckdb_tables()"
        lines: list[str] = []
        with closing(connection):
            for table in connection.execute(listing).fetchall():
                quoted = ".".join('"' + part.replace('"', '""') + '"' for part in table)
                rows = connection.execute(f"SELECT * FROM {quoted}").fetchall()
                lines += ("\t".join(map(cell_text, row)) for row in rows)
    return unescaped("\n".join(lines))
