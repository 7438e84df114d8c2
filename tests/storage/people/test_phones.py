"""Phone numbers in cells. Ledgers hold tags of these keys and spellings, so they cannot change."""

import hashlib

import pandas as pd
import phonenumbers
import pytest

from fieldwave.storage.people import contacts, identities


def cells(*texts):
    return pd.Series(texts, dtype="str")


def keys(*texts):
    return contacts.in_cells(cells(*texts)).to_numpy().tolist()


@pytest.mark.parametrize("mark", " -./\u00a0\u202f\u2011\u2013\u200e\u200f\u202a\u202c\u202d")
def test_a_cell_has_the_same_key_with_any_mark(mark):
    assert keys(f"'+49{mark}151{mark}12345678") == [["15112345678", 49]]


@pytest.mark.parametrize(
    "cell", ["123456", "1234567890123456", "2027-03-01 09:00", "01.03.2027", "0.12345678", "u0000001", "0000000000"]
)
def test_other_cells_have_no_key(cell):
    assert keys(cell) == []


def test_a_cell_may_have_several():
    found = keys("98765 00001 / 9876500002 9876500003, a@example.org +91 98765 00004 x12")
    assert sorted(key for key, _ in found) == [*(f"987650000{last}" for last in "1234"), "a@example.org"]


def test_every_countrys_example_number_is_the_same_in_each_form_that_the_library_writes():
    forms = phonenumbers.PhoneNumberFormat
    numbers = [
        phonenumbers.example_number_for_type(region, kind)
        for region in sorted(phonenumbers.SUPPORTED_REGIONS)
        for kind in (phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE)
    ]
    numbers = [number for number in numbers if number and len(str(number.national_number)) >= 7]
    full = cells(*(phonenumbers.format_number(number, forms.E164) for number in numbers))
    written = [
        cells(*(phonenumbers.format_number(number, form) for number in numbers))
        for form in (forms.NATIONAL, forms.INTERNATIONAL)
    ]
    ours = contacts.in_cells(full).reset_index()
    for spellings in (*written, full.str[1:], "00" + full.str[1:]):
        pairs = ours.merge(contacts.in_cells(spellings).reset_index(), on=["index", "key"])
        same = pairs["index"][(pairs["country_x"] == pairs["country_y"]) | (pairs["country_y"] == 0)]
        assert list(spellings.drop(same)) == []
    assert len(numbers) > 400


def test_numbers_of_two_countries_differ():
    assert not contacts.among(
        contacts.in_cells(cells("+254712345678")), contacts.in_cells(cells("+256712345678"))
    ).any()


@pytest.mark.parametrize(("cell", "last_nine"), [("+49 151 12345678", "112345678"), ("+45 20123456", "520123456")])
def test_a_number_that_format_1_erased_is_known_again(cell, last_nine):
    secret = hashlib.sha256().digest()
    recorded = contacts.spelt_tags(secret, cells(last_nine))
    assert list(contacts.holding(secret, contacts.in_cells(cells(cell, "+49 151 99999999")), recorded, 2)) == [
        True,
        False,
    ]


def test_a_number_that_is_too_short_to_dial_is_still_known_in_a_log():
    spelt = [identities.normalised(cells("098765 0000"), "phone", "IN", to_send=each)[0] for each in (True, False)]
    assert spelt == ["", "+91987650000"]


def test_a_number_has_one_spelling():
    spelt = identities.normalised(cells("0151 12345678", "'+49 151 12345678", "004915112345678", "1"), "phone", "DE")
    assert list(spelt) == ["+4915112345678"] * 3 + [""]
