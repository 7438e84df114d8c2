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
    numbers = [path.name.removeprefix("wave-") for path in folder.outbox.glob("wave-*")]
    return sorted(int(number) for number in numbers if number.isdecimal())


def is_staged(folder: Folder, wave: int) -> bool:
    return _staging(folder, wave).exists()


def stage(folder: Folder, wave: int, files: dict[str, bytes]) -> None:
    """Write the wave's files, given by name, to the hidden folder."""
    staging = _staging(folder, wave)
    shutil.rmtree(staging, ignore_errors=True)
    for name, data in files.items():
        write_bytes(staging / name, data)
    sync_folder(folder.private)


def publish(folder: Folder, wave: int) -> None:
    """Move the staged files to the outbox.

    With nothing staged, the rename has already happened, and someone may have collected the list since.
    """
    staging = _staging(folder, wave)
    if staging.exists():
        folder.outbox.mkdir(exist_ok=True)
        staging.rename(published(folder, wave))
        sync_folder(folder.outbox)
        sync_folder(folder.private)


def withdraw(folder: Folder, wave: int) -> None:
    for path in (_staging(folder, wave), published(folder, wave)):
        if path.exists():
            shutil.rmtree(path)
