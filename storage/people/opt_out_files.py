"""Which files are opt-out lists."""

import re
from pathlib import Path

from fieldwave.design.model import Roster
from fieldwave.storage.folder import Folder
from fieldwave.storage.packed import CLUTTER

OPTING_OUT = re.compile(
    r"(?<![a-z])(?:opt(?:ed|ing|s)?[\W_]*out|unsubscri|do[\W_]*n[o'’]?t[\W_]*(?:call|contact|e?mail|text)"
    r"|dn[cd](?![a-z])|suppression|(?:bl[ao]ck|stop|no[\W_]*call)[\W_]*list|removal[\W_]*request"
    r"|abmeld|abgemeldet|d[eé]sinscri|d[eé]sabonn|no[\W_]*llamar|afmeld)",
    re.IGNORECASE,
)
_WHOLE_NAME = re.compile(r"(withdrawals?|withdrawn|refusals?|removals?|stop|bajas)[\W_]*(list)?[\W_\d]*", re.IGNORECASE)
_SCRIPTS = (".do", ".r", ".py", ".sps", ".sql", ".sh")


def opt_out_files(folder: Folder, roster: Roster) -> list[Path]:
    """The declared file, and any whose name says that it is one: beside the roster, or in the study's folder.

    A folder with such a name gives all its files. The declared file's copies count too, as sync services name them.
    """
    declared = [folder.root / roster.opt_outs] if roster.opt_outs else []
    roster_file = folder.root / roster.file
    own = (folder.inbox, folder.outbox, folder.reports, folder.private)
    places = [path.parent for path in (folder.design_file, roster_file, *declared)]
    places += [path for path in sorted(folder.root.glob("[!.]*/")) if path not in own and not _is_study(path, folder)]
    found = list(declared)
    for place in dict.fromkeys(places):
        for path in sorted(place.glob("*")):
            is_copy = any(_is_copy(path, original) for original in declared)
            if is_copy or OPTING_OUT.search(path.name) or _WHOLE_NAME.fullmatch(path.stem):
                found += _files_at(path, folder)
    return [path for path in dict.fromkeys(found) if path != roster_file and path.suffix.lower() not in _SCRIPTS]


def _is_study(path: Path, folder: Folder) -> bool:
    return (path / folder.design_file.name).exists()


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
    if path.is_dir() and _is_study(path, folder):
        return []
    paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [each for each in paths if each.is_file() and not CLUTTER.search(each.relative_to(path.parent).as_posix())]
