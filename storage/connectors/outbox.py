"""A wave's files appear in the outbox all at once, by renaming a hidden folder."""

import shutil
from pathlib import Path

from fieldwave.storage.files import sync_folder, write_bytes
from fieldwave.storage.folder import Folder

MANIFEST = "manifest.json"
LIST = "assignments.csv"
LOGGED = ("wave", "arm", "propensity")  # the columns that a list adds to the roster's


def published(folder: Folder, wave: int) -> Path:
    return folder.outbox / f"wave-{wave:03d}"


def _staging(folder: Folder, wave: int) -> Path:
    return folder.private / f"staged-{wave:03d}"


def waves_present(folder: Folder) -> list[int]:
    return sorted(int(path.name[5:]) for path in folder.outbox.glob("wave-*") if path.name[5:].isdecimal())


def stage(folder: Folder, wave: int, files: dict[str, bytes]) -> None:
    shutil.rmtree(_staging(folder, wave), ignore_errors=True)
    for name, data in files.items():
        write_bytes(_staging(folder, wave) / name, data)
    sync_folder(folder.private)


def publish(folder: Folder, wave: int) -> None:
    """With nothing staged, the rename has already happened, and someone may have collected the list since."""
    if _staging(folder, wave).exists():
        folder.outbox.mkdir(exist_ok=True)
        _staging(folder, wave).rename(published(folder, wave))
        sync_folder(folder.outbox)
        sync_folder(folder.private)


def withdraw(folder: Folder, wave: int) -> None:
    for path in (_staging(folder, wave), published(folder, wave)):
        if path.exists():
            shutil.rmtree(path)
