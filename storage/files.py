"""Reading and writing whole files so that a crash or a full disk leaves the old one or the new one."""

import fnmatch
import glob
import hashlib
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path, PurePath

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from fieldwave.design.errors import InputError

MAX_BYTES = 2_000_000_000
PARTIAL = ".partial"  # ends the hidden name of a file that is being written
ABANDONED_SECONDS = 60


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        size = path.stat().st_size
        if size > limit:
            raise InputError(f"{path} is {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def as_text(data: bytes, name: str) -> str:
    """The file `name` decoded: as UTF-8 if it is valid UTF-8, and otherwise in the encoding that fits best."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False)
    match = max(matches, key=lambda each: "utf_8" in each.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252.", "Save it again as UTF-8.")
    return str(match)


def suffix_of(name: str) -> str:
    """A file name's ending in lower case, such as ".csv"."""
    return PurePath(name).suffix.lower()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sync_folder(folder: Path) -> None:
    """Put the folder's list of files on the disk, so that a rename in it survives a power cut."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@retry(retry=retry_if_exception_type(FileNotFoundError), stop=stop_after_attempt(3), reraise=True)
def write_bytes(path: Path, data: bytes, mode: int = 0o666, modified: float | None = None) -> Path:
    """Replace the file in one step. `mode` gives its permissions, and `modified` its time in seconds since 1970.

    It starts again if its temporary file is taken for one that a kill left, and is removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:40]}."
    _remove_abandoned(path.parent, prefix)
    partial = path.with_name(f"{prefix}{secrets.token_hex(8)}{PARTIAL}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if modified is not None:
            os.utime(partial, (modified, modified))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)
    return path


def _remove_abandoned(folder: Path, prefix: str) -> None:
    for partial in folder.glob(f"{glob.escape(prefix)}*{PARTIAL}"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()


def remove_partials(root: Path) -> None:
    """Remove the temporary files that kills have left anywhere under `root`. They may hold personal data."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in fnmatch.filter(names, f".*{PARTIAL}"):
            with suppress(OSError):
                Path(folder, name).unlink()
