"""Every list passes the gate: new ones, interrupted ones, rewritten ones, and those that wait in the outbox."""

import shutil

import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.connectors import outbox
from fieldwave.tasks.waves import revise
from tests.support.field import people

pytestmark = pytest.mark.slow

CONSENTING = {"units": people(200, consent="yes"), "roster": {"eligible": {"consent": "yes"}}}


def opt_out(study, person):
    (study.root / "opt-outs.csv").write_text(f"{person['email']}\n")


def withdraw(study, person):
    study.set_roster(
        study.roster.assign(consent=study.roster["consent"].mask(study.roster["id"] == person["id"], "no"))
    )


def remove(study, person):
    study.set_roster(study.roster[study.roster["id"] != person["id"]])


def in_outbox(study, person):
    return {path.name for path in study.root.glob("outbox/**/*.csv") if person["email"] in path.read_text()}


def crash(*args, **kwargs):
    raise OSError("crash")


@pytest.mark.parametrize("says_no", [opt_out, withdraw, remove])
@pytest.mark.parametrize("moment", ["lost", "unsent", "stage", "publish"])
def test_someone_who_says_no_after_the_draw_is_on_no_list_and_is_not_waited_for(field, monkeypatch, says_no, moment):
    study = field(**CONSENTING)
    undisturbed = study.copy(study.root.with_name("undisturbed"))
    undisturbed.step()
    person = undisturbed.listed(1).iloc[7]
    if moment in ("stage", "publish"):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="crash"):
            patch.setattr(outbox, moment, crash)
            study.step()
    else:
        study.step()
    says_no(study, person)
    if moment == "lost":
        shutil.rmtree(study.list_path(1).parent)
        assert fieldwave.export(study.root, 1, "It was lost").withheld == 1
    else:
        study.step()
    assert in_outbox(study, person) == set()
    assert study.listed(1).equals(undisturbed.listed(1).drop(index=7).reset_index(drop=True))
    assert len(study.sent(1)) == 59
    study.respond(1)
    assert "Wave 1 is complete; 1 silent count as missing." in study.step().notes
    assert (study.counts(), fieldwave.audit(study.root).findings.empty) == ((59, 60, 1), True)


def test_the_report_counts_them_and_keeps_them_in_their_arm(field):
    study = field(waves={"count": 1, "size": 60})
    study.run()
    person = study.listed(1).iloc[0]
    opt_out(study, person)
    note = next(note for note in study.run().notes if note.startswith("Wave 1 has 1 unit that must no longer"))
    assert "private/taken-off-wave-001.csv" in note
    assert list(pd.read_csv(study.root / "private" / "taken-off-wave-001.csv")["email"]) == [person["email"]]
    assert study.run().notes == []
    assert "Taken off wave 1's lists: 1 unit." in fieldwave.status(study.root).notes
    study.respond(1)
    flow = study.complete()["flow"]
    assert [flow[key] for key in ("opted_out", "opted_out_later", "withheld", "assigned")] == [1, 1, 1, 60]
    assert "1 opted out (1 after being drawn)" in (study.root / "reports" / "report.html").read_text("utf-8")


def test_once_outcomes_have_come_only_the_files_for_the_field_change(field):
    study = field()
    study.step()
    record, person = study.list_path(1).read_bytes(), study.listed(1).iloc[40]
    times = {path: path.stat().st_mtime for path in study.root.glob("outbox/*/send/*")}
    study.drop("first.csv", study.outcomes(1)[:20])
    opt_out(study, person)
    study.step()
    assert (in_outbox(study, person), study.list_path(1).read_bytes()) == ({"assignments.csv"}, record)
    assert {path: path.stat().st_mtime for path in times} == pytest.approx(times, abs=1e-3)
    assert study.faults() == set()


@pytest.mark.parametrize("trouble", ["a bad outcome file", "a bad roster", "an unclear line", "an edit"])
def test_whatever_stops_the_run_a_sure_opt_out_comes_off_the_list(field, trouble):
    study = field()
    study.step()
    person = study.listed(1).iloc[0]
    opt_out(study, person)
    match trouble:
        case "a bad outcome file":
            study.drop("good.csv", study.outcomes(1)[5:9])
            study.drop("zero.csv", "id,outcome\nstranger,1\n")
        case "a bad roster":
            study.set_roster(study.roster[:10])
        case "an unclear line":
            (study.root / "opt_outs.txt").write_text("Mrs Unknown")
        case "an edit":
            study.edit(waves={"count": 2, "size": 60})
    with pytest.raises(fieldwave.InputError, match="1 unit that must no longer be contacted"):
        study.step()
    assert (in_outbox(study, person), study.study.files) == (set(), [])


def test_a_collected_list_is_not_written_again_and_is_revised_when_it_comes_back(field):
    study = field()
    study.step()
    person, place = study.listed(1).iloc[0], study.list_path(1).parent
    place.rename(study.root / "collected")
    opt_out(study, person)
    assert "off its lists in the outbox" not in str(study.step())
    assert not place.exists()
    (study.root / "collected").rename(place)
    study.step()
    assert (in_outbox(study, person), study.faults()) == (set(), set())


def test_a_list_that_someone_has_edited_is_named_and_left_alone(field):
    study = field()
    study.step()
    path = next(study.root.glob("outbox/*/send/01-*"))
    path.write_text(edited := path.read_text() + "call back on Monday\n")
    opt_out(study, study.sent(1).iloc[0])
    assert "Take them off send/01-control.csv by hand" in str(study.step())
    assert path.read_text() == edited


def test_a_revision_that_is_cut_short_is_finished(field, monkeypatch):
    study = field()
    study.step()
    person = study.listed(1).iloc[0]
    opt_out(study, person)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="crash"):
        patch.setattr(revise, "_replace", crash)
        study.step()
    study.step()
    assert (in_outbox(study, person), study.faults()) == (set(), set())


def test_marking_a_whole_wave_as_invited_leaves_its_lists(field):
    study = field(units=people(200, status="new"), roster={"eligible": {"status": "new"}})
    study.step()
    invited = study.roster["id"].isin(study.listed(1)["id"])
    study.set_roster(study.roster.assign(status=study.roster["status"].mask(invited, "invited")))
    assert (study.step().message, len(study.sent(1))) == ("Waiting for 60 of wave 1's 60 outcomes.", 60)
    shutil.rmtree(study.list_path(1).parent)
    with pytest.raises(fieldwave.InputError, match="only marked as invited"):
        fieldwave.export(study.root, 1, "It was lost")


def test_an_interrupted_list_waits_while_the_study_is_paused(field, monkeypatch):
    study = field()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="crash"):
        patch.setattr(outbox, "publish", crash)
        study.step()
    fieldwave.pause(study.root, "Floods")
    assert (study.step().action, study.list_path(1).exists()) == ("waiting", False)
    fieldwave.resume(study.root, "Dry")
    assert (study.step().action, len(study.listed(1))) == ("issued", 60)


@pytest.mark.parametrize("swap", ["another copy's", "an older one", "none", "a damaged one"])
def test_the_private_copy_of_the_roster_is_checked_and_rebuilt(field, swap):
    study = field(units=people(100), roster={"top_ups": True})
    study.step()
    path = study.root / "private" / "people.parquet"
    older = path.read_bytes()
    study.respond(1)
    study.set_roster(people(200).replace({"person.5@example.org": "moved@example.org"}))
    fieldwave.pause(study.root, "Floods")
    study.step()
    fieldwave.resume(study.root, "Dry")
    undisturbed = study.copy(study.root.with_name("undisturbed"))
    undisturbed.step()
    other = field(units=people(200, 150))
    fieldwave.register(other.root)
    contents = {"another copy's": (other.root / "private" / "people.parquet").read_bytes(), "an older one": older}
    path.unlink()
    if swap != "none":
        path.write_bytes(contents.get(swap, older[:100]))
    study.step()
    assert study.listed(2).equals(undisturbed.listed(2))
    assert study.faults() == set()


def test_arms_in_any_script_name_their_files(field):
    study = field(arms=["सुबह", "早上 / 晚上", "../café", "🙂"], control=None)
    study.step()
    assert sorted(set(study.sent(1)["file"])) == ["01-सुबह.csv", "02-早上-晚上.csv", "03-café.csv", "04-arm.csv"]
