"""Opt-out lists as people keep them, and what erasure does to them and to other loose files."""

import io

import pandas as pd
import pytest

import fieldwave
from fieldwave.study.state import Standing
from tests.support.field import people, traces

A, B, C = (f"person.{number}@example.org" for number in (1, 2, 3))


def workbook(**sheets):
    with pd.ExcelWriter(sink := io.BytesIO()) as book:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)
    return sink.getvalue()


LISTS = {
    "a note under no title.csv": f"email,\n{A},\n{B},phoned us\n{C},\n",
    "a note with commas.csv": f"email;note\n{A};\n{B};\n{C};angry, moved, do not call\n",
    "a title.csv": f"Opt-outs\n\nname,email\nx,{A}\ny,{B}\nz,{C}\n",
    "ids under a title.csv": "Opt-outs 2027\nwhy;ID\nx;1\ny;00002\n;3\n",
    "ids alone.csv": "00001\n2\n  \n3\n",
    "an address, then ids.csv": f"{A}\n2\n3,moved\n",
    "pasted.csv": f"Someone <{A.upper()}>\n\u202a+91 98765 00002\u202c\nmailto:{C}\n",
    "numbered rows.csv": f"7,{A}\n8,{B}\n9,{C}\n",
    "two sheets.xlsx": workbook(Jan=[["email"], [A], [B]], Feb=[["id"], [3]]),
    "records.jsonl": f'{{"id": "00001"}}\n{{"id": 2}}\n{{"email": "{C}"}}\n',
}


def registered(field, name, content):
    study = field(units=people(40), waves={"count": 1, "size": 30}, roster={"opt_outs": name})
    (study.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    fieldwave.register(study.root)
    return study


def barred(study):
    ids = pd.read_parquet(study.root / "private" / "people.parquet")["id"]
    return set(ids[study.study.units["standing"] == Standing.OPTED_OUT])


@pytest.mark.parametrize("name", LISTS)
def test_everyone_on_the_list_is_opted_out_and_nobody_else(field, name):
    study = registered(field, name, LISTS[name])
    assert (barred(study), study.study.roster_warnings) == ({"00001", "00002", "00003"}, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LISTS if name.endswith(".csv")])
def test_an_erasure_takes_only_that_person_off_the_list(field, name):
    study = registered(field, name, LISTS[name])
    fieldwave.erase(study.root, "00001")
    left = (study.root / name).read_bytes()
    assert A.encode() not in left.lower()
    assert barred(registered(field, name, left)) == {"00002", "00003"}


def test_an_emptied_list_stops_nothing(field):
    study = registered(field, "out.csv", f"email\n{A}\n")
    (study.root / "empty.csv").touch()
    fieldwave.erase(study.root, A)
    assert study.run().action == "issued"
    (study.root / "out.csv").write_text("\r\n", "utf-8-sig")
    assert study.run().action == "waiting"


def test_lines_that_name_nobody_are_reported_and_a_table_without_names_is_refused(field):
    study = registered(field, "out.csv", f"email\n{A}\nnobody@example.org\nMrs Unknown\n")
    assert study.study.roster_warnings == ["Nobody on the roster matches 2 rows of out.csv. Check line 3, 4."]
    with pytest.raises(fieldwave.InputError, match="has no column 'id'"):
        registered(field, "out.csv", "member,why\n1,moved\n2,asked\n")


def test_loose_files_lose_the_person_and_nothing_else(field):
    roster = people(40).replace("Person Number2", "Zoé Müller")
    study = field(units=roster, waves={"count": 1, "size": 30})
    fieldwave.register(study.root)
    files = {
        "notes.csv": (f"who,\nRavi,\nMeena,call back\n{B},\nTom,\n", "who,\nRavi,\nMeena,call back\nTom,\n"),
        "calls.txt": ("98765 00002, +919876500002 and +91 98765-00003", "[erased], [erased] and +91 98765-00003"),
        "diary.txt": ("ZOÉ MÜLLER rang; é", "[erased] rang; é"),
    }
    for name, (before, _) in files.items():
        (study.root / name).write_bytes(before.encode("cp1252"))
    fieldwave.erase(study.root, B)
    assert {name: (study.root / name).read_text("cp1252") for name in files} == {k: v[1] for k, v in files.items()}
    assert traces(study.root, [B, "9876500002"]) == set()
