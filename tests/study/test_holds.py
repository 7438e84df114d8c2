"""Folders that were restored, synced or copied list nobody twice, and can be mended."""

import shutil
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.connectors import outbox
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger import database, witnesses
from tests.support.field import Field, cli, day, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

LEDGER = "experiment.duckdb"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Wave 1 is out, and its outcomes are in the inbox."""
    study = Field(tmp_path_factory.mktemp("holds") / "first", units=300, waves={"count": 4, "size": 60})
    study.run()
    study.respond(1)
    return study


@pytest.fixture
def study(first, tmp_path):
    return first.copy(tmp_path / "study")


def restore(study, backup, whole=False):
    if whole:
        shutil.rmtree(study.root)
        shutil.copytree(backup.root, study.root)
    else:
        shutil.copy(backup.root / LEDGER, study.root)


def forget_witnesses(study):
    for path in witnesses.places(Folder(study.root), study.study.commitment):
        path.unlink()


def is_held(study, message):
    before = sorted(study.root.glob("outbox/**/*"))
    with pytest.raises(fieldwave.InputError, match=message) as refusal:
        study.run()
    assert fieldwave.status(study.root).next == f"Held: {refusal.value}"
    assert sorted(study.root.glob("outbox/**/*")) == before


@pytest.mark.parametrize("evidence", ["manifest", "inside", "outside"])
def test_a_lost_wave_is_noticed_drawn_again_and_not_listed_twice(study, first, tmp_path, evidence):
    study.run()
    second, outcomes = study.listed(2), study.outcomes(2)
    undisturbed = study.copy(tmp_path / "undisturbed")
    if evidence == "manifest":
        (study.root / "outbox" / "done").mkdir()
        study.list_path(2).parent.rename(study.root / "outbox" / "done" / "second mailing")
        forget_witnesses(study)
    else:
        shutil.rmtree(study.list_path(2).parent)
    if evidence == "inside":
        study.root = study.root.rename(tmp_path / "moved")
    restore(study, first, whole=evidence == "outside")
    study.drop("second.csv", outcomes)

    is_held(study, "lacks wave 2")
    assert ("chain", None) in study.faults()
    assert fieldwave.mend(study.root, "Restored a backup").redrawn == [2]
    assert not study.list_path(2).exists()
    undisturbed.drop("second.csv", outcomes)
    assert (study.run().action, undisturbed.run().action) == ("issued", "issued")
    assert study.list_path(3).read_bytes() == undisturbed.list_path(3).read_bytes()
    assert set(study.listed(3)["id"]).isdisjoint(second["id"])
    assert study.faults() == set()
    assert fieldwave.audit(fieldwave.bundle(study.root, tmp_path / "bundle")).ok
    assert "wave 2 was drawn again" in fieldwave.report(study.root).changes["change"].item()


def test_the_newest_ledger_ends_the_hold(study, first, tmp_path):
    study.run()
    newest = study.copy(tmp_path / "newest")
    study.list_path(2).parent.rename(study.root / "outbox" / "wave-002 sent")
    restore(study, first)
    is_held(study, "lacks wave 2")
    with pytest.raises(fieldwave.InputError, match="lacks wave 2"):
        fieldwave.pause(study.root, "Unsure")
    restore(study, newest)
    assert study.run().action == "waiting"
    assert "nothing to mend" in cli("mend", study.root, "--reason", "Unsure").stderr


def test_a_deleted_ledger_is_rebuilt_through_voids_closings_opt_outs_and_replaced_exports(field):
    study = field(units=400, waves={"count": 5, "size": 60})
    study.run()
    fieldwave.void(study.root, 1, "Never sent")
    study.run()
    study.drop("export.csv", rows := study.outcomes(2))
    (study.root / "opt-outs.csv").write_text("\n".join(["id", *study.roster["id"][:40]]))
    study.run()
    study.drop("export.csv", pd.concat([rows, study.outcomes(3)[:50]]))
    study.run()
    fieldwave.close(study.root, 3, "The rest is lost")
    study.run()
    before = study.study
    (study.root / "opt-outs.csv").unlink()
    (study.root / LEDGER).unlink()

    is_held(study, "is missing")
    assert fieldwave.mend(study.root, "The ledger was deleted").redrawn == [1, 2, 3, 4]
    after = study.study
    assert [wave.entry.rows for wave in after.all_waves] == [wave.entry.rows for wave in before.all_waves]
    assert list(after.free_units) == list(before.free_units)
    assert (study.run().action, study.faults()) == ("waiting", set())


def test_a_lost_amendment_and_top_up_are_taken_from_the_files(study, first):
    study.set_roster(people(350))
    study.edit(retired=["short"])
    fieldwave.amend(study.root, "Too short")
    study.run()
    restore(study, first)
    assert fieldwave.mend(study.root, "Restored").redrawn == [2]
    assert (study.run().action, study.faults()) == ("waiting", set())


@pytest.mark.parametrize("whole", [False, True])
def test_lost_opt_outs_erasures_and_pauses_are_recorded_again(study, first, tmp_path, whole):
    twin = study.copy(tmp_path / "twin")
    twin.run()
    leaving = twin.listed(2)["id"][:2]
    fieldwave.pause(study.root, "Floods")
    (study.root / "opt-outs.csv").write_text(f"id\n{leaving[0]}\n")
    study.run()
    (study.root / "opt-outs.csv").unlink()
    fieldwave.erase(study.root, leaving[1])
    restore(study, first, whole)

    is_held(study, "the opt-out or erasure of 2 units, a pause")
    assert "paused until" in fieldwave.mend(study.root, "Restored")
    assert "Paused" in study.run().message
    assert f"person.{int(leaving[1])}@" not in (study.root / "roster.csv").read_text()
    fieldwave.resume(study.root, "Dry")
    study.run()
    assert set(study.listed(2)["id"]).isdisjoint(leaving)
    assert study.faults() == set()


def test_someone_who_said_no_in_a_lost_top_up_stays_out_when_it_comes_again(study, first):
    fieldwave.pause(study.root, "Waiting for names")
    study.set_roster(people(301))
    (study.root / "opt-outs.csv").write_text("id\n00300\n")
    study.run()
    restore(study, first, whole=True)
    fieldwave.mend(study.root, "Restored")
    study.set_roster(people(301))
    study.run()
    assert (study.study.unit_count, len(study.study.free_units)) == (301, 240)


def test_a_wave_that_cannot_be_drawn_again_is_refused_or_ends_the_study(study, first):
    study.run()
    restore(study, first, whole=True)
    study.respond(1, rates=(0.9, 0.1, 0.1))
    head = study.study.head
    with pytest.raises(fieldwave.InputError, match="do not give that same draw"):
        fieldwave.mend(study.root, "Restored")
    assert study.study.head == head
    assert "No more waves" in cli("mend", study.root, "--end", "--reason", "Restored").stdout
    assert (study.run().action, study.list_path(2).exists(), study.faults()) == ("finished", False, set())


def test_the_same_unit_numbers_of_other_people_are_not_the_same_draw(study):
    (study.root / LEDGER).unlink()
    study.set_roster(people(300, start=1))
    with pytest.raises(fieldwave.InputError, match="same draw"):
        fieldwave.mend(study.root, "The ledger was deleted")


def test_a_siblings_ledger_with_another_wave_cannot_go_on(study, tmp_path):
    sibling = study.copy(tmp_path / "sibling")
    sibling.respond(1, rates=(0.9, 0.1, 0.1))
    sibling.run()
    study.run()
    restore(study, sibling)
    is_held(study, "from another copy")
    with pytest.raises(fieldwave.InputError, match="same draw"):
        fieldwave.mend(study.root, "Swapped")


def test_a_copy_elsewhere_and_a_new_study_in_the_same_place_are_free(study, first, tmp_path):
    study.run()
    assert first.copy(tmp_path / "elsewhere").run().action == "issued"
    shutil.rmtree(study.root)
    anew = Field(study.root)
    (anew.root / "secret.key").unlink()
    assert anew.run().action == "issued"


def test_a_lost_key_and_ledger_do_not_start_the_study_again_unasked(study):
    shutil.rmtree(study.root / "outbox")
    shutil.rmtree(study.root / "inbox")
    (study.root / LEDGER).unlink()
    (study.root / "secret.key").unlink()
    is_held(study, "another key")
    fieldwave.mend(study.root, "That was a rehearsal")
    assert study.run().action == "issued"


def test_a_state_directory_that_cannot_be_written_stops_nothing(study, monkeypatch):
    monkeypatch.setenv("FIELDWAVE_STATE", str(study.root / "roster.csv" / "state"))
    assert study.run().action == "issued"


def test_an_account_without_a_home_stops_nothing(study, monkeypatch):
    for name in ("FIELDWAVE_STATE", "XDG_STATE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.chdir(study.root)
    assert fieldwave.pause(study.root, "Floods") == "Paused."
    assert not (study.root / "~").exists()


def test_a_witness_names_nobody(study):
    fieldwave.erase(study.root, "person.7@example.org")
    fieldwave.pause(study.root, "Floods")
    text = witnesses.places(Folder(study.root), study.study.commitment)[1].read_text()
    assert '"paused":true' in text
    assert not any(word in text.lower() for word in ("person", "floods", "9198765", study.root.name))


def test_a_conflicted_ledger_is_judged_by_its_entries(study, first, tmp_path):
    copy = study.root / "experiment (Office's conflicted copy 2027-03-01).duckdb"
    other = study.copy(tmp_path / "other")
    fieldwave.pause(other.root, "Floods")
    shutil.copy(other.root / LEDGER, copy)
    is_held(study, "lacks a pause. Keep the copy")
    assert "Keep the copy" in cli("mend", study.root, "--reason", "Conflict").stderr

    copy.unlink()
    shutil.copy(first.root / LEDGER, study.root / "experiment 2.duckdb")
    duckdb.connect(study.root / "analysis.duckdb").close()
    assert study.run().action == "issued"

    shutil.copy(other.root / LEDGER, study.root / "whatever.bak")
    is_held(study, "went its own way.*a pause. Keep experiment.duckdb")
    fieldwave.mend(study.root, "Conflict")
    study.respond(2)
    assert "Paused" in study.run().message


@pytest.mark.parametrize("name", ["experiment-LAPTOP-4F2K.yaml", "roster (1).csv"])
def test_a_conflicted_design_or_roster_holds_lists_but_not_a_pause(study, name):
    (study.root / name).write_text("something else")
    is_held(study, "conflicted copy")
    fieldwave.pause(study.root, "Checking")
    (study.root / name).unlink()
    assert "Paused" in study.run().message


@pytest.mark.parametrize("ledger", ["older", "newer", "none"])
def test_a_write_ahead_log_of_another_time_is_named(study, first, tmp_path, ledger):
    study.run()
    script = (
        "import os, sys, duckdb; held = duckdb.connect(sys.argv[1]); "
        "held.execute(\"INSERT INTO entries SELECT seq + 1, kind, 'later', body, hash FROM entries "
        'ORDER BY seq DESC LIMIT 1"); os._exit(0)'
    )
    killed = study.copy(tmp_path / "killed")
    subprocess.run([sys.executable, "-c", script, killed.root / LEDGER], check=True)
    fieldwave.pause(study.root, "Floods")
    newest = study.copy(tmp_path / "newest")
    if ledger == "older":
        restore(study, first)
    elif ledger == "none":
        (study.root / LEDGER).unlink()
    log = shutil.copy(killed.root / f"{LEDGER}.wal", study.root)
    assert "Move that log out" in cli("run", study.root).stderr
    shutil.move(log, tmp_path / "log")
    restore(study, newest)
    assert "Paused" in study.run().message


def interrupted(study, monkeypatch, module, name):
    def crash(*_):
        raise OSError("crash")

    with monkeypatch.context() as patch:
        patch.setattr(module, name, crash)
        assert cli("run", study.root).exit_code == 2


def test_staged_lists_that_come_back_after_they_went_out_do_not_go_out_again(study, tmp_path, monkeypatch):
    interrupted(study, monkeypatch, outbox, "publish")
    backup = study.copy(tmp_path / "backup")
    study.run()
    study.list_path(2).parent.rename(study.root / "outbox" / "sent")
    forget_witnesses(study)
    shutil.copytree(backup.root, study.root, dirs_exist_ok=True)
    is_held(study, "the export of wave 2")
    fieldwave.mend(study.root, "Restored")
    assert (study.run().action, study.list_path(2).exists()) == ("waiting", False)
    assert not list(study.root.glob("private/staged-*"))


def test_staged_lists_are_not_trusted(study, monkeypatch):
    interrupted(study, monkeypatch, outbox, "publish")
    (study.root / "private" / "staged-002" / "assignments.csv").write_text("id\nstranger\n")
    study.run()
    assert (len(study.listed(2)), study.faults()) == (60, set())


def test_a_kill_between_a_commit_and_its_witness_is_harmless(study, monkeypatch):
    save = database.save

    def killed(*arguments):
        save(*arguments)
        raise OSError("crash")

    with monkeypatch.context() as patch:
        patch.setattr(database, "save", killed)
        assert cli("pause", study.root, "--reason", "Floods").exit_code == 2
    assert "Paused" in study.run().message


@pytest.mark.parametrize("sent", [False, True])
def test_a_void_waves_renamed_folder_holds_its_people(study, sent):
    study.run()
    second = study.listed(2)["id"]
    renamed = study.list_path(2).parent.rename(study.root / "outbox" / "Tuesday")
    fieldwave.void(study.root, 2, "Never sent")
    is_held(study, "Tuesday has the lists of wave 2, which is void")
    if sent:
        fieldwave.mend(study.root, "It had been sent")
    else:
        shutil.rmtree(renamed)
    study.run()
    assert set(study.listed(3)["id"]).isdisjoint(second) == sent
    assert study.faults() == set()


def test_a_lost_wave_keeps_its_own_day(field, tmp_path):
    outcome = {"type": "binary", "window": "6d", "silence": "zero"}
    study = field(schedule={"cron": "0 9 * * 1"}, outcome=outcome)
    study.run(day(0))
    backup = study.copy(tmp_path / "backup")
    study.respond(1, at=day(6, 1))
    study.run(day(7))
    restore(study, backup)
    fieldwave.mend(study.root, "Restored", now=day(12))
    study.respond(2, at=day(13, 1))
    assert (study.run(day(14)).action, study.faults()) == ("issued", set())
