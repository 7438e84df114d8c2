"""One erasure in a folder that has the person in every kind of file. It is shared, so these tests change nothing."""

import gzip
import io
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from types import SimpleNamespace

import duckdb
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import fieldwave
from tests.support.field import Field, cli, people
from tests.support.forms import FORMS, binary, zipped
from tests.support.traces import traces

pytestmark = pytest.mark.slow
ZOE = {"id": "member-00002", "name": "Zoé Müller", "email": "zoe.m@example.org", "phone": "+65 6123 4567"}
ROSTER = people(40).assign(id=lambda rows: "member-" + rows["id"])
ROSTER.loc[2] = ZOE
CSV = ROSTER.to_csv(index=False).encode()
WITHOUT = ROSTER.drop(index=2).to_csv(index=False).encode()


def tarred(data):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:xz") as archive:
        part = tarfile.TarInfo("roster.csv")
        part.size = len(data)
        archive.addfile(part, io.BytesIO(data))
    return sink.getvalue()


def workbook(second_sheet=(), comment=""):
    book = openpyxl.Workbook()
    book.active.append(["total", "=1+1"])
    book.active["A1"].comment = openpyxl.comments.Comment(comment, "us")
    book.create_sheet("more").append(list(second_sheet))
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def ods(cell):
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    row = f'<table:table-row><table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
    table = f'<table:table table:name="one">{row}</table:table-row></table:table>'
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": table})


def encoded(codec):
    return "Zoé Müller rang; é\r\n".encode(codec), "[erased] rang; é\r\n".encode(codec)


REWRITTEN = {
    "private/roster backup.csv": (CSV, WITHOUT),
    "private/.hidden/roster.csv.bak": (CSV, WITHOUT),
    "reports/my notes.txt": (b"Muller, Zoe moved. Call 61234567.", b"[erased] moved. Call [erased]."),
    "reports/variant-level-0.9/mine.md": (b"member-00002 is an outlier", b"[erased] is an outlier"),
    "split.csv": (
        'First name;Age;Last name\r\nZoé;31;Müller\r\n"Zoé";52;Adams\r\n'.encode(),
        'First name;Age;Last name\r\n[erased];31;[erased]\r\n"Zoé";52;Adams\r\n'.encode(),
    ),
    "referrals.csv": (
        b'who,by,note\ntom@example.org,zoe.m@example.org,"a\nb"\nmember-00002,,"c\nd"\nx,y,z',
        b'who,by,note\ntom@example.org,[erased],"a\nb"\nx,y,z',
    ),
    "call.json": (b'{"to": "zoe.m@example.org"}', b'{"to": "[erased]"}'),
    **{f"{codec}.txt": encoded(codec) for codec in ("cp1252", "utf-16", "utf-16-be", "utf-8-sig")},
}
LEFT = {
    "old.csv.gz": gzip.compress(CSV),
    "old.tar.xz": tarred(CSV),
    "nested.zip": zipped({".a/inner.zip": zipped({"roster.csv": CSV})}),
    "named.zip": zipped({"Zoe_Muller.txt": "consent"}),
    "second sheet.xlsx": workbook(["Müller", 31, "Zoé"]),
    "comment.xlsx": workbook(comment="ask Zoé Müller"),
    "number.xlsx": workbook([6561234567]),
    "letter.docx": zipped({"word/document.xml": "<w:p><w:t>Dear Zoé Mü</w:t><w:t>ller</w:t></w:p><w:p>Hello</w:p>"}),
    "sheet.ods": ods(ZOE["email"]),
    "number.dta": binary(lambda f, sink: f.to_stata(sink))(pd.DataFrame({"tel": [61234567.0]})),
    "note.dta": binary(lambda f, sink: f.to_stata(sink, data_label="by Zoe Muller"))(pd.DataFrame({"x": [1]})),
    "private/people (copy).parquet": binary(lambda f, sink: f.to_parquet(sink))(ROSTER),
    "old.rds": FORMS["r.rds"](ROSTER),
    "escaped.json": json.dumps({"name": ZOE["name"]}).encode(),
    "number.json": b'{"phone": 6561234567}',
    "parts.json": json.dumps([{"given": "Zoe", "age": 31, "family": "Muller"}], indent=1).encode(),
    "page.html": b"<a href='mailto:zoe.m%40example.org'>mail</a>",
    "reports/earlier-12345678/data.csv": b"unit,caseworker\n1,Zoe Muller\n",
    "consent/Muller_Zoe.txt": b"yes",
    "consent/member-00002-form.txt": b"yes",
}
UNSEARCHED = {
    "photo.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
    "scan.pdf": b"%PDF-1.7\nstream\nx\x9c",
    "cut off.gz": gzip.compress(b"nobody" * 99)[:-9],
    "pictures.docx": zipped({"word/media/image1.png": b"\x89PNG\r\n\x1a\n\0\0"}),
}
CLEAN = {"budget.xlsx": workbook(["Zoé", "Adams"]), "others.csv.gz": gzip.compress(WITHOUT), "empty": b""}
MADE = {"survey.sav", "crm.sqlite", "copy.duckdb", "Zoe Muller", "link.csv"}


@pytest.fixture(scope="module")
def erased(tmp_path_factory):
    home = tmp_path_factory.mktemp("everywhere")
    root = Field(home / "study", units=ROSTER, waves={"count": 1, "size": 30}).root
    fieldwave.register(root)
    files = {name: before for name, (before, _) in REWRITTEN.items()} | LEFT | UNSEARCHED | CLEAN
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    pyreadstat.write_sav(pd.DataFrame({"tel": [6561234567]}), root / "survey.sav", row_compress=True)
    for connect, name in ((sqlite3.connect, "crm.sqlite"), (duckdb.connect, "copy.duckdb")):
        with closing(connect(str(root / name))) as database:
            database.execute("CREATE TABLE calls AS SELECT 6561234567 AS tel")
    for name in ("Zoe Muller", ".git", "../elsewhere"):
        (root / name).mkdir()
    (home / "outside.csv").write_bytes(CSV)
    (root / "link.csv").symlink_to(home / "outside.csv")
    (root / "linked").symlink_to(home / "elsewhere")
    before = traces(root, ZOE.values())
    return SimpleNamespace(root=root, before=before, done=cli("erase", root, "6123 4567"))


def listed(message, words):
    return set(message.split(words + ": ")[1].split("\n")[0].split(". Then run")[0].removesuffix(".").split(", "))


def test_the_person_is_found_only_in_files_that_the_command_named(erased):
    assert erased.before >= {*REWRITTEN, *LEFT, *MADE} - {"split.csv", "second sheet.xlsx", "parts.json"}
    assert erased.done.exit_code == 2
    assert erased.done.stderr.startswith("Error: Not fully erased.")
    assert traces(erased.root, ZOE.values()) <= listed(erased.done.stderr, "edit or delete them") == {*LEFT, *MADE}


def test_what_cannot_be_searched_is_named(erased):
    assert listed(erased.done.stderr, "look through these yourself") == {*UNSEARCHED, ".git", "linked"}


@pytest.mark.parametrize("name", REWRITTEN)
def test_a_text_file_loses_the_person_and_keeps_every_other_byte(erased, name):
    assert (erased.root / name).read_bytes() == REWRITTEN[name][1]


def test_every_other_file_is_untouched(erased):
    untouched = LEFT | UNSEARCHED | CLEAN | {"../outside.csv": CSV}
    assert {name: (erased.root / name).read_bytes() for name in untouched} == untouched


def test_erasing_again_tells_the_truth_though_the_name_is_kept_nowhere(erased, tmp_path, monkeypatch):
    monkeypatch.setattr("fieldwave.study.erased._FEW_CELLS", 100)  # so that the roster counts as a large file
    root = shutil.copytree(erased.root, tmp_path / "study", symlinks=True)
    assert listed(cli("erase", root, ZOE["email"]).stderr, "edit or delete them") == {*LEFT, *MADE}
    (root / "Zoe Muller").rmdir()
    for name in {*LEFT, *MADE} - {"Zoe Muller"}:
        (root / name).unlink()
    for name, (before, _) in REWRITTEN.items():
        (root / name).write_bytes(before)
    (root / "roster.csv").write_bytes(CSV)
    (root / "joined.txt").write_text("ZOEMULLER")
    assert fieldwave.erase(root, ZOE["id"]).startswith("Not every file could be searched.")
    assert {name: (root / name).read_bytes() for name in REWRITTEN} == {k: v[1] for k, v in REWRITTEN.items()}
    assert traces(root, ZOE.values()) == set()
    (root / ".git").rmdir()
    for name in [*UNSEARCHED, "linked"]:
        (root / name).unlink()
    assert fieldwave.erase(root, ZOE["id"]).startswith("Erased")
