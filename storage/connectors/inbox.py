"""The files that people drop into inbox/."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fieldwave.storage.files import read_bytes
from fieldwave.storage.packed import CLUTTER

SETTLE_SECONDS = 0.5  # a file that has not changed for this long counts as whole


class Arrival(NamedTuple):
    """A file of outcomes, from the inbox or from a source."""

    name: str
    data: bytes
    exported: datetime  # the data are no newer than this


def listing(inbox: Path) -> list[tuple[str, datetime]]:
    """Each file's name within the experiment and when it was last changed, oldest first."""
    files = []
    for path in inbox.rglob("*"):
        if path.is_file() and not CLUTTER.search(path.relative_to(inbox).as_posix()):
            name = path.relative_to(inbox.parent).as_posix()
            files.append((_modified(path), name))
    return [(name, modified) for modified, name in sorted(files)]


def changed_since(inbox: Path, other: Path) -> bool:
    """A guess at whether there is anything to read: whether a file was put in the inbox after `other` changed."""
    if not other.exists():
        return False
    paths = (path for path in inbox.rglob("*.*") if path.exists())
    return any(path.stat().st_ctime > other.stat().st_mtime for path in paths)


def read_inbox(inbox: Path) -> Iterator[Arrival]:
    """The files, oldest first. One that is still being written is left for the next run."""
    for name, modified in listing(inbox):
        age = time.time() - modified.timestamp()
        if age < SETTLE_SECONDS:
            time.sleep(SETTLE_SECONDS - max(age, 0))
        path = inbox.parent / name
        data = read_bytes(path)
        if _modified(path) == modified:
            yield Arrival(name, data, modified)


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)
