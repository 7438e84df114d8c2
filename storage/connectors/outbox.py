"""A wave's files appear in the outbox all at once, by renaming a hidden folder."""

import re
import shutil
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, PositiveInt, ValidationError

from fieldwave.storage.files import read_bytes, sync_folder, write_bytes
from fieldwave.storage.folder import Folder

MANIFEST = "manifest.json"
LIST = "assignments.csv"
LOGGED = ("wave", "arm", "propensity")  # the columns that a list adds to the roster's
MAX_MANIFEST_BYTES = 1_000_000


class Manifest(BaseModel, defer_build=True):
    """What a manifest.json shows of the ledger that its lists were written from."""

    wave: PositiveInt
    issued: AwareDatetime
    commitment: str
    chain_head: str
    draw: str = ""  # which 0.1.0 did not write
    files: dict[str, str]


def published(folder: Folder, wave: int) -> Path:
    return folder.outbox / f"wave-{wave:03d}"


def _staging(folder: Folder, wave: int) -> Path:
    return folder.private / f"staged-{wave:03d}"


def is_staged(folder: Folder, wave: int) -> bool:
    return _staging(folder, wave).exists()


def named_waves(folder: Folder) -> dict[Path, int]:
    """The outbox's folders that are named for a wave: exactly, or loosely and with a list in them."""
    found = {}
    for path in sorted(folder.outbox.rglob("*wave-*")):
        named = re.search(r"wave-([0-9]{3,6})", path.name)
        if named and (path == published(folder, int(named[1])) or (path / LIST).is_file()):
            found[path] = int(named[1])
    return found


def manifests(folder: Folder) -> dict[Path, Manifest]:
    """Every manifest in the outbox, whatever it or its folder has been renamed to."""
    return _manifests_among(sorted(folder.outbox.rglob("*.json")))


def staged_manifests(folder: Folder) -> dict[Path, Manifest]:
    return _manifests_among(sorted(folder.private.glob(f"staged-*/{MANIFEST}")))


def _manifests_among(paths: list[Path]) -> dict[Path, Manifest]:
    found = {}
    for path in paths:
        if path.is_file() and path.stat().st_size <= MAX_MANIFEST_BYTES:
            with suppress(ValidationError):  # someone's own file
                found[path] = Manifest.model_validate_json(read_bytes(path).removeprefix(BOM_UTF8))
    return found


def stage(folder: Folder, wave: int, files: dict[str, bytes]) -> None:
    """Write the wave's files, given by name, to the hidden folder.

    The folder itself stays, as its absence would say that the lists had been published.
    """
    staging = _staging(folder, wave)
    for earlier in [path for path in staging.rglob("*") if path.is_file()]:
        earlier.unlink()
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


def discard_staged(folder: Folder, wanted: list[int]) -> None:
    """Remove what is staged, but for the `wanted` waves."""
    kept = {_staging(folder, wave) for wave in wanted}
    for path in set(folder.private.glob("staged-*/")) - kept:
        shutil.rmtree(path)


def withdraw(folder: Folder, wave: int) -> None:
    for path in (_staging(folder, wave), published(folder, wave)):
        if path.exists():
            shutil.rmtree(path)
