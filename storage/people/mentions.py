"""A person's name, id, address or number where it stands in other text."""

import html
import quopri
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from fieldwave.methods.arrays import Bools
from fieldwave.storage.people import names
from fieldwave.storage.people.typed_text import plainly_typed

REDACTED = "[erased]"
Span = tuple[int, int]

_WINDOW = 1 << 16  # characters that the quick search rules out at a time
_LONGEST = 1000  # characters in a mention
_MOST_WORDS = 8  # in an id, an address or a number
_OWN_CODE = 9  # digits; a shorter number after any others is more likely part of a longer one
_IN_NUMBER = "[ ()./\u00a0\u202f\u2011\u2013-]{0,2}"
_IN_NAME = "[\\s\u00a0\u202f,;|_.+\"'\u2019/\u2011\u2013-]{0,5}"
_FIELD_ENDS = "[,;|\t\"']"
_LETTER = f"[^\\W_{names.SYLLABLES}]"
_ESCAPE = r"%[0-9A-Fa-f]{2}|&#?\w+;|\\[u'/]|=[0-9A-F]{2}|=\r?\n"
_BACKSLASHED = re.compile(r"\\(?:u([0-9a-fA-F]{4})|'([0-9a-fA-F]{2})|[nrt]|([/_\"]))")


@dataclass(frozen=True)
class Identifiers:
    """What some people are called."""

    names: frozenset[str] = frozenset()  # and street addresses, folded
    ids: frozenset[str] = frozenset()
    contacts: frozenset[tuple[str, int]] = frozenset()  # each one's key and country

    def __or__(self, other: "Identifiers") -> "Identifiers":
        return Identifiers(self.names | other.names, self.ids | other.ids, self.contacts | other.contacts)

    def __sub__(self, other: "Identifiers") -> "Identifiers":
        return Identifiers(self.names - other.names, self.ids - other.ids, self.contacts - other.contacts)

    @property
    def lone_names(self) -> frozenset[str]:
        """Those that are less than whole, and so could be anyone's."""
        listed = pd.Series(sorted(self.names), dtype="str")
        return frozenset(listed[~names.are_whole(listed)])

    def __bool__(self) -> bool:
        return bool(self.names or self.ids or self.contacts)


def are_distinctive(ids: pd.Series) -> pd.Series:
    """Whether each id is unlikely to be something else where it stands in other text."""
    return (ids.str.len() >= 6) & ~ids.str.fullmatch(rf"\d{{0,{_OWN_CODE - 1}}}")


def stretches(text: str) -> Iterator[str]:
    """Each run of a few words in a line, for text such as a file's name, where any mark may end an id or an address."""
    for line in text.splitlines():
        words = list(re.finditer(r"\+?[^\W_]+", line))
        for place, first in enumerate(words):
            yield from (line[first.start() : last.end()] for last in words[place : place + _MOST_WORDS])


def unescaped(text: str) -> str:
    """The text with the escapes of JSON, HTML, URLs, email and RTF undone, and with plain digits and dashes."""

    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else match[3] or " "

    if "=\n" in text or "=\r" in text or ("=" in text and re.search("=[C-F][0-9A-F]=|=40", text)):
        text = quopri.decodestring(text.encode()).decode(errors="ignore")
    if "\\" in text:
        text = _BACKSLASHED.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    text = html.unescape(unquote(text))
    if text.isascii():
        return text
    return "\n".join(plainly_typed(pd.Series(text.split("\n"), dtype="str")).tolist())


@cache
def _accented() -> dict[str, str]:
    """For each plain letter, those that fold to it."""
    letters = pd.Series([chr(point) for point in (*range(0xC0, 0x500), *range(0x1E00, 0x2000))], dtype="str")
    forms: dict[str, str] = {}
    for letter, bare in zip(letters.tolist(), names.folded(letters).tolist(), strict=True):
        forms[bare] = forms.get(bare, "") + letter
    return forms


def _words_pattern(words: list[str]) -> str:
    def letter(bare: str) -> str:
        return f"[{bare}{_accented().get(bare, '')}][{names.ACCENTS}]*"

    return _IN_NAME.join("".join(map(letter, word)) for word in words)


def _turns(name: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each way to cut a name in two."""
    words = name.split()
    return ((words[:cut], words[cut:]) for cut in range(1, len(words)))


def _number_pattern(key: str, country: int) -> str:
    """However the number is punctuated, with or without a country's code, also as a spreadsheet shows it."""
    gap = _IN_NUMBER
    if country:
        code = rf"(?:\+|00)?{gap.join(str(country))}{gap}"
    else:
        code = rf"(?:\+|00)\d{{1,3}}{gap}" + (r"|\d{1,3}" if len(key) >= _OWN_CODE else "")
    return rf"\(?(?:{code})?(?:0[ )-]{{0,2}})?{gap.join(key)}(?:\.0+|[eE]\+?\d\d)?"


class Mentions:
    """Finds identifiers as whole words in any case: a name in either order, and a number however it is written.

    In a file's name, which is `tight`, any mark ends a word.
    """

    def __init__(self, sought: Identifiers, *, tight: bool = False) -> None:
        self.sought = sought
        forward = [_words_pattern(name.split()) for name in sorted(sought.names, key=len, reverse=True)]
        halves = [(_words_pattern(one), _words_pattern(two)) for name in sought.names for one, two in _turns(name)]
        turned = [two + _IN_NAME + one for one, two in halves]
        addresses = [key for key, _ in sought.contacts if "@" in key]
        tokens = [re.escape(token) for token in sorted({*sought.ids, *addresses}, key=len, reverse=True)]
        numbers = [_number_pattern(key, country) for key, country in sorted(sought.contacts) if "@" not in key]
        word = f"(?<!{_LETTER})", f"(?!{_LETTER})"
        kinds = {
            "token": (tokens, word if tight else (r"(?<![\w@])(?<!\w[.+-])", r"(?![\w@]|[.-]\w)")),
            "number": (numbers, word if tight else (rf"(?<!{_LETTER})(?<!\d\.)", rf"(?!{_LETTER}|@|\.\d)")),
            "name": (forward, word),
            "turned": (turned, word),
        }
        exact = [
            f"{start}(?P<{kind}>{'|'.join(patterns)}){end}"
            for kind, (patterns, (start, end)) in kinds.items()
            if patterns
        ]
        self._pattern = re.compile("|".join(exact) or "(?!)", re.IGNORECASE)
        self._quick = "|".join([*tokens, *numbers, *forward, *turned])
        apart = [
            f"(^|{_FIELD_ENDS}) ?{first} ?{_FIELD_ENDS}([^\\n{{}}]*{_FIELD_ENDS})? ?{second} ?({_FIELD_ENDS}|\\r?$)"
            for pair in halves
            for first, second in (pair, pair[::-1])
        ]
        self._apart = "(?m)" + "|".join(apart) if apart else ""

    def spans(self, text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
        """Where the mentions are, of those that begin within these places."""
        end = len(text) if end is None else end
        for match in self._pattern.finditer(text, start, end + _LONGEST):
            if match.start() < end and not _joins_two_names(match):
                yield match.span()

    def _all_spans(self, text: str) -> Iterator[Span]:
        """Python's search is exact but slow, so it is left only the stretches in which Arrow's finds something."""
        starts = range(0, len(text), _WINDOW)
        windows = [text[start : start + _WINDOW + _LONGEST].encode(errors="replace").decode() for start in starts]
        reached = 0
        for start, possible in zip(starts, _matching(pd.Series(windows, dtype="str"), self._quick), strict=True):
            if possible:
                for span in self.spans(text, max(start, reached), start + _WINDOW):
                    reached = span[1]
                    yield span

    def occur_in(self, text: str) -> bool:
        """Whether the text has a mention, or a line in which the parts of a name are cells of their own."""
        if not self.sought:
            return False
        return any(self._all_spans(text)) or bool(self.split_in(pd.Series([text], dtype="str"))[0])

    def split_in(self, lines: pd.Series) -> Bools:
        """Which lines have the parts of a name as cells of their own."""
        return _matching(lines, self._apart)

    def redacted(self, text: str, by: str = REDACTED) -> str:
        spans = self._all_spans(text) if len(text) > _LONGEST else self.spans(text)
        return replaced(text, list(spans), by)

    def redacted_between_cells(self, text: str) -> str:
        """Like `redacted`, for a file that may be a table: a name that is split over two cells leaves two."""
        spans = [
            (start + part.start(), start + part.end())
            for start, end in self._all_spans(text)
            for part in re.finditer(r"(?:, |[^,;|\t])+", text[start:end])
        ]
        return replaced(text, spans, REDACTED)

    def redactions(self, cells: pd.Series, by: str = REDACTED) -> pd.Series:
        """The new text of each cell that has a mention."""
        if not self.sought:
            return cells[:0]
        readable = plainly_typed(cells)
        escaped = readable.str.contains(_ESCAPE)
        if escaped.any():
            readable = readable.mask(escaped, readable[escaped].map(unescaped))
        possible = _matching(readable, self._quick)
        new = {}
        for cell, text in set(zip(cells[possible].tolist(), readable[possible].tolist(), strict=True)):
            redacted = self.redacted(text, by)
            if redacted != text:
                new[cell] = redacted
        return cells[possible].map(new).dropna().astype("str")


def replaced(text: str, spans: list[Span], by: str) -> str:
    """The text with `by` in place of each stretch that the spans cover."""
    kept: list[str] = []
    reached = 0
    for start, end in sorted(spans):
        if start > reached or not kept:
            kept.append(text[reached:start])
        reached = max(reached, end)
    return by.join([*kept, text[reached:]])


def _joins_two_names(match: re.Match[str]) -> bool:
    """As "Smith, Anna" does in "John Smith, Anna Jones"."""
    if match.lastgroup != "turned" or not re.search("[,;|\t\n]", match[0]):
        return False
    before = match.string[max(match.start() - 40, 0) : match.start()].rpartition("\n")[2]
    word_before = re.search(r"(\w+) \Z", before)
    word_after = re.match(r" (\w)", match.string[match.end() : match.end() + 2])
    return bool(word_before and word_after and word_before[1].istitle() and word_after[1].isupper())


def _matching(text: pd.Series, pattern: str) -> Bools:
    if not pattern:
        return np.zeros(len(text), bool)
    found = pyarrow.compute.match_substring_regex(pa.array(text, pa.large_string()), pattern, ignore_case=True)
    return np.asarray(found, bool)
