"""Which of a roster's columns hold its people's own email addresses and phone numbers."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from fieldwave.storage.people import emails, phones
from fieldwave.storage.tables.table import Table, plain

Channel = Literal["email", "phone"]

SAMPLE = 2000  # filled cells that are looked at
CROWD = 6  # where more rows than this share the average address, it is a caseworker's or a manager's
PHONE_TITLE = re.compile(
    r"phon|fono|fone|^t[eé]l|tel\d*$|mobil|^mob|m[oó]vil|cell|celular|handy|whatsapp|msisdn|sms|gsm|contact|portable"
    r"|simu|телефон|电话|手机|電話|फ़?ोन|मोबाइल|هاتف"
)
SOMEONE_ELSES = re.compile(r"manager|supervis|referr|casework|agent|staff|interviewer|enumerator|caller|emergency")
_USUAL_TITLE = re.compile(r"(e-?mail(address)?|(tele|cell|mobile)?phone(number|no\.?)?|mobile(number|no\.?)?)\d?")
_DIALLED = r"'?(\+|\(\d+\)|0\d+[ /-]\d|\d{3}-\d{3}-\d{4}$|\d{5} \d{5}$)"  # as only phone numbers are written


def inferred(table: Table) -> list[str]:
    """The columns whose filled cells are mostly contacts, less those that are plainly somebody else's."""
    is_own = {}
    for title in filter(None, dict.fromkeys(table.header)):
        filled = _filled(table.text_at(table.position(title)))
        if _channel(title, filled):
            crowded = len(filled) > CROWD * filled.nunique() and not _USUAL_TITLE.fullmatch(plain(title))
            is_own[title] = not crowded and not SOMEONE_ELSES.search(plain(title))
    return [title for title in is_own if is_own[title] or not any(is_own.values())]


def cells(table: Table, column: str) -> pd.Series:
    """A column of contacts as text. Numbers that are stored too coarsely to hold all their digits are refused."""
    return table.text(column) if table.position(column) in table.labels else table.ids(column)


def _filled(cells: pd.Series) -> pd.Series:
    """A sample of the cells that have a digit or an @. "None" and "no phone" are as good as blank."""
    filled = cells[cells.str.contains(r"[\d@]")]
    return filled.iloc[np.arange(0, len(filled), len(filled) // SAMPLE + 1)].str.strip()


def _channel(title: str, filled: pd.Series) -> Channel | None:
    """Bare digits are a phone number only under a title that says so: they may be a household's or an account's."""
    if 2 * emails.signed(filled).index.nunique() > len(filled):
        return "email"
    with_number = filled[phones.written(filled).index.unique()]
    if PHONE_TITLE.search(plain(title)):
        like_phones = len(with_number) + filled.str.fullmatch(phones.ROUNDED).sum()
    else:
        like_phones = with_number.str.match(_DIALLED).sum()
    return "phone" if 2 * like_phones > len(filled) else None
