"""Packs, SPSS and R files, and those that are not read."""

import bz2
import gzip
import lzma
import struct

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import fieldwave
from fieldwave.design.base import Condition
from fieldwave.storage.tables import r_files, spss
from fieldwave.storage.tables.grids import read_grids
from fieldwave.storage.tables.readers import open_table, read_table
from tests.support.forms import FORMS, rda, rds, zipped

TABLE = pd.DataFrame({"id": [1, 2], "y": [0, 1]})
CSV = b"id,y\n1,0\n2,1\n"
NA = -(2**31)
TAGGED_W = struct.unpack(">d", bytes.fromhex("7ff00077000007a2"))[0]


def r(values, **attributes):
    """A vector or a list in R's format, as "R Internals" specifies it. rdata cannot write these classes."""
    flags = 0x200 * bool(attributes) + 0x100 * ("class_" in attributes)
    if isinstance(values, np.ndarray):
        kind = 14 if values.itemsize == 8 else 13
        body = values.astype(values.dtype.newbyteorder(">")).tobytes()
    elif isinstance(values[0], bytes):
        kind, body = 19, b"".join(values)
    else:
        kind, body = 16, b"".join(map(r_text, values))
    for name, value in attributes.items():
        body += struct.pack(">2i", 0x402, 1) + r_text(name.rstrip("_")) + value
    return struct.pack(">2i", kind + flags, len(values)) + body + struct.pack(">i", 254) * bool(attributes)


def r_text(text):
    if text is None:
        return struct.pack(">2i", 9, -1)
    return struct.pack(">2i", 0x8009, len(text.encode())) + text.encode()


def ints(*values):
    return np.array(values, np.int32)


def r_frame(column):
    attributes = {"names": r(["id", "x"]), "class_": r(["tbl_df", "data.frame"]), "row.names": r(ints(NA, -3))}
    return b"X\n" + struct.pack(">3i", 2, 0x40202, 0x20300) + r([r(ints(1, 2, 3)), column], **attributes)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (r(["007", None, "群"]), ["007", "", "群"]),
        (r(ints(2, NA, 1), levels=r(["b", "a"]), class_=r(["factor"])), ["a", "", "b"]),
        (r(ints(2, 1, 1), levels=r(["b", None]), class_=r(["factor"])), ["", "b", "b"]),
        (r(np.array([20878, np.nan, -1]), class_=r(["Date"])), ["2027-03-01", "", "1969-12-31"]),
        (
            r(np.array([0, np.nan, np.inf]), class_=r(["POSIXct", "POSIXt"]), tzone=r(["Asia/Kolkata"])),
            ["1970-01-01 05:30:00+05:30", "", ""],
        ),
        (r(np.array([2**53 + 1, -(2**63), -5]), class_=r(["integer64"])), ["9007199254740993", "", "-5"]),
        (r(["W", "A", None], labels=r(["W"], names=r(["Withdrew"]))), ["Withdrew", "A", ""]),
        (r(ints(1, 9, 98), na_values=r(ints(9)), na_range=r(ints(90, 99))), ["1", "", ""]),
        (r([r(["a", "b"]), r(ints(1)), r(["c"])]), ["a; b", "1", "c"]),
    ],
    ids=range(9),
)
def test_columns_of_r(column, text):
    assert read_table(r_frame(column), "f.rds", ["x"]).text("x").tolist() == text


def test_havens_labels_and_tagged_missing_values():
    labels = r(np.array([1, 2, TAGGED_W]), names=r(["Yes", "No", "Withdrew"]))
    column = r(np.array([2, TAGGED_W, 1]), labels=labels, class_=r(["haven_labelled", "vctrs_vctr", "double"]))
    table = read_table(r_frame(column), "f.rds", ["x"])
    assert table.numbers("x") == pytest.approx([0, np.nan, 1], nan_ok=True)
    assert table.meets("x", Condition(none_of=["Withdrew"])).tolist() == [True, False, True]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_the_limit_holds_for_each_of_rs_compressions(compress, monkeypatch):
    plain = r_frame(r(["a" * 5000, "b", "c"]))
    assert len(read_table(compress(plain), "f.rds", ["x"])) == 3
    monkeypatch.setattr(r_files, "MAX_UNPACKED", 2000)
    with pytest.raises(fieldwave.InputError, match="unpacks to more than"):
        read_table(compress(plain), "f.rds", ["x"])
    with pytest.raises(fieldwave.InputError, match="packed twice"):
        read_table(compress(compress(plain)), "f.rds", ["x"])


def test_a_vast_sequence_in_a_small_r_file_is_refused():
    small = rds(pd.DataFrame({"id": [1, 2, 3]}, index=range(2, 5)), compression=None)
    vast = small.replace(struct.pack(">3d", 3, 2, 1), struct.pack(">3d", 5e7, 2, 1))
    assert vast != small
    with pytest.raises(fieldwave.InputError, match="unpacks to more than 100 MB"):
        read_table(vast, "f.rds", ["id"])


@pytest.mark.parametrize("rows_in_header", [1000, -1])
def test_the_limit_holds_for_compressed_spss(rows_in_header, monkeypatch):
    data = bytearray(FORMS["spss.zsav"](pd.DataFrame({"id": ["x" * 200] * 1000})))
    struct.pack_into("<i", data, 80, rows_in_header)
    assert len(read_table(bytes(data), "f.zsav", ["id"])) == 1000
    monkeypatch.setattr(spss, "MAX_BYTES", 100_000)
    with pytest.raises(fieldwave.InputError, match="unpacks to more than"):
        read_table(bytes(data), "f.zsav", ["id"])


def test_a_workbook_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "f.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(fieldwave.InputError, match="spans too many cells"):
        open_table(tmp_path / "f.xlsx", ["id"])


def test_of_several_tables_the_one_with_the_columns_is_read():
    files = {"about.json": b'{\n"a": 1\n}', "codes.csv": b"id,meaning\n1,x\n", "empty.csv": b"", "log.csv": CSV}
    assert read_table(zipped(files), "f.zip", ["id", "y"]).text("y").tolist() == ["0", "1"]
    assert read_table(rda({"a": TABLE[["id"]], "b": TABLE}), "f.rda", ["id", "y"]).text("y").tolist() == ["0", "1"]


def test_every_packed_file_gives_its_grids():
    grids = read_grids(zipped({"a.txt": b"u1\nu2\n", "b.sav": FORMS["spss.sav"](TABLE)}), "f.zip")
    assert [grid.text_at(0).tolist() for grid in grids] == [["u1", "u2"], ["1", "2"]]
    with pytest.raises(fieldwave.InputError, match=r"File 2 in f\.zip is a PDF"):
        read_grids(zipped({"a.txt": b"u1\n", "Asha Rao.pdf": b"%PDF-"}), "f.zip")


REFUSED = [
    ("f.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "2 files that could be the table"),
    ("f.zip", zipped({"a.csv": CSV, "b.csv": CSV + b"3,1,9\n"}), "File 2 in f.zip, line 4"),
    ("f.zip", zipped({"a.csv": b"x\n1\n", "b.csv": b"id\n1\n"}), "File 2 in f.zip has no column 'y'"),
    ("f.zip", zipped({}), "holds no table"),
    ("f.zip", zipped({"a.sas7bdat": bytes(9)}), "is a SAS file"),
    ("f.csv.gz", b"", "is empty"),
    ("f.rda", rda({"a": TABLE, "b": TABLE}), "2 data frames"),
    ("f.rds", rds([1, 2]), "holds no data frame"),
    ("f.rds", r_frame(r(np.zeros(6), dim=r(ints(3, 2)))), "a matrix"),
    ("f.rds", FORMS["r.rds"](TABLE)[:-20], "not a readable .rds"),
    ("f.sav", FORMS["spss.sav"](TABLE)[:-9], "not a readable .sav"),
    ("f.csv.xz", lzma.compress(CSV), "packed with xz"),
    ("f.csv", bz2.compress(CSV), "packed with bzip2"),
    ("f.7z", b"7z\xbc\xaf\x27\x1c", "7-Zip"),
    ("f.por", b"\xc1\xe2\xc3", "SPSS portable"),
    ("f.pdf", b"%PDF-1.7\n\xe2\xe3", "PDF"),
    ("f.csv", FORMS["sheet.xlsx"](TABLE), r"starts as a \.xlsx"),
    ("f.bin", bytes(range(256)) + bytes(8), "is not text, and its name"),
]


@pytest.mark.parametrize(("name", "data", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_not_read_is_refused_with_its_true_cause(name, data, cause):
    with pytest.raises(fieldwave.InputError, match=cause):
        read_table(data, name, ["id", "y"])
