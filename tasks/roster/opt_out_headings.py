"""Which rows of an opt-out sheet are titles and headers. A row that could name someone is never taken for one."""

import re

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools
from fieldwave.storage.people import columns, contacts, identities, names, phones
from fieldwave.storage.people.identities import among
from fieldwave.storage.people.opt_out_files import OPTING_OUT
from fieldwave.storage.people.typed_text import pieces
from fieldwave.storage.tables import spelling
from fieldwave.storage.tables.headers import HEADER_LINES
from fieldwave.storage.tables.table import plain
from fieldwave.tasks.roster.opt_out_known import Known

BETWEEN_WORDS = r"""[\s,;|/()\[\]<>"'“”‘:#&]+"""
_CONTACT_TITLE = re.compile(r"e-?mail|correo|courriel|^(address?e?|number|nummer|n[uú]m[eé]ro)s?$")
_SUBJECT = re.compile(rf"{OPTING_OUT.pattern}|withdraw|refusal")
_OF_WILLINGNESS = re.compile(
    r"(?i)(\b|_)(ok|okay|may|can|allow\w*|willing|consent\w*|subscribed|active|opt\W?in)(\b|_)"
)
_OF_STATUS = re.compile(r"(?i)status|event|disposition|result")
_FILLER = re.compile(
    r"opt(ed|ing|s)?|(opt)?outs?|unsubscri\w*|suppression|withdraw\w*|refusals?|dnc|do|not|no|call|text|mail|e|de"
    r"|list|requests?|people|who|as|of|on|at|to|or|and|the|for|from|updated|study|survey|first|last|full|home|work"
    rf"|20\d\d|{phones.MONTH}"
)


def is_of_contacts(title: str) -> bool:
    return bool(_CONTACT_TITLE.search(plain(title)) or columns.PHONE_TITLE.search(plain(title)))


def header(cells: list[pd.Series], known: Known) -> int:
    """The first row that has a title that we know and no entry, or −1. `cells` holds the sheet's columns."""
    for row in range(min(len(cells[0]), HEADER_LINES)):
        texts = _row(cells, row)
        if any(_is_title(text, known) for text in texts) and _has_no_entry(texts, known):
            return row
    return -1


def headings(cells: list[pd.Series], header_row: int, known: Known) -> Bools:
    """The header and any repeat of it, and the titles above. Without a header, a title must say what the file is."""
    found = np.zeros(len(cells[0]), bool)
    if header_row >= 0:
        found = np.all([column == column.iloc[header_row] for column in cells], axis=0)
        found[:header_row] = [_has_no_entry(_row(cells, row), known) for row in range(header_row)]
        return np.asarray(found)
    for row in range(min(len(found), HEADER_LINES)):
        words = _words(_row(cells, row).str.replace(phones.DATE, " ", regex=True))
        is_title = _SUBJECT.search(" ".join(words)) and all(_is_heading_word(word, known) for word in words)
        if words and not is_title:
            break
        found[row] = bool(is_title)
    return found


def declining(cells: list[pd.Series], titles: list[str]) -> Bools:
    """The rows that say no under a title such as "opted out", as in a copy of the whole roster with such a column."""
    answers = [column for column, title in zip(cells, titles, strict=True) if OPTING_OUT.search(title)]
    answers = [each for each in map(spelling.comparable, answers) if each.isin(["0", "1", ""]).mean() >= 0.5]
    if not answers:
        return np.zeros(len(cells[0]), bool)
    says_no = np.any([each == "0" for each in answers], axis=0)
    return np.asarray(says_no & np.all([each.isin(["0", ""]) for each in answers], axis=0))


def seemingly_willing(cells: list[pd.Series], titles: list[str]) -> Bools:
    """The rows that say yes to being contacted, or whose status is another where some rows' is an opt-out."""
    found = np.zeros(len(cells[0]), bool)
    for column, title in zip(cells, titles, strict=True):
        if _OF_WILLINGNESS.search(title) and not _SUBJECT.search(title.lower()):
            found |= (spelling.comparable(column) == "1").to_numpy()
        if _OF_STATUS.search(title):
            says_no = column.str.lower().str.contains(f"{_SUBJECT.pattern}|stop|refus|declin|complain|spam")
            if says_no.any():
                found |= (~says_no & (column != "") & (column != title)).to_numpy()
    return found


def is_someone_elses(title: str) -> bool:
    return bool(columns.SOMEONE_ELSES.search(plain(title)) or re.search(r"(?i)(\b|_)by(\b|_)|reporter", title))


def _row(cells: list[pd.Series], row: int) -> pd.Series:
    return pd.Series([column.iloc[row] for column in cells], dtype="str")


def _words(texts: pd.Series) -> list[str]:
    return " ".join(names.folded(texts)).split()


def _is_title(text: str, known: Known) -> bool:
    if not text or known.is_id_title(text) or text in known.people:
        return bool(text)
    words = _words(pd.Series([text], dtype="str"))
    ends_in_one = 0 < len(words) <= 3 and is_of_contacts(words[-1])  # as "farmer's phone" does
    is_plain = ends_in_one or all(
        is_of_contacts(word) or names.is_title(word) or _FILLER.fullmatch(word) for word in words
    )
    return is_plain and (is_of_contacts(text) or names.is_title(text)) and not OPTING_OUT.search(text)


def _is_heading_word(word: str, known: Known) -> bool:
    return bool(_FILLER.fullmatch(word)) or _is_title(word, known)


def _has_no_entry(texts: pd.Series, known: Known) -> bool:
    texts = texts[[not known.is_id_title(text) and text not in known.people for text in texts]]
    words = identities.loosened(pieces(texts, BETWEEN_WORDS))
    distinctive = words[~words.str.fullmatch(r"\d{1,4}") | among(words, identities.loosened(texts))]
    if len(contacts.in_cells(texts)) or among(distinctive, known.ids).any():
        return False
    return not known.has_name_word([word for word in _words(texts) if not _is_heading_word(word, known)])
