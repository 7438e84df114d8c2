"""The files that people drop into inbox/."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from fieldwave.storage.files import read_bytes

SETTLE_SECONDS = 0.5
CLUTTER = re.compile(
    r"(^|/)(\.|~\$|__MACOSX/)|(\.(part|partial|filepart|tmp|crdownload|download)|~|thumbs\.db|desktop\.ini)$", re.I
)


class Arrival(NamedTuple):
    name: str
    data: bytes
    exported: datetime  # the data are no newer than this


def listing(inbox: Path) -> list[tuple[str, datetime]]:
    """Each file's name within the experiment and when it was last changed, oldest first."""
    files = [
        (path.relative_to(inbox.parent).as_posix(), datetime.fromtimestamp(path.stat().st_mtime, UTC))
        for path in inbox.rglob("*")
        if path.is_file() and not CLUTTER.search(path.relative_to(inbox).as_posix())
    ]
    return sorted(files, key=lambda file: file[::-1])


def changed_since(inbox: Path, other: Path) -> bool:
    """A guess at whether there is anything to read, from the times at which files were put there."""
    return other.exists() and any(
        path.stat().st_ctime > other.stat().st_mtime for path in inbox.rglob("*.*") if path.exists()
    )


def read_inbox(inbox: Path) -> Iterator[Arrival]:
    """A file that is still being written is left for the next run."""
    for name, modified in listing(inbox):
        time.sleep(min(max(modified.timestamp() + SETTLE_SECONDS - time.time(), 0), SETTLE_SECONDS))
        data = read_bytes(path := inbox.parent / name)
        if datetime.fromtimestamp(path.stat().st_mtime, UTC) == modified:
            yield Arrival(name, data, modified)
