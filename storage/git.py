"""What a study's folder tells git: to commit no key and no personal data, and to change no file's bytes."""

from pathlib import Path

from fieldwave.storage.files import read_bytes, write_bytes

IGNORE = """\
# fieldwave: only what is named here is committed, which keeps the key and personal data out. Add your own below.
/*
!/.gitignore
!/.gitattributes
!/experiment.yaml
!/README.md
!/*.do
!/*.R
!/*.py
"""
ATTRIBUTES = """\
# fieldwave: files are known by their hashes, so line ends must not be converted.
* -text
"""
MARK = b"# fieldwave:"


def protect(root: Path) -> None:
    _extend(root / ".gitignore", IGNORE)
    keep_line_ends(root)


def keep_line_ends(root: Path) -> None:
    _extend(root / ".gitattributes", ATTRIBUTES)


def _extend(path: Path, lines: str) -> None:
    """Add the lines once. They go last, where they overrule the earlier ones."""
    present = read_bytes(path) if path.exists() else b""
    if MARK not in present:
        write_bytes(path, b"\n".join(filter(None, [present, lines.encode()])))
