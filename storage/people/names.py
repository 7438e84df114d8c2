"""People's names and street addresses in a table, each as its plain words."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from fieldwave.storage.people.typed_text import plainly_typed
from fieldwave.storage.tables.table import Table, plain

ACCENTS = "\u0300-\u036f"
SYLLABLES = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"  # written without spaces, so each counts as a word
SAMPLE = 500  # filled cells that are looked at

_GIVEN = re.compile(r"(first|given|fore|vor|f|christian)-?names?|first|given|pr[eé]nom|nombres?|имя")
_MIDDLE = re.compile(r"(middle|other|second|m)-?names?")
_FAMILY = re.compile(r"(last|family|sur|nach|familien|l)-?name|last|nom|apellidos?\d?|sobrenome|cognome|фамилия")
_NAME = re.compile(r"name|^nom(e|bre)?(complet[oa]?)?$|naam|^nama|jina|фио|姓名|氏名|नाम|اسم")
_NOT_THEIRS = re.compile(
    r"manager|supervis|referr|casework|agent|staff|interviewer|enumerator|caller|emergency|teacher|officer|advis"
    r"|father|mother|parent|guardian|spouse|husband|wife|nextofkin|bank|product|programme|employer"
    r"|school|village|town|city|district|region|county|state|country|site|clinic|group|campaign|list|file|username"
)
_STREET = re.compile(r"addr|adres|street|stra(ss|ß)e|direcci[oó]n|endere[cç]o")
_CAPITALISED = r"[A-ZÀ-Þ][^\s\d@]+( [^\s\d@]+){0,2} [A-ZÀ-Þ][^\s\d@]+"
_HONORIFIC = r"(?i)^(mr|mrs|ms|miss|dr|prof|rev|herr|frau|mme|sr|sra|shri|smt)\.? | (jr|sr|ii|iii|phd)\.?$"
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})


def folded(text: pd.Series) -> pd.Series:
    """The words in lower case and without accents, with one space between them."""
    unusual = ~text.str.isascii().to_numpy(bool)
    if unusual.any():
        bare = plainly_typed(text[unusual]).str.normalize("NFD").str.replace(f"[{ACCENTS}]", "", regex=True)
        bare = bare.str.normalize("NFC").str.replace("ı", "i").str.replace("ς", "σ")
        bare = _replaced(_replaced(bare, r"[^\pL\pN\pM]", " "), f"([{SYLLABLES}])", r" \1 ")
        text = text.copy()
        text[unusual] = bare.to_numpy()
    gaps = r"[ -/:-@\[-`{-~\x00-\x1f]"
    return _replaced(text.str.lower(), f"{gaps}{{2,}}|" + gaps.replace(" -/", "!-/"), " ").str.strip()


def _replaced(text: pd.Series, pattern: str, by: str) -> pd.Series:
    """By Arrow's regular expressions, which know Unicode's classes of letters."""
    new = pyarrow.compute.replace_substring_regex(pa.array(text, pa.large_string()), pattern, by)
    return pd.Series(new, index=text.index, dtype="str")


def titles(table: Table) -> list[str]:
    """The columns of people's own names: by their titles, or else by cells that are capitalised and mostly differ."""
    theirs = [title for title in dict.fromkeys(table.header) if title and not _NOT_THEIRS.search(plain(title))]
    return list(filter(is_title, theirs)) or [title for title in theirs if _looks_like_names(table.text(title))]


def is_title(title: str) -> bool:
    """Whether it says that the column has a person's own name, or a part of it."""
    return not _NOT_THEIRS.search(plain(title)) and (bool(_NAME.search(plain(title))) or _part(title) is not None)


def _part(title: str) -> int | None:
    """Where in a name the column's part comes."""
    return next((place for place, part in enumerate((_GIVEN, _MIDDLE, _FAMILY)) if part.fullmatch(plain(title))), None)


def _looks_like_names(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    sample = filled.iloc[np.arange(0, len(filled), len(filled) // SAMPLE + 1)]
    return bool(2 * sample[sample.str.fullmatch(_CAPITALISED)].nunique() > len(sample))


def spellings(table: Table, columns: list[str]) -> pd.Series:
    """Each row's name, `folded`, by row. One of three words or more is also given by its first and last.

    One with an umlaut is also given with that spelt out.
    """
    parts = {title: place for title in columns if (place := _part(title)) is not None}
    wholes = [title for title in columns if title not in parts]
    if wholes and len(set(parts.values()) - {1}) == 1:  # "name" beside "surname" is the other part
        parts[wholes[0]] = 2 if 0 in parts.values() else 0
        wholes = [title for title in wholes if table.text(title).str.contains(" ").any()]
    written = [table.text(title) for title in wholes]
    if parts:
        first, *others = (table.text(title) for title in sorted(parts, key=parts.__getitem__))
        for other in others:
            first = first + " " + other
        written.append(first)
    names = pd.concat([pd.Series(dtype="str"), *written])
    names = _replaced(names, r"^([^,]+),(.+)$", r"\2 \1")
    with_umlauts = names[names.str.contains("[äöüÄÖÜß]")]
    names = pd.concat([names, with_umlauts.str.lower().str.translate(_SPELT_OUT).astype("str")])
    names = _replaced(names.str.strip(), _HONORIFIC, "")
    long = names[names.str.contains(r"\S\s+\S+\s+\S") & ~names.str.contains(f"[{SYLLABLES}]")]
    names = folded(pd.concat([names, _replaced(long, r"\s.*\s", " ")]))
    return names[names != ""]


def are_whole(names: pd.Series) -> pd.Series:
    """Whether each `folded` name has two words that are more than initials. One word could be anyone's, or no name."""
    word = f"(?:[^ ][^ ]|[{SYLLABLES}])"
    return names.str.contains(f"{word}.* {word}")


def streets(table: Table) -> pd.Series:
    """Each row's street addresses, `folded`, by row. Only one with a number in it is of a single home."""
    columns = [table.text(title) for title in dict.fromkeys(table.header) if _STREET.search(plain(title))]
    cells = pd.concat([pd.Series(dtype="str"), *columns])
    return folded(
        cells[cells.str.contains(r"\d") & cells.str.contains(r"\S \D{3}|\D{3} \S") & ~cells.str.contains("@")]
    )
