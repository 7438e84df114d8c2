"""Ids and contact details: how they are compared, and the one rewritable file that holds them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw import keys
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.files import write_bytes
from fieldwave.storage.folder import Folder
from fieldwave.storage.tables.table import Table
from fieldwave.storage.tables.writers import to_parquet, undefused

PLACEHOLDER = "erased-"  # followed by the 16 hexadecimal digits of the person's tag


def normalised(text: pd.Series, kind: str = "text", region: str | None = None) -> pd.Series:
    """One spelling for each id, email address or phone number; "" for an address or number that is not one."""
    text = undefused(text)
    if kind == "text":
        mail = text.str.contains("@", regex=False)
        return text.mask(mail, text.str.lower()) if mail.any() else text
    ready = text.str.startswith(PLACEHOLDER)
    if kind == "email":  # the library takes 50 µs an address, and would only lower the case of a plain one
        ready |= text.str.fullmatch(r"[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*@([A-Za-z0-9]+\.)+[A-Za-z]+")
    spellings = {raw: _email(raw) if kind == "email" else _phone(raw, region) for raw in text[~ready].unique().tolist()}
    return text.where(ready, text[~ready].map(spellings).astype("str")).str.lower()


def _email(raw: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    try:
        address = raw.removeprefix("mailto:")
        return validate_email(
            address, check_deliverability=False, allow_display_name=True, test_environment=True
        ).normalized
    except EmailNotValidError:
        return ""


def _phone(raw: str, region: str | None) -> str:
    import phonenumbers

    # A spreadsheet drops the plus of an international number, so that is the second reading.
    for spelling in (raw, "+" + raw.lstrip("0")):
        try:
            number = phonenumbers.parse(spelling, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return ""


def loosened(text: pd.Series) -> pd.Series:
    """An id after a spreadsheet or a typist: no case, and no plus, leading zeros or ".0" on a number."""
    return undefused(text).str.lower().str.replace(r"^\+?0*(\d+)(\.0+)?$", r"\1", regex=True)


def among(text: pd.Series, others: pd.Series) -> Bools:
    """`isin` without pandas' Python loop over `others`."""
    ours, theirs = (pa.array(each, pa.large_string()) for each in (text, others))
    return np.asarray(pyarrow.compute.is_in(ours, theirs), bool)


def tags(secret: bytes, text: pd.Series, label: str = "person") -> keys.Words:
    """The ledger's stand-in for each value. An erased person's placeholder gives the tag that it spells."""

    def encoded() -> Iterator[bytes]:
        for start in range(0, len(text), 100_000):
            yield from pa.array(text.iloc[start : start + 100_000]).cast(pa.large_binary()).to_pylist()

    found = keys.tags(secret, label, encoded())
    if (erased := text.str.startswith(PLACEHOLDER).to_numpy()).any():
        erased = text.str.fullmatch(PLACEHOLDER + "[0-9a-f]{16}").to_numpy()
        found[erased] = np.array([int(value[-16:], 16) for value in text[erased]], np.uint64)
    return found


def read_people(folder: Folder, units: Ints | None = None) -> Table:
    """Some (or all) units' roster columns, as text. The first column is the id."""
    if not folder.people.exists():
        raise InputError(f"{folder.people} is missing. `fieldwave run` rebuilds it from the roster.")
    stored = pyarrow.parquet.ParquetFile(folder.people).read()
    stored, units = (stored, np.arange(len(stored))) if units is None else (stored.take(units), units)
    return Table(str(folder.people), stored.column_names, stored.to_pandas(), units + 1)


def write_people(folder: Folder, people: pd.DataFrame) -> None:
    write_bytes(folder.people, to_parquet(people), mode=0o600)


def placeholder(tag: int) -> str:
    return f"{PLACEHOLDER}{tag:016x}"


def locate(known: Words, wanted: Words) -> Ints:
    """The position in `known` of each wanted tag (the last, if it repeats), or −1."""
    codes, distinct = pd.factorize(wanted)
    hit = pd.Index(distinct).get_indexer(known)
    found = np.full(len(distinct), -1)
    found[hit[hit >= 0]] = np.flatnonzero(hit >= 0)
    return np.asarray(found[codes])
