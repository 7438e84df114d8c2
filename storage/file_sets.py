"""Files that are written together, such as a report's, in a folder that may hold the user's own files too."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fieldwave.storage.files import read_bytes, sha256, write_bytes

KEPT = "replaced"


class _Listing(BaseModel, defer_build=True):
    fieldwave: str  # the version that wrote the files
    files: dict[str, str]  # each one's hash, by its path within the folder


class FileSet:
    """A hidden file lists what was last written under `name`, so that nothing else is ever removed."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self._listing_file = folder / f".{name}-files.json"

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these, in their order. The earlier set's other files are removed, unless they have been changed."""
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._listing_file.with_suffix(".lock")):  # or two writers would leave a mixture
            self._write(files)

    def _write(self, files: Mapping[str, bytes]) -> None:
        for name in self._listing().files.keys() - files.keys():
            if self.unchanged(name) is not None:
                (self.folder / name).unlink(missing_ok=True)
        for name, data in files.items():
            self._keep_if_foreign(name, data)
        hashes = {name: sha256(data) for name, data in files.items()}
        listing = _Listing(fieldwave=version("fieldwave"), files=hashes)
        write_bytes(self._listing_file, listing.model_dump_json(indent=1).encode())
        for name, data in files.items():
            write_bytes(self.folder / name, data)

    def _keep_if_foreign(self, name: str, data: bytes) -> None:
        """Someone's own or edited file is kept in a folder of its own."""
        path = self.folder / name
        if path.is_file() and self.unchanged(name) is None and (theirs := read_bytes(path)) != data:
            write_bytes(self.folder / KEPT / f"{sha256(theirs)[:8]}-{path.name}", theirs, path.stat().st_mode & 0o777)

    def is_whole(self) -> bool:
        """Whether this version of fieldwave wrote the set, and none of its files is gone."""
        return self.is_of_this_release() and all((self.folder / name).is_file() for name in self._listing().files)

    def is_of_this_release(self) -> bool:
        return self._listing().fieldwave == version("fieldwave")

    def unchanged(self, name: str) -> bytes | None:
        """The content of one of the set's files, if it is as it was written."""
        path = self.folder / name
        if not path.is_file() or not path.resolve().is_relative_to(self.folder.resolve()):
            return None
        data = read_bytes(path)
        return data if sha256(data) == self._listing().files.get(name) else None

    def _listing(self) -> _Listing:
        try:
            return _Listing.model_validate_json(self._listing_file.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return _Listing(fieldwave="", files={})
