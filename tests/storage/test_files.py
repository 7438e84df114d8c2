import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import fieldwave
from fieldwave.storage import copies, files
from fieldwave.storage.file_sets import FileSet


def test_threads_that_write_one_file_all_succeed_and_leave_one_whole_version(tmp_path):
    versions = [bytes([number]) * 100_000 for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda data: files.write_bytes(tmp_path / "page", data), versions))
    assert (tmp_path / "page").read_bytes() in versions
    assert [path.name for path in tmp_path.iterdir()] == ["page"]


def test_threads_that_write_one_report_leave_one_report(tmp_path):
    def write(number):
        FileSet(tmp_path, "report").replace({f"{number}.csv": b"", "report.html": str(number).encode()})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(60)))
    assert [path.stem for path in tmp_path.glob("*.csv")] == [(tmp_path / "report.html").read_text()]


def test_what_a_kill_left_goes_at_the_next_change_or_the_next_write(field, tmp_path):
    study = field()
    left = [study.root / ".roster.csv.partial", study.root / "inbox" / ".export.csv.0123456789abcdef.partial"]
    elsewhere = tmp_path / ".list[1].csv.0123456789abcdef.partial"
    download = study.root / "inbox" / "export.csv.partial"
    for path in (*left, elsewhere, download):
        path.write_text("person.7@example.org")
    os.utime(elsewhere, (0, 0))
    fieldwave.register(study.root)
    files.write_bytes(tmp_path / "list[1].csv", b"")
    assert list(tmp_path.rglob("*.partial")) == [download]


def test_a_write_survives_a_sweep(tmp_path, monkeypatch):
    sweeps = [tmp_path]
    monkeypatch.setattr(files.os, "fsync", lambda _: sweeps and files.remove_partials(sweeps.pop()))
    assert files.write_bytes(tmp_path / "page", b"whole").read_bytes() == b"whole"


CONFLICTED = [
    "roster (Office's conflicted copy 2027-03-01).csv",
    "roster (in Konflikt stehende Kopie von Büro 2027-03-01).csv",
    "roster (copie en conflit de Bureau).csv",
    "roster (conflicted copy 2027-03-01 093000).csv",
    "roster_conflict-20270301-093000.csv",
    "roster.sync-conflict-20270301-093000-ABCDEFG.csv",
    "roster (1).csv",
    "roster_conf(1).csv",
    "roster 2.csv",
    "roster-DESKTOP-4F2K9QA.csv",
    "roster-Office MacBook Pro-2.csv",
]
BACKUPS = ["roster-old.csv", "roster 2026.csv", "roster_v2.csv", "roster - Copy.csv", "roster.csv.bak", "roster2.csv"]


@pytest.mark.parametrize("name", CONFLICTED + BACKUPS)
def test_conflicted_copies_are_told_from_backups(tmp_path, name):
    original, copy = tmp_path / "roster.csv", tmp_path / name
    original.write_text("id\n1\n")
    copy.write_text("id\n1\n")
    assert copies.conflicted(original) == []
    copy.write_text("id\n2\n")
    assert copies.conflicted(original) == [copy] * (name in CONFLICTED)
