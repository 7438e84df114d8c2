"""A person's name, address or number where it stands in other text."""

import io
import re
import zipfile

import pandas as pd

from fieldwave.storage.files import MAX_BYTES, unpacked_size
from fieldwave.storage.people import contacts

DISTINCTIVE = 6  # characters; a shorter value elsewhere is more likely something else
REDACTED = "[erased]"
_ENCRYPTED = 1  # among the flags of a zip file's part
_DIGITS = 9
_GROUPING = " ()-\u00a0\u202f\u2011\u2013"  # with the spaces and dashes that word processors put in
_PUNCTUATION = _GROUPING + "./"
_GAP_IN_KNOWN = f"[{re.escape(_PUNCTUATION)}]{{0,2}}"
_GAPS_IN_UNKNOWN = (rf"[{re.escape(_GROUPING)}]|\) | \(", r"\.", "/")
_UNKNOWN = re.compile("|".join([r"\S@\S", *(rf"(\d({gap})?){{{_DIGITS}}}" for gap in _GAPS_IN_UNKNOWN)]))


def has_contact(text: str) -> bool:
    """Whether running text holds something like an email address or a phone number."""
    return _UNKNOWN.search(text) is not None


def _number_pattern(key: str) -> str:
    """For the number with this key, however it is punctuated, with or without a country's code."""
    codes = rf"\+?(?:\d{{1,3}}{_GAP_IN_KNOWN}){{0,2}}"
    return codes + _GAP_IN_KNOWN.join(key)


def _unpunctuated(text: str) -> str:
    for mark in _PUNCTUATION:
        text = text.replace(mark, "")
    return text


def _folded(text: str) -> str:
    """Equal for whatever a case-blind pattern treats as equal, Turkish letters included."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


class Mentions:
    """Finds the given values as whole words in any case, and those that are phone numbers however they are written."""

    def __init__(self, values: pd.Series) -> None:
        short_number = values.str.fullmatch(rf"\d{{0,{_DIGITS - 1}}}")
        distinctive = (values.str.len() >= DISTINCTIVE) & ~short_number
        words = values[distinctive].tolist()
        self._words = [_folded(word) for word in words]
        self._phone_keys = [key for key in contacts.in_cells(values)["key"] if "@" not in key]
        patterns = [*map(re.escape, words), *map(_number_pattern, self._phone_keys)]
        either = "|".join(patterns)
        self._pattern = re.compile(rf"(?<![\w.@-])({either})(?![\w@-]|\.\w)", re.IGNORECASE)

    def _perhaps(self, text: str) -> bool:
        """False only if the pattern cannot match. Many times quicker than the pattern."""
        if not self._words:  # a phone number is among the words too, so there is nothing to find
            return False
        folded = _folded(text)
        if any(word in folded for word in self._words):
            return True
        if not self._phone_keys:
            return False
        bare = _unpunctuated(folded)
        return any(key in bare for key in self._phone_keys)

    def redacted(self, text: str) -> str:
        if not self._perhaps(text):
            return text
        return self._pattern.sub(REDACTED, text)

    def redacted_cells(self, cells: pd.Series) -> pd.Series:
        if not self._words:
            return cells
        texts = cells.tolist()
        if not self._perhaps("\n".join(texts)):
            return cells
        return pd.Series([self.redacted(text) for text in texts], index=cells.index, dtype="str")

    def occur_in(self, data: bytes) -> bool:
        """Whether a file has a mention. A zip file that is too large to search, or encrypted, counts as having one."""
        buffer = io.BytesIO(data)
        if zipfile.is_zipfile(buffer):
            archive = zipfile.ZipFile(buffer)
            parts = archive.infolist()
            encrypted = any(part.flag_bits & _ENCRYPTED for part in parts)
            if encrypted or unpacked_size(archive) > MAX_BYTES:
                return True
            data = b"\n".join(map(archive.read, parts))
        for encoding in ("utf-8", "utf-16", "cp1252"):
            text = data.decode(encoding, "ignore")
            if self._perhaps(text) and self._pattern.search(text):
                return True
        return False
