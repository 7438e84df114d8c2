"""The files that an erasure searches, and the memory of what it found in them."""

import json
import os
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path

from fieldwave.storage.files import read_bytes, sha256, write_bytes
from fieldwave.storage.folder import Folder

HISTORIES = (".git", ".hg", ".svn")


class Verdict(StrEnum):
    """What a file has of the erased people."""

    CLEAN = "clean"
    UNSURE = "unsure"  # a name, address or short id that may be someone else's
    UNSEARCHED = "unsearched"
    LEFT = "left"


def paths_to_search(folder: Folder, declared: Iterable[Path]) -> list[Path]:
    """The `declared` files, wherever they are, and every file, folder and link in the study's folder."""
    free_of_people = {folder.secret_file, folder.root / ".lock", _memory(folder)}
    return sorted({*_within(folder.root, folder), *filter(Path.exists, declared)} - free_of_people)


def _within(place: Path, folder: Folder) -> Iterator[Path]:
    for path in place.iterdir():
        yield path
        if is_entered(path, folder):
            yield from _within(path, folder)


def is_entered(path: Path, folder: Folder) -> bool:
    """Whether it is a folder whose files are searched. Of links, only those in place of the study's own folders are."""
    if not path.is_dir() or path.name in HISTORIES or not os.access(path, os.R_OK | os.X_OK):
        return False
    return not path.is_symlink() or path in (folder.inbox, folder.outbox, folder.private, folder.reports)


def is_inside(path: Path, folder: Folder) -> bool:
    """Whether it is in the study's folder, once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(folder.root.resolve())


def name_within(folder: Folder, path: Path) -> str:
    if path.is_relative_to(folder.root):
        path = path.relative_to(folder.root)
    return path.as_posix().encode(errors="replace").decode()


def overwrite(path: Path, data: bytes, like: Path) -> None:
    """With the permissions and the time of `like`, so that the file does not pass for a new export."""
    before = like.stat()
    write_bytes(path.resolve(), data, before.st_mode & 0o777, modified=before.st_mtime)


def mark(name: str, digest: str) -> str:
    """What the memory knows a file by. Its name may be a person's."""
    return sha256(f"{digest} {name}".encode())


def remembered(folder: Folder, erased: int) -> dict[str, Verdict]:
    """The verdicts of the last search, by `mark`, if that was for so many erased units."""
    try:
        state = json.loads(read_bytes(_memory(folder)))
        return {key: Verdict(value) for key, value in state["verdicts"].items()} if state["erased"] == erased else {}
    except (ValueError, KeyError):
        return {}


def remember(folder: Folder, erased: int, verdicts: dict[str, Verdict]) -> None:
    write_bytes(_memory(folder), json.dumps({"erased": erased, "verdicts": verdicts}).encode())


def _memory(folder: Folder) -> Path:
    return folder.private / "scrubbed.json"
