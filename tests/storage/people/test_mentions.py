"""A known person in running text."""

import pandas as pd
import pytest

from fieldwave.storage.people import names
from fieldwave.storage.people.mentions import Identifiers, Mentions, unescaped
from fieldwave.storage.tables.table import Table

CONTACTS = frozenset({("15112345678", 49), ("61234567", 65), ("zoe.m@example.org", 0)})
ZOE = Mentions(Identifiers(frozenset({"zoe muller", "王 小 明"}), frozenset({"member-42"}), CONTACTS))


@pytest.mark.parametrize(
    "mention",
    [
        *["+49 151 12345678", "0151/123.456.78", "+49 (151) 123-45678", "0151\u00a01234\u20135678", "4915112345678.0"],
        *["4.915112345678E+12", "+49 (0)151 12345678", "6123 4567", "+65 6123-4567", "ZOE.M@example.org", "Member-42"],
        *["Zoé Müller", "MÜLLER, Zoe\u0301", "zoe_muller", "ZoeMuller", "Zoe\nMuller", "王小明"],
    ],
)
def test_a_mention_is_redacted_however_it_is_written(mention):
    assert ZOE.redacted(f"Rang {mention}, not 0151 12345679") == "Rang [erased], not 0151 12345679"


@pytest.mark.parametrize(
    "text",
    [
        *["9861234567", "0.61234567", "612345678", "member-421", "member-42-b", "a.zoe.m@example.org"],
        *["zoe.m@example.org.uk", "Zoe Mullerova", "Chloe Muller", "Hans Muller, Zoe Adams"],
    ],
)
def test_what_is_someone_elses_stays(text):
    assert (ZOE.redacted(text), ZOE.occur_in(text)) == (text, False)


@pytest.mark.parametrize(
    "text",
    [
        r"Zo\u00e9 M\u00fcller",
        "Zo&eacute;&nbsp;M&#252;ller",
        "to=zoe.m%40example.org",
        "Zo=C3=A9 M=C3=BCl=\nler",
        "６１２３４５６７",
    ],
)
def test_escapes_hide_nobody(text):
    assert ZOE.occur_in(unescaped(text))


@pytest.mark.parametrize("offset", range(65_520, 65_540, 3))
def test_a_long_text_is_searched_across_its_stretches(offset):
    assert ZOE.redacted(" " * offset + "Zoe Muller" + " " * 2000).strip() == "[erased]"


@pytest.mark.parametrize(
    "row",
    [
        {"Full Name": "Dr Zoé Müller", "caseworker name": "Tom Adams"},
        {"name": "Müller, Zoé"},
        {"last_name": "Müller", "village": "Old Town", "first_name": "Zoé"},
        {"name": "Zoé", "surname": "Müller"},
        {"Teilnehmer": "Zoé Müller"},
    ],
)
def test_a_rows_name_is_known_however_the_roster_keeps_it(row):
    table = Table.from_frame("roster", pd.DataFrame([row]))
    assert set(names.spellings(table, names.titles(table))) == {"zoe muller", "zoe mueller"}
