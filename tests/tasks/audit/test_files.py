"""A study's audit passes whatever later happens to the readers, and still finds a file that was changed."""

import pytest

import fieldwave
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger import entries
from fieldwave.storage.tables.table import Table
from fieldwave.tasks.outcomes.ingest import archive_name

pytestmark = pytest.mark.slow


@pytest.fixture
def study(field):
    study = field()
    study.complete()
    return study


def read_otherwise(table, title):
    numbers, unreadable = AS_TODAY(table, title)
    return 1 - numbers, unreadable


def refuse(table, title):
    raise fieldwave.InputError("This spelling is ambiguous.")


AS_TODAY = Table.loose_numbers


@pytest.mark.parametrize("later_reader", [read_otherwise, refuse])
def test_a_later_reader_gives_warnings_and_the_same_results(study, monkeypatch, later_reader):
    before = fieldwave.report(study.root).contrasts
    monkeypatch.setattr(Table, "loose_numbers", later_reader)
    assert {("outcomes", wave) for wave in (1, 2, 3)} <= study.faults()  # the same version has no excuse

    monkeypatch.setattr(entries, "READER", entries.READER + 1)
    audit = fieldwave.audit(study.root)
    assert audit.ok
    assert audit.findings["message"].str.contains("reads files differently").all()
    assert fieldwave.report(study.root).contrasts.equals(before)


def test_a_changed_file_is_a_fault_under_any_reader(study, monkeypatch):
    monkeypatch.setattr(entries, "READER", entries.READER + 1)
    second = study.study.files[1].body
    archived = Folder(study.root).archive / archive_name(second.name, second.sha256)
    archived.write_bytes(archived.read_bytes().replace(b",0", b",1", 1))
    study.list_path(3).write_bytes(study.list_path(3).read_bytes().replace(b"short", b"personal", 1))
    assert study.faults() == {("outcomes", 2), ("lists", 3)}
