"""The second copies that sync services and people leave beside a file."""

import re
import socket
from pathlib import Path

from fieldwave.storage.files import read_bytes

DUCKDB_SIGN = slice(8, 12)  # where a DuckDB file says "DUCK"
# What each service puts between a file's name and its ending.
_CONFLICT_MARKS = (
    r".*([ck]onfli[ck]?t|競合|冲突|衝突|충돌|конфликт).*",  # Dropbox, Nextcloud, Syncthing and Google Drive
    r"( ?|_conf)\(\d{1,2}\)",  # Google Drive
    r" \d{1,2}",  # iCloud
    r"-((DESKTOP|LAPTOP)-\w+|.*MacBook.*|.*iMac.*|.*Mac.mini.*|.+-PC)(-\d+)?",  # OneDrive adds the computer's name
)


def conflicted(original: Path) -> list[Path]:
    """The files that are named as a sync service names a conflicted copy of `original`, and differ from it."""
    if not original.is_file():
        return []
    this_computer = re.escape(socket.gethostname().partition(".")[0])
    marks = "|".join([*_CONFLICT_MARKS, rf"-{this_computer}(-\d+)?"])
    pattern = re.compile(f"{re.escape(original.stem)}({marks}){re.escape(original.suffix)}", re.IGNORECASE)
    named = [path for path in sorted(original.parent.iterdir()) if pattern.fullmatch(path.name) and path.is_file()]
    return [path for path in named if read_bytes(path) != read_bytes(original)]


def databases_beside(original: Path) -> list[Path]:
    """The other DuckDB files in its folder, whatever their names."""
    others = [path for path in sorted(original.parent.iterdir()) if path != original and path.is_file()]
    return [path for path in others if not path.name.startswith(".") and _is_database(path)]


def _is_database(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(DUCKDB_SIGN.stop)[DUCKDB_SIGN] == b"DUCK"
    except OSError:  # such as a spreadsheet that Excel has open
        return False
