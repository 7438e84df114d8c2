"""Phone numbers in cells and in running text. Ledgers hold tags of these keys and spellings, so they cannot change."""

import pandas as pd
import pytest

from fieldwave.storage.people import contacts, identities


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
