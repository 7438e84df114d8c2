"""A search for a person in every file of a folder. It shares no code with the erasure that it checks."""

import bz2
import gzip
import html
import io
import lzma
import re
import shutil
import sqlite3
import tarfile
import tempfile
import unicodedata
import zipfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

import duckdb
import pandas as pd
import pyreadstat

STREAMS = {b"\x1f\x8b": gzip.decompress, b"BZh": bz2.decompress, b"\xfd7zXZ": lzma.decompress}


def traces(root, person):
    """The files under `root` that have any of the person's values, in their content or in their own names.

    A value is found in any case and with any marks between its words. A name is found last word first too, and a
    number without its country's code.
    """
    pattern = re.compile("|".join(map(_pattern, person)))
    found = set()
    for path in Path(root).rglob("*"):
        texts = [path.name, *(_texts(path.read_bytes(), path.name, path) if path.is_file() else [])]
        if any(pattern.search(_plain(form)) for text in texts for form in _forms(text)):
            found.add(path.relative_to(root).as_posix())
    return found


def _plain(text):
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()


def _pattern(value):
    digits = re.sub(r"[\s()+-]", "", value)
    if digits.isdecimal() and len(digits) >= 8:
        national = r"[\s().-]{0,2}".join(digits[2:] if value.startswith("+") else digits)
        return rf"(?<![\da-f])(?<!\d\.)(\d{{1,3}}[ -]?)?{national}(?![\da-f])"
    words = re.findall(r"[^\W_]+", _plain(value))
    orders = [words, words[-1:] + words[:-1]] if " " in value else [words]
    return "|".join(r"(?<![a-z\d])" + r"[\W_]*".join(order) + r"(?!\d)" for order in orders)


def _forms(text):
    unescaped = re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), html.unescape(unquote(text)))
    return {text, unescaped, re.sub(r"<[^<>]*>", "", unescaped)}


def _texts(data, name, path=None):
    compact = re.sub(rb"\0\0\0+", b" ", data)  # a database is mostly empty
    yield from {compact.decode("utf-8", "replace"), compact.replace(b"\0", b"").decode("cp1252", "replace")}
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield data.decode("utf-16", "replace")
    for inner, content in _members(data, name):
        yield inner
        yield from _texts(content, inner)
    yield from (frame.to_csv(float_format="%.15g") for frame in _frames(data, name, path))


def _members(data, name):
    for start, unpack in STREAMS.items():
        if data.startswith(start):
            with suppress(EOFError):
                yield Path(name).stem, unpack(data)
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        yield from ((inner, archive.read(inner)) for inner in archive.namelist())
    if data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            yield from ((part.name, archive.extractfile(part).read()) for part in archive if part.isfile())


def _frames(data, name, path):
    suffix = Path(name).suffix
    if data.startswith(b"PAR1"):
        yield pd.read_parquet(io.BytesIO(data))
    elif suffix in (".xlsx", ".xls", ".ods"):
        yield from pd.read_excel(io.BytesIO(data), sheet_name=None, header=None, engine="calamine").values()
    elif suffix in (".dta", ".sav"):
        yield getattr(pyreadstat, f"read_{suffix[1:]}")(io.BytesIO(data))[0]
    elif data.startswith(b"SQLite format 3") or data[8:12] == b"DUCK":
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(scratch, "copy")
            copy.write_bytes(data)
            if path and (log := Path(f"{path}-wal")).exists():
                shutil.copy(log, f"{copy}-wal")
            connect = sqlite3.connect if data.startswith(b"SQLite") else duckdb.connect
            with closing(connect(str(copy))) as database:
                for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                    yield pd.DataFrame(database.execute(f'SELECT * FROM "{table}"').fetchall(), dtype=object)
