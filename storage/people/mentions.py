"""A person's name, address or number where it stands in other text."""

import io
import re
import zipfile

import pandas as pd

from fieldwave.storage.files import MAX_BYTES
from fieldwave.storage.people import contacts

DISTINCTIVE = 6  # characters; a shorter value elsewhere is more likely something else
REDACTED = "[erased]"
_MARKS = " ()./-"
_GAP = f"[{_MARKS}]{{0,2}}"


def _folded(text: str) -> str:
    """Equal for whatever a case-blind pattern treats as equal, Turkish letters included."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


class Mentions:
    def __init__(self, values: pd.Series) -> None:
        words = values[(values.str.len() >= DISTINCTIVE) & ~values.str.fullmatch(r"\d{0,8}")].tolist()
        self._words = list(map(_folded, words))
        # A phone number may be spaced in any way, with or without its country's code.
        self._numbers = [key for key in contacts.keys(values) if "@" not in key]
        numbers = [rf"\+?(?:\d{{1,3}}{_GAP}){{0,2}}{_GAP.join(digits)}" for digits in self._numbers]
        either = "|".join([*map(re.escape, words), *numbers])
        self._pattern = re.compile(rf"(?<![\w.@-])({either})(?![\w@-]|\.\w)", re.I)

    def _perhaps(self, text: str) -> bool:
        """Many times quicker than the pattern."""
        folded = _folded(text) if self._words else ""
        if any(word in folded for word in self._words):
            return True
        for mark in _MARKS if self._numbers else "":
            folded = folded.replace(mark, "")
        return any(digits in folded for digits in self._numbers)

    def redacted(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text) if self._perhaps(text) else text

    def redacted_cells(self, cells: pd.Series) -> pd.Series:
        texts = cells.tolist() if self._words else []
        if not self._perhaps("\n".join(texts)):
            return cells
        return pd.Series(list(map(self.redacted, texts)), cells.index, "str")

    def occur_in(self, data: bytes) -> bool:
        """A zip file that cannot be searched counts as a mention."""
        if zipfile.is_zipfile(buffer := io.BytesIO(data)):
            archive = zipfile.ZipFile(buffer)
            parts = archive.infolist()
            if sum(part.file_size for part in parts) > MAX_BYTES or any(part.flag_bits & 1 for part in parts):
                return True
            data = b"\n".join(map(archive.read, parts))
        texts = (data.decode(encoding, "ignore") for encoding in ("utf-8", "utf-16", "cp1252"))
        return any(self._perhaps(text) and self._pattern.search(text) for text in texts)
