"""Which files are opt-out lists."""

import re
from pathlib import Path

from fieldwave.design.model import Roster
from fieldwave.storage.folder import Folder
from fieldwave.storage.packed import CLUTTER

OPTING_OUT = re.compile(
    r"(?<![a-z])(opt(ed|ing|s)?[\W_]*out|unsubscri|do[\W_]*not[\W_]*(call|contact|e?mail|text)|dnc(?![a-z])|suppression)",
    re.IGNORECASE,
)


def opt_out_files(folder: Folder, roster: Roster) -> list[Path]:
    """The declared file, and any in the study's folder or beside the roster whose name says that it is one.

    A folder with such a name gives all its files. The declared file's copies count too, as sync services name them.
    """
    declared = [folder.root / roster.opt_outs] if roster.opt_outs else []
    roster_file = folder.root / roster.file
    found = list(declared)
    for place in dict.fromkeys(path.parent for path in (folder.design_file, roster_file, *declared)):
        for path in sorted(place.glob("*")):
            is_copy = any(_is_copy(path, original) for original in declared)
            if is_copy or OPTING_OUT.search(path.name):
                found += _files_at(path, folder)
    return [path for path in dict.fromkeys(found) if path != roster_file]


def is_plainly_named(path: Path) -> bool:
    """Whether the name says "opt-outs" or the like and nothing else, unlike "opt-out framing results.csv"."""
    return (
        re.fullmatch(rf"({OPTING_OUT.pattern})(s|bes?|bed)?[\W_]*(list)?[\W_\d]*", path.stem, re.IGNORECASE) is not None
    )


def _is_copy(path: Path, original: Path) -> bool:
    """As in "refusals (conflicted copy).csv" or "refusals 2.csv"."""
    pattern = rf"{re.escape(original.stem)}( \(.*\)| \d+| - Copy.*| copy.*|\.sync-conflict.*)"
    return path.suffix == original.suffix and re.fullmatch(pattern, path.stem) is not None


def _files_at(path: Path, folder: Folder) -> list[Path]:
    if path.is_dir() and (path / folder.design_file.name).exists():  # a study of opting out
        return []
    paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [each for each in paths if each.is_file() and not CLUTTER.search(each.relative_to(path.parent).as_posix())]
