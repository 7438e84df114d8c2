"""The files that an erasure searches, and the memory of those that it has found clean."""

import json
from collections.abc import Iterator
from pathlib import Path

from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, write_bytes
from fieldwave.storage.folder import Folder


def files_to_search(folder: Folder, roster: Path) -> Iterator[Path]:
    """The roster, wherever it is, and every file in the folder but those that fieldwave keeps free of people."""
    own = {folder.secret_file, folder.design_file, folder.root / ".lock"}
    for path in sorted({*folder.root.rglob("*"), roster} - own):
        anonymous = path.is_relative_to(folder.reports) or path.parent == folder.private or path.name == outbox.MANIFEST
        is_database = path.name.startswith(folder.database.name)
        if path.is_file() and not anonymous and not is_database and ".git" not in path.parts:
            yield path


def name_within(folder: Folder, path: Path) -> str:
    if path.is_relative_to(folder.root):
        path = path.relative_to(folder.root)
    return path.as_posix()


def overwrite(path: Path, data: bytes) -> None:
    """Keep the file's permissions and its time, so that it does not pass for a new export."""
    before = path.stat()
    write_bytes(path, data, before.st_mode & 0o777, modified=before.st_mtime)


def known_clean(folder: Folder, erased: int) -> set[str]:
    """The hashes of the files that were clean when as many people had been erased as now."""
    memory = _memory(folder)
    state = json.loads(read_bytes(memory)) if memory.exists() else {}
    return set(state.get("clean", [])) if state.get("erased") == erased else set()


def remember_clean(folder: Folder, erased: int, clean: set[str]) -> None:
    write_bytes(_memory(folder), json.dumps({"erased": erased, "clean": sorted(clean)}).encode())


def _memory(folder: Folder) -> Path:
    return folder.private / "scrubbed.json"
