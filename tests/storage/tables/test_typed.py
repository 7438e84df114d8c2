"""Stata's value labels reach the right columns, in files of any age."""

import io
import struct

import pandas as pd
import pytest

from fieldwave.storage.tables.readers import read_table

VERSIONS = [114, 117, 118, 119]
NUMBERS = pd.DataFrame({"first": [1, 2, 3], "plain": [1, 2, 3], "other": [3, 2, 1]})


def stata(version, labels, frame=NUMBERS, **options):
    sink = io.BytesIO()
    frame.to_stata(sink, version=version, value_labels=labels, write_index=False, **options)
    return sink.getvalue()


def texts(data):
    return read_table(data, "f.dta", []).as_text().to_dict("list")


def replaced_at(data, occurrence, old, new):
    """pandas names a label set after its column, so a name stands three times: column, set in use, set defined."""
    parts = data.split(old)
    assert len(parts) == 4
    return old.join(parts[:occurrence]) + new + old.join(parts[occurrence:])


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("byteorder", "<>")
def test_labels_may_repeat_and_leave_numbers_out(version, byteorder):
    data = stata(version, {"first": {1: "no", 2: "no", 3: "yes"}, "other": {3: "top"}}, byteorder=byteorder)
    assert texts(data) == {"first": ["no", "no", "yes"], "plain": ["1", "2", "3"], "other": ["top", "2", "1"]}
    assert list(read_table(data, "f.dta", []).numbers("first")) == [1, 2, 3]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_column_has_the_set_that_it_uses_and_not_the_one_of_its_name(version):
    data = stata(version, {"first": {1: "shared"}, "other": {1: "unused"}})
    found = texts(replaced_at(data, 2, b"other\0", b"first\0"))
    assert found == {"first": ["shared", "2", "3"], "plain": ["1", "2", "3"], "other": ["3", "2", "shared"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_column_whose_set_is_not_in_the_file_keeps_its_numbers(version):
    data = stata(version, {"first": {1: "one"}, "other": {1: "one"}})
    assert texts(replaced_at(data, 2, b"other\0", b"ghost\0"))["other"] == ["3", "2", "1"]


@pytest.mark.parametrize("name", ["größe", "группа", "群" * 32])
def test_names_and_labels_in_any_script(name):
    frame = pd.DataFrame({name: [1, 2]})
    data = stata(118, {name: {1: name}}, frame, variable_labels={name: "群" * 80}, data_label="群" * 80)
    assert texts(data) == {name: [name, "2"]}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_label_in_the_wrong_encoding_does_not_stop_the_file(version):
    data = stata(version, {"first": {1: "QQ"}}).replace(b"QQ", b"\xfc\x81")
    assert texts(data)["first"] == ["ü\x81", "2", "3"]


def test_a_file_from_stata_5():
    """Format 105, which pandas cannot write: one column `x` that holds 1 and 2 and uses the label set `names`."""
    header = struct.pack("<4BHI32s18s", 105, 2, 1, 0, 1, 2, b"", b"")
    columns = struct.pack("<c9s4x12s9s32s3x", b"i", b"x", b"%8.0g", b"names", b"")
    rows = struct.pack("<2h", 1, 2)
    labels = struct.pack("<H10sh8s", 1, b"names", 1, b"one")
    assert texts(header + columns + rows + labels) == {"x": ["one", "2"]}
