"""A wrong clock is named and mended, and so are runs that have stopped."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import fieldwave
from fieldwave.study.wave_periods import wave_periods
from tests.support.field import day

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

WEEKLY = {"cron": "0 9 * * 1"}
SILENT = {"type": "binary", "window": "6d", "silence": "zero"}


def test_after_a_run_a_year_ahead_the_calendar_windows_and_row_times_go_on(field):
    study = field(schedule=WEEKLY, outcome=SILENT, export={"time": "at"})
    study.run(day(0))
    study.drop("1.csv", study.outcomes(1).assign(at=day(1).isoformat()), at=day(6, 1))
    assert study.run(day(372)).action == "issued"
    study.drop("2.csv", study.outcomes(2).assign(at=day(7, 1).isoformat()), at=day(8))

    stalled = study.run(day(8))
    assert (stalled.overdue, "ledger has an entry of 2027-03-09" in stalled.message) == (True, True)
    assert fieldwave.status(study.root, now=day(8)).next == stalled.message
    assert "set back" in fieldwave.mend(study.root, "The clock was a year ahead", now=day(8))
    assert study.run(day(8)).message == "Wave 3 is due 2026-03-16 09:00 UTC."
    assert study.counts() == (120, 0, 0)
    assert study.run(day(14)).action == "issued"
    assert (list(wave_periods(study.study).places), study.faults()) == ([0, 1, 2], set())
    assert list(fieldwave.report(study.root).changes["date"]) == ["2026-03-10"]


def test_an_export_dated_by_the_wrong_clock_shows_no_silence(field):
    study = field(schedule=WEEKLY, outcome=SILENT)
    study.run(day(0))
    rows = study.outcomes(1)
    study.drop("export.csv", rows[::2], at=day(366))
    study.run(day(366))
    assert study.counts() == (60, 60, 0)
    assert "wave 1 was opened again" in fieldwave.mend(study.root, "Wrong clock", now=day(2))
    assert "an export made after 2026-03-08" in study.run(day(14)).message
    assert study.counts() == (30, 90, 0)
    study.drop("export.csv", rows, at=day(14))
    study.run(day(14))
    assert ([wave.number for wave in study.study.closed_waves], study.faults()) == ([1], set())


def test_the_real_clock_is_held_to_every_entry_and_stops_only_a_study_that_goes_by_it(field):
    ahead = datetime.now(UTC) + timedelta(days=365)
    timed, untimed = field(schedule=WEEKLY), field()
    fieldwave.register(timed.root, ahead)
    assert "The clock says" in timed.run().message
    fieldwave.mend(timed.root, "Wrong clock")
    assert (timed.run().action, timed.faults()) == ("issued", set())

    fieldwave.register(untimed.root, ahead)
    done = untimed.run()
    assert (done.action, "The clock says" in done.notes[-1]) == ("issued", True)


def test_a_study_that_missed_a_slot_says_so_once_it_is_a_day_late(field):
    study = field(schedule=WEEKLY)
    study.run(day(0))
    study.run(day(3))
    missed = "No run is recorded since 2026-03-05 09:00 UTC, and the slot of 2026-03-09 09:00 UTC was missed."
    assert fieldwave.status(study.root, now=day(7, 23)).notes == []
    assert fieldwave.status(study.root, now=day(8)).notes[0].startswith(missed)
    assert study.run(day(9)).notes[0].startswith(missed)
    assert (study.run(day(9)).notes, fieldwave.status(study.root, now=day(10)).notes) == ([], [])
    fieldwave.pause(study.root, "Holidays", day(10))
    assert fieldwave.status(study.root, now=day(90)).notes == []


def test_the_daily_audit_tells_of_missed_runs(field, monkeypatch):
    from fieldwave.flows import audit
    from fieldwave.flows.hosting.client import hosted

    study, told = field(schedule=WEEKLY), []
    study.run(datetime.now(UTC) - timedelta(days=30))
    monkeypatch.setattr(audit, "notify", lambda folder, event, message, *_, **__: told.append((event, message[:6])))
    with hosted():
        audit.audit_flow(str(study.root))
    assert told == [("overdue", "No run")]


def test_status_checks_the_folder_without_pandas_or_prefect(field):
    study = field(schedule=WEEKLY)
    study.run(day(0))
    fieldwave.erase(study.root, "person.7@example.org")
    (study.root / "experiment.duckdb").rename(study.root / "experiment 2.duckdb")
    script = (
        "import sys, fieldwave; print(fieldwave.status(sys.argv[1]).next, {'pandas', 'prefect'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script, study.root], capture_output=True, text=True, check=True)
    assert (printed.stdout[:5], printed.stdout.split()[-1]) == ("Held:", "set()")
