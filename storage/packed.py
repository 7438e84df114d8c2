"""The files inside a zip or gzip file. The size limit holds for what comes out, whatever the headers claim."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from pathlib import PurePath
from typing import IO, NamedTuple

from fieldwave.design.errors import InputError
from fieldwave.storage.files import MAX_BYTES, suffix_of

PACKED = (".zip", ".gz")
MAX_MEMBERS = 10_000
# Hidden files, unfinished downloads, and what editors, file managers and sync services leave behind.
CLUTTER = re.compile(
    r"""(^|/)(\.|~\$|__MACOSX/|@eaDir/|\$RECYCLE\.BIN/)
    | (^|/)(Icon[\r\uf00d_?]?|Icon%0D|(eh)?thumbs\.db|desktop\.ini|\#[^/]*\#)\Z
    | (\.(part|partial|filepart|tmp|crdownload|download)|~|[:\uf03a]Zone\.Identifier)\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_OTHER_PACKS = (".tar", ".tgz", ".7z", ".rar", ".xz", ".bz2", ".zst")
_PIECE = 1 << 22  # bytes unpacked at a time
_ENCRYPTED = 0x1  # among a zip member's flags
_UNPACK = "Unpack it, and use the files that are inside."


class Member(NamedTuple):
    """A file that was inside a pack. Its name is its path within the pack."""

    name: str
    data: bytes


def members(data: bytes, name: str) -> list[Member]:
    """The files inside the zip or gzip file `name`, without folders and clutter."""
    try:
        if suffix_of(name) == ".zip":
            found = _zip_members(data, name)
        else:
            with gzip.open(io.BytesIO(data)) as stream:
                found = [Member(PurePath(name).stem, drained(stream, name))]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"{name} is not a readable {suffix_of(name)} file.",
            "If it is still being copied, run again when it is whole; otherwise pack it again.",
            seen=[error],
        ) from None
    nested = [member.name for member in found if suffix_of(member.name) in (*PACKED, *_OTHER_PACKS)]
    if nested:
        raise InputError(f"{name} holds another packed file.", _UNPACK, seen=nested)
    return found


def drained(stream: IO[bytes] | io.BufferedIOBase, name: str, used: int = 0, *, limit: int | None = None) -> bytes:
    """All that an unpacking stream gives, if that is within the limit, of which `used` bytes are already taken."""
    whole = io.BytesIO()
    while piece := stream.read(_PIECE):
        check_unpacked(name, used + whole.tell() + len(piece), limit or MAX_BYTES)
        whole.write(piece)
    return whole.getvalue()


def check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        cause = f"{name} unpacks to more than {limit // 10**6} MB, the limit for such a file."
        raise InputError(cause, "Save it as CSV." if limit < MAX_BYTES else "Leave out what is not needed.")


def check_zip(data: bytes, name: str, limit: int) -> None:
    """Refuse a zip file that unpacks to more than the limit, before a library that reads past the claimed sizes."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    _check_parts(archive.infolist(), name, limit)
    size = 0
    for part in archive.infolist():
        part.file_size = sys.maxsize  # or Python would stop at the claimed size
        with archive.open(part) as stream:
            while piece := stream.read(_PIECE):
                size += len(piece)
                check_unpacked(name, size, limit)


def _zip_members(data: bytes, name: str) -> list[Member]:
    """Python gives no more of a member than its header claims, and fails if there was more."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = [part for part in archive.infolist() if not part.is_dir() and not CLUTTER.search(part.filename)]
    _check_parts(parts, name, MAX_BYTES)
    return [Member(part.filename, drained(archive.open(part), name)) for part in parts]


def _check_parts(parts: list[zipfile.ZipInfo], name: str, limit: int) -> None:
    if len(parts) > MAX_MEMBERS:
        raise InputError(f"{name} holds more than {MAX_MEMBERS:,} files, the limit.", _UNPACK)
    if any(part.flag_bits & _ENCRYPTED for part in parts):
        raise InputError(f"{name} is protected by a password.", _UNPACK)
    # Python unpacks the rarer methods all at once, so no limit would hold for them.
    if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in parts):
        raise InputError(f"{name} is packed by another method than Deflate, the usual one.", _UNPACK)
    check_unpacked(name, sum(part.file_size for part in parts), limit)
