import gzip
import struct
import zipfile
import zlib

import pytest

from fieldwave.design.errors import InputError
from fieldwave.storage import packed
from fieldwave.storage.packed import Member, check_zip, members
from tests.support.forms import zipped


def with_field(data, offset, layout, value):
    """A zip file with one field changed in the directory's entry for its first member."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def test_a_pack_gives_its_files_without_clutter():
    clutter = dict.fromkeys(["a/", "__MACOSX/a/._x.csv", "a/.DS_Store", "a/Icon\r", "Thumbs.db"], b"")
    data = zipped({"a/x.csv": b"id\n1\n", **clutter, "Icons.csv": b"2"})
    assert members(data, "A.ZIP") == [Member("a/x.csv", b"id\n1\n"), Member("Icons.csv", b"2")]
    assert members(gzip.compress(b"1") + gzip.compress(b"2"), "inbox/x.csv.gz") == [Member("x.csv", b"12")]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.zip", zipped({"x.csv": b"1"})[:-30], "not a readable .zip file"),
        ("a.zip", with_field(zipped({"x.csv": b"1"}), 8, "<H", 1), "password"),
        ("a.zip", zipped({"x.csv": b"1"}, zipfile.ZIP_BZIP2), "another method"),
        ("a.zip", zipped({"b.zip": zipped({})}), "another packed file"),
        ("a.tar.gz", gzip.compress(b"1"), "another packed file"),
        ("a.csv.gz", gzip.compress(b"id\n1\n")[:-5], "not a readable .gz file"),
        ("a.csv.gz", b"id\n1\n", "not a readable .gz file"),
        ("a.csv.gz", gzip.compress(bytes(1001)), "unpacks to more than"),
        ("a.csv.gz", gzip.compress(bytes(1000)) + gzip.compress(b"1"), "unpacks to more than"),
        ("a.zip", zipped({"x": bytes(600), "y": bytes(600)}), "unpacks to more than"),
        ("a.zip", with_field(zipped({"x": bytes(5000)}), 24, "<I", 10), "not a readable .zip file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_pack_is_refused_with_its_cause(name, data, cause, monkeypatch):
    monkeypatch.setattr(packed, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        members(data, name)


def test_a_workbook_is_measured_by_what_comes_out_though_its_header_and_checksum_agree():
    data = with_field(zipped({"sheet.xml": bytes(10**7)}), 24, "<I", 10)
    data = with_field(data, 16, "<I", zlib.crc32(bytes(10)))
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        check_zip(data, "a.xlsx", 10**6)
