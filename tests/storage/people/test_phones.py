"""Phone numbers in cells and in running text. Ledgers hold tags of these keys and spellings, so they cannot change."""

import pandas as pd
import pytest

from fieldwave.storage.people import contacts, identities
from fieldwave.storage.people.mentions import Mentions


def cells(*texts):
    return pd.Series(texts, dtype="str")


@pytest.mark.parametrize("mark", " \t\n()-./+'\u00a0\u202f\u2011\u2013\u200e\u200f\u202a\u202c\u202d")
def test_a_cell_has_the_same_key_with_any_mark(mark):
    assert list(contacts.keys(cells(f"{mark}49{mark}151{mark}12345678"))) == ["112345678"]


@pytest.mark.parametrize("cell", ["12345678", "1234567890123456", "2027-03-01", "151,12345678", "tel 15112345678"])
def test_other_cells_have_no_key(cell):
    assert contacts.keys(cells(cell)).empty


def test_a_number_has_one_spelling():
    spelt = identities.normalised(cells("0151 12345678", "'+49 151 12345678", "004915112345678", "1"), "phone", "DE")
    assert list(spelt) == ["+4915112345678"] * 3 + [""]


@pytest.mark.parametrize(
    "number", ["+49 151 12345678", "0151/123.456.78", "+49 (151) 123-45678", "112345678", "0151\u00a01234\u20135678"]
)
def test_a_known_number_is_found_in_running_text(number):
    mentions = Mentions(cells("+4915112345678"))
    assert mentions.redacted(f"Rang {number}, not 0151 12345679") == "Rang [erased], not 0151 12345679"


@pytest.mark.parametrize("text", ["asked by a@b.org", "rang +49 151 12345678", "555-123-4567 complained", "123456789"])
def test_text_that_names_a_contact(text):
    assert contacts.named_in(text)


@pytest.mark.parametrize("number", ["(030) 123-4567", "030.1234.5678", "030/1234567", "030\u00a01234\u20135678"])
def test_a_number_is_noticed_however_it_is_grouped(number):
    assert contacts.named_in(f"Asked by {number} today")


@pytest.mark.parametrize(
    "text",
    ["2027-03-01 to 2027-03-08", "2027-03-01 - 2027-03-08", "01.03.2027-08.03.2027", "waves 1, 2 @ 9", "12345678"],
)
def test_dates_and_short_numbers_name_nobody(text):
    assert not contacts.named_in(text)
