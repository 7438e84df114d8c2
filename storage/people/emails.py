"""Email addresses: where they stand in text, and their one spelling."""

import pandas as pd

from fieldwave.storage.people.typed_text import pieces, plainly_typed

PLAIN = r"[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*@([A-Za-z0-9]+\.)+[A-Za-z]+"  # the library would only lower its case
_AROUND = r'[\s,;:<>()\[\]"|/\\?=“”«»、]+'
_SHAPE = r"[^@]+@([^@.]+\.)+([^@.\d_-]+|xn--[^@.]+)"


def signed(cells: pd.Series) -> pd.Series:
    """Each word with an @ in the cells, by row."""
    cells = plainly_typed(cells[cells.str.contains("[@＠]")])
    is_plain = cells.str.fullmatch(PLAIN)
    if is_plain.all():
        return cells
    words = pieces(cells[~is_plain], _AROUND).str.strip(".'‘!*")
    return pd.concat([cells[is_plain], words[words.str.contains("@", regex=False)]])


def keys(words: pd.Series) -> pd.Series:
    """One spelling for each of these `signed` words that is an address. The others are left out."""
    addresses = words[words.str.fullmatch(_SHAPE)]
    unusual = ~addresses.str.isascii() | addresses.str.contains("xn--", regex=False)
    respelt = addresses[unusual].map(lambda raw: _validated(raw) or raw).astype("str")
    return pd.concat([addresses[~unusual], respelt]).str.lower()


def first_valid(cells: pd.Series) -> pd.Series:
    """Each cell's first valid address, or else a blank."""
    addresses = signed(cells).map(_validated).astype("str")
    addresses = addresses[addresses != ""]
    return addresses[~addresses.index.duplicated()].reindex(cells.index, fill_value="")


def _validated(raw: str) -> str:
    """The address in its normal form, or "" if it is not a valid one. It takes 50 µs."""
    from email_validator import EmailNotValidError, validate_email

    try:
        valid = validate_email(raw, check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return ""
    return valid.normalized
