"""Opt-out lists as people keep them. Each entry bars the right people, or holds the lists and is named by its line."""

import io

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.study.state import Standing
from tests.support.field import people

pytestmark = pytest.mark.slow

A, B, C = (f"person.{number}@example.org" for number in (1, 2, 3))
THREE = {"00001", "00002", "00003"}


def workbook(**sheets):
    with pd.ExcelWriter(sink := io.BytesIO()) as book:
        for title, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=title, header=False, index=False)
    return sink.getvalue()


def registered(field, files, units=None, **roster):
    study = field(units=people(40) if units is None else units, waves={"count": 1, "size": 10}, roster=roster)
    for name, content in files.items():
        (study.root / name).parent.mkdir(exist_ok=True)
        (study.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    fieldwave.register(study.root)
    return study


def barred(study):
    ids = pd.read_parquet(study.root / "private" / "people.parquet").iloc[:, 0]
    return set(ids[study.study.units["standing"] == Standing.OPTED_OUT])


def lettered(count=40):
    return people(count).assign(id=[f"u{number:02d}" for number in range(count)])


LISTS = {
    "a note under no title.csv": f"email,\n{A},\n{B},phoned us\n{C},\n",
    "a note with commas.csv": f"email;note\n{A};\n{B};\n{C};angry, moved, do not call\n",
    "a title.csv": f"Our list for the spring\n\nname,email\nx,{A}\ny,{B}\nz,{C}\n",
    "a title alone.csv": "Do not contact (March 2027)\n00001\n00002\n00003\n",
    "ids under a title.csv": "Opt-outs 2027\nwhy;ID\nx;1\ny;00002\n;3\n",
    "ids alone.csv": "00001\n2\n  \n3\n",
    "ids on one line.csv": "1, 2, 3\n",
    "ids in a sentence.csv": "id\n1 and 2\n3 (4 March)\n",
    "a column that says who.csv": "id,opted out\n1,yes\n2,\n3,TRUE\n4,no\n5,0\n",
    "ids with spaces between.csv": "00001 00002\n00003\n",
    "ids beyond their column.csv": "id\n00001, 00002; 00003\n",
    "an address, then ids.csv": f"{A}\n2\n3,moved\n",
    "addresses on one line.csv": f"{A}; {B} {C}\n",
    "pasted.csv": f"Someone <{A.upper()}>\n\u202a+91 98765 00002\u202c\nmailto:{C}\n",
    "numbers with notes.csv": "+91 98765 00001 (said stop)\n098765-00002 on 2027-03-01 09:00\ntel: ९८७६५००००३\n",
    "numbers beside digits.csv": "9876500001 10 Nov\n3. 98765 00002\n+91 98765 00003 - 2 calls\n",
    "who reported it.csv": "Farmer phone,Reported by (phone)\n"
    + "".join(f"987650000{n},9876500009\n" for n in (1, 2, 3)),
    "numbers without a plus.csv": "Telefon\n919876500001\n9876500002.0\n00919876500003\n",
    "numbered rows.csv": f"7,{A}\n8,{B}\n9,{C}\n",
    "other columns.csv": f"email,wave,ticket,by\n{A},4,123456789012,y\n{B},5,,x\n{C},6,,x\n",
    "two lists pasted together.csv": f"id,email\n1,{A}\nid,email\n2,\n,{C}\n",
    "two sheets.xlsx": workbook(Jan=[["email"], [A], [B]], Feb=[["id"], [3]]),
    "records.jsonl": f'{{"id": "00001"}}\n{{"id": 2}}\n{{"email": "{C}"}}\n',
}


@pytest.mark.parametrize("name", LISTS)
def test_everyone_on_the_list_is_opted_out_and_nobody_else(field, name):
    study = registered(field, {name: LISTS[name]}, opt_outs=name)
    assert (barred(study), study.study.roster_warnings) == (THREE, [])


@pytest.mark.parametrize(
    "content",
    [
        "u01, u02, u03",
        "U01 u02/u03.",
        "u01 (said stop)\nplease remove u02 and u03",
        f"u01,{B}\nu03,moved\n",
        f"u01 {B}\nu03\n",
        "u01 9876500002 u03",
    ],
)
def test_ids_with_letters_count_wherever_they_stand(field, content):
    assert barred(registered(field, {"opt-outs.csv": content}, lettered())) == {"u01", "u02", "u03"}


@pytest.mark.parametrize(
    "name",
    [
        "opt-outs.xlsx",
        "opt_outs.csv",
        "Opt Outs.txt",
        "optout.csv",
        "opt-outs (conflicted copy 2027-03-01).csv",
        "unsubscribed_members.csv",
        "do-not-call.csv",
        "Don't call list.csv",
        "withdrawals.csv",
        "opt-outs/march.csv",
        "from the field/DNC.csv",
    ],
)
def test_a_file_is_found_by_its_name_beside_the_declared_one(field, name):
    content = workbook(All=[[B], [C]]) if name.endswith("xlsx") else f"{B}\n{C}\n"
    assert (
        barred(
            registered(
                field, {"no.csv": A, name: content, "~$opt-outs.xlsx": "x", "opt-outs.do": "use x"}, opt_outs="no.csv"
            )
        )
        == THREE
    )


def test_a_file_that_only_sounds_like_a_list_bars_many_people_only_if_confirmed(field):
    files = {"opt-out framing, arm 2.csv": people(30)[["id"]].to_csv(index=False)}
    with pytest.raises(fieldwave.InputError, match=r"would bar 30 people for good.*rename it"):
        registered(field, files)
    with pytest.raises(fieldwave.InputError, match="would bar 21 people for good"):
        registered(field, {"opt-outs.csv": people(21).to_csv(index=False)})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Person Number7\n", "line 1: it is not clear"),
        ("Mrs Unknown\nu01\n", "line 1: it is not clear"),
        ("Person Number7\nid\nu01\n", "line 1: it is not clear"),
        ("Mrs Unknown opted out\nu01\n", "line 1: it is not clear"),
        (f"email\n{A}\nnobody@example.org\nMrs Unknown\n", "line 4: it is not clear"),
        ("id,name\nu01,x\n,Mrs Unknown\n", "line 3: it is not clear"),
        (f"{A}; person.2@example\n", "line 1: it is not clear"),
        ("u01\nperson.2 @example.org\n", "line 2: it is not clear"),
        ("phone\n+919876500001\n9.19877E+11\n", "line 3: it is not clear"),
        ("+91 98765 0002\n", "line 1: it is not clear"),
        ("+91 98765 00002 98765 0003\n", "line 1: it is not clear"),
        (f"email,Status\n{A},Opted Out\n{B},Email Sent\n", "line 3: by its other cells, this is no opt-out"),
        ("phone,OK to call\n9876500001,no\n9876500002,yes\n", "line 3: by its other cells, this is no opt-out"),
        ("u01, 987650002\n", "line 1: it is not clear"),
        ("9876500001 / 987650002\n", "line 1: it is not clear"),
        ("u01 987650002\n", "line 1: it is not clear"),
        ("u01 to u05\n", "line 1: it is not clear"),
        ("u01, Mrs Unknown, u03\n", "line 1: it is not clear"),
        ("Contact Mrs Unknown\nu01\n", "line 1: it is not clear"),
        (f"{A}-asked\n", "line 1: it is not clear"),
        ("email,phone\nnobody@example.org,98765 0002\n", "line 2: it is not clear"),
        ("name,phone,ticket\nMrs Unknown,,2027030112\n", "line 2: it is not clear"),
        ("u01 and Ana de Sousa\n", "line 1: someone on the roster has this name"),
        ("u01, u2, u03\n", "line 1: no 'id' on the roster is spelt so"),
        ("id\nu01\nuO2\n", "line 3: no 'id' on the roster is spelt so"),
        (f"id,email\nu01,{A}\nu09,{B}\n", "line 3: 'id' and the address name different people"),
        ("name,email\nAna de Sousa,new@example.org\n", "line 2: someone on the roster has this name"),
        ("u01, moved away\nu02, Sousa Ana\nu03, ANA DE SOUSA\n", "lines 2, 3: someone on the roster has this name"),
    ],
)
def test_a_line_that_is_not_understood_holds_the_lists(field, content, message):
    with pytest.raises(fieldwave.InputError, match=f"opt-outs.csv, {message}") as raised:
        registered(field, {"opt-outs.csv": content}, lettered().replace("Person Number30", "Ána de Sousa"))
    assert raised.value.seen or "other cells" in message
    assert not any(word in str(raised.value) for word in ("Unknown", "Sousa", "example", "9876"))


@pytest.mark.parametrize(
    "content",
    ["member,why\n1,moved\n2,asked\n", "1,Mrs Unknown\n2,Mr Other\n", f"9,{A}\n", "stop 17\n5\n", "3 March Mrs X"],
)
def test_short_numbers_without_a_title_are_not_guessed_at(field, content):
    with pytest.raises(fieldwave.InputError, match=r"put 'id' at the top|name different people"):
        registered(field, {"opt-outs.csv": content})


def test_a_valid_address_on_no_roster_is_normal_and_holds_for_someone_who_joins_later(field):
    strangers = "person.41@example.org\n98765 00042\n+49 151 12345678\n"
    study = registered(field, {"opt-outs.csv": f"{A}\n{strangers}"})
    assert study.study.roster_warnings == ["Nobody on the roster matches 3 rows of opt-outs.csv. Check lines 2, 3, 4."]
    (study.root / "opt-outs.csv").unlink()
    study.set_roster(people(45))
    fieldwave.pause(study.root, "Floods")
    study.edit(waves={"count": 1, "size": 11})
    fieldwave.amend(study.root, "One more")
    assert barred(study) == {"00001", "00041", "00042"}


def test_an_id_on_no_roster_can_be_confirmed_and_holds_for_someone_who_joins_later(field):
    study = registered(field, {}, lettered())
    (study.root / "opt-outs.csv").write_text("u01\nu44\n")
    assert "Confirmed: opt-outs.csv, line 2: no 'id'" in fieldwave.confirm(study.root, "Of another programme")
    (study.root / "opt-outs.csv").write_text("u44\nMrs Unknown\n")
    with pytest.raises(fieldwave.InputError, match="line 2: it is not clear"):
        fieldwave.confirm(study.root, "A name cannot be confirmed")
    (study.root / "opt-outs.csv").unlink()
    study.set_roster(lettered(45))
    study.edit(waves={"count": 1, "size": 11})
    fieldwave.amend(study.root, "One more")
    assert barred(study) == {"u01", "u44"}


ROSTERS = {
    "a column that is mostly blank": (
        people(40).drop(columns="phone").assign(email=lambda rows: rows["email"].where(rows.index < 12)),
        f"{A}\n{B}\n{C}",
    ),
    "eight digits": (
        people(40).assign(phone=[f"2012 34{number:02d}" for number in range(40)]),
        "+45 20 12 34 01\n20123402\n004520123403",
    ),
    "eight digits after a code": (
        people(40).assign(phone=[f"+65812345{number:02d}" for number in range(40)]),
        "8123 4501\n6581234502\n+65 8123-4503",
    ),
    "a prefix other than 0": (
        people(40).assign(phone=[f"+791234567{number:02d}" for number in range(40)]),
        "8 (912) 345-67-01\n89123456702\n9123456703",
    ),
    "two in a cell": (
        people(40).assign(
            email=lambda rows: "a" + rows["id"] + "@example.org; " + rows["email"],
            phone=lambda rows: rows["phone"] + " / 91234" + rows["id"],
        ),
        f"{A}\nA00002@example.org\n+91 91234 00003",
    ),
    "a detail in a note": (
        people(40, note=["", "son: 91234 56789", "or b@example.org", *[""] * 37]),
        f"+919123456789\nb@example.org, {C}",
    ),
    "a domain in two spellings": (
        people(40).replace({A: "a@bücher.example.org"}),
        f"A@xn--bcher-kva.example.org\n{B}\n{C}",
    ),
    "numbers that end alike": (
        people(40).replace({"+919876500004": "+918876500001", "+919876500005": "+449876500002"}),
        "9876500001\n+919876500002\n3",
    ),
    "a referrer": (people(40, referrer=[""] * 39 + [A]), f"{A}\n{B}\n{C}"),
}


@pytest.mark.parametrize("case", ROSTERS)
def test_every_contact_detail_on_the_roster_is_matched(field, case):
    units, entries = ROSTERS[case]
    study = registered(field, {"opt-outs.csv": entries}, units)
    assert (barred(study), study.study.roster_warnings) == (THREE, [])


def test_an_address_that_many_have_in_another_column_is_asked_about(field):
    units = people(40, manager=np.where(np.arange(40) < 20, "boss@example.org", "chief@example.org"))
    with pytest.raises(fieldwave.InputError, match="line 1: several rows of the roster have this contact"):
        registered(field, {"opt-outs.csv": "boss@example.org"}, units)
    assert barred(registered(field, {"opt-outs.csv": "boss@example.org"}, units, contacts=["email"])) == set()
    assert barred(registered(field, {"opt-outs.csv": "id,by\n1,boss@example.org"}, units)) == {"00001"}


@pytest.mark.parametrize("shared", ["person", "household", "separate"])
def test_an_opt_out_by_id_covers_everyone_who_shares_a_contact(field, shared):
    units = people(40).replace({B: A.upper(), "+919876500003": "098765 00001"})
    assert barred(registered(field, {"opt-outs.csv": "00001"}, units, shared=shared)) == THREE


def test_an_address_that_the_roster_no_longer_has_still_names_its_owner(field):
    study = field(units=people(40), roster={"repeat": {}}, waves={"count": 2, "size": 40})
    study.run()
    study.respond(1)
    study.set_roster(study.roster.replace({A: "moved@example.org"}))
    fieldwave.pause(study.root, "Floods")
    study.run()
    (study.root / "opt-outs.csv").write_text(A)
    fieldwave.resume(study.root, "Dry")
    study.run()
    assert set(study.roster["id"]) - set(study.listed(2)["id"]) == {"00001"}


@pytest.mark.parametrize("content", ["", "\ufeff\r\n", "id\n", "Opt-outs\n"])
def test_an_empty_list_stops_nothing(field, content):
    assert barred(registered(field, {"opt-outs.csv": content})) == set()


def test_numbers_that_stata_stored_too_coarsely_hold_the_lists(field):
    sink = io.BytesIO()
    pd.DataFrame({"phone": np.float32([9876500001])}).to_stata(sink, write_index=False)
    with pytest.raises(fieldwave.InputError, match=r"opt-outs.dta, row 1: 'phone' .* may be rounded"):
        registered(field, {"opt-outs.dta": sink.getvalue()})


def test_those_whose_code_says_that_they_withdrew_are_not_drawn(field, shared):
    rows = pd.read_stata(shared / "faults" / "withdrawn_roster.dta", convert_categoricals=False)
    roster = {"file": "roster.dta", "eligible": {"status": {"none_of": [3]}}}
    study = field(waves={"count": 1, "size": len(rows)}, roster=roster)
    (study.root / "roster.dta").write_bytes((shared / "faults" / "withdrawn_roster.dta").read_bytes())
    study.step()
    assert (rows["status"] == 3).sum() == 100
    assert set(study.listed(1)["id"]) == set(rows["id"][rows["status"] != 3].astype(str))


@pytest.mark.parametrize("content", ["ID\n1\n2\n3\n", "id,firm\n7,1\n8,2\n9,3\n"])
def test_ids_stand_under_the_rosters_title_or_else_a_plain_one(field, content):
    study = registered(field, {"opt-outs.csv": content}, people(40).rename(columns={"id": "firm"}), id="firm")
    assert barred(study) == THREE
