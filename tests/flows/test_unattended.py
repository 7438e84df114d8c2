"""Calendars, windows, rosters that change, and amendments."""

import os

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.field import cli, day, people

pytestmark = pytest.mark.slow

WEEKLY = {"cron": "0 9 * * 1", "start": "2026-03-02"}
SILENT = {"type": "binary", "window": "6d", "silence": "zero"}


def responders(study, wave, rates=(0.4, 0.4, 0.4)):
    return study.outcomes(wave, rates).query("outcome == 1")


def test_four_missed_runs_issue_one_wave_and_nothing_goes_out_early(field):
    study = field(schedule=WEEKLY | {"skip": ["2026-04-06"]}, waves={"count": 3, "size": [60, 30, 90]})
    assert study.run(day(-1)).message == "Wave 1 is due 2026-03-02 09:00 UTC."
    assert study.run(day(0)).action == "issued"
    study.respond(1, at=day(1))
    assert study.run(day(6)).action == "waiting"
    assert [study.run(day(29)).action for _ in range(4)] == ["issued", "waiting", "waiting", "waiting"]
    study.respond(2, at=day(30))
    assert study.run(day(35)).message == "Wave 3 is due 2026-04-13 09:00 UTC."
    study.run(day(42))
    assert [wave.size for wave in study.study.waves] == [60, 30, 90]


def test_the_repeated_hour_of_daylight_saving_issues_one_wave(field):
    study = field(
        schedule={"cron": "30 2 * * *", "timezone": "Europe/Berlin"}, outcome={"type": "binary", "window": "30d"}
    )
    saturday = day(236, -8.5)  # 2026-10-24 02:30 in Berlin
    hours = (0, 24, 25, 48, 49)
    assert [study.run(saturday + pd.Timedelta(hours=hour)).action for hour in hours] == [
        "issued",
        "issued",
        "waiting",
        "waiting",
        "issued",
    ]


def test_silence_becomes_zero_only_after_an_export_from_after_the_window(field):
    study = field(schedule=WEEKLY, outcome=SILENT)
    study.run(day(0))
    rows = responders(study, 1)
    study.drop("early.csv", rows[:-3], at=day(3))
    late = study.run(day(7))
    assert (late.action, late.overdue, "an export made after 2026-03-08 09:00" in late.message) == (
        "waiting",
        True,
        True,
    )
    assert study.counts() == (len(rows) - 3, 63 - len(rows), 0)
    study.drop("after.csv", rows[:-1], at=day(7, 1))
    assert study.run(day(7, 2)).action == "issued"
    second = study.list_path(2).read_bytes()
    study.drop("straggler.csv", rows[-1:], at=day(9))
    study.drop("corrections/typo.csv", rows[:2].assign(outcome=[0, "missing"]), at=day(9))
    study.run(day(10))
    result = fieldwave.report(study.root)
    assert (result.n, round((result.arms["n"] * result.arms["mean"]).sum())) == (59, len(rows) - 2)
    assert result.contrasts["anytime"].all()  # an interim look
    assert list(result.changes["change"]) == ["2 outcomes corrected"]
    assert (study.list_path(2).read_bytes(), study.faults()) == (second, set())


def test_a_window_longer_than_the_gap_lets_waves_go_out_and_only_matured_ones_steer(field):
    study = field(schedule=WEEKLY, outcome=SILENT | {"window": "10d"}, rule={"kind": "thompson"})
    study.run(day(0))
    rows = responders(study, 1, (0.2, 0.2, 1))
    study.drop("export.csv", rows, at=day(6))
    study.run(day(7))
    assert set(study.listed(2)["arm"].value_counts()) == {20}
    study.drop("export.csv", pd.concat([rows, responders(study, 2, (1, 0, 0))]), at=day(13))
    study.run(day(14))
    assert study.listed(3)["arm"].value_counts()["personal"] > 50


def test_overdue_outcomes_can_reuse_the_last_probabilities(field):
    study = field(schedule=WEEKLY | {"when_overdue": "reuse"}, rule={"floor": 0.2, "floor_decay": 0.5})
    study.run(day(0))
    study.respond(1, at=day(1))
    study.run(day(7))
    assert "reuses" in study.run(day(14)).notes[0]
    second, third = (wave.drawn.arms for wave in study.study.waves[1:])
    assert second == third
    assert study.faults() == set()


def test_an_arm_whose_list_was_never_sent_stops_the_run_but_a_small_silent_arm_does_not(field):
    study = field(outcome=SILENT)
    study.run(day(0))
    study.drop("export.csv", responders(study, 1, (0.7, 0, 0.7)), at=day(7))
    with pytest.raises(fieldwave.InputError, match=r"20 units of arm 'short'.*never uploaded"):
        study.run(day(7))
    assert cli("close", study.root, "--wave", 1, "--silence", "zero", "--reason", "it did go out").exit_code == 0
    assert study.counts() == (60, 0, 0)

    small = field(outcome=SILENT, rule={"kind": "uniform", "shares": {"control": 14, "short": 2, "personal": 14}})
    small.run(day(0))
    small.drop("export.csv", responders(small, 1, (0.4, 0, 0.4)), at=day(7))
    assert small.run(day(7)).action == "issued"


def test_a_delivery_log_that_lacks_even_a_small_arm_stops_the_run(field):
    study = field(outcome=SILENT, rule={"kind": "uniform", "shares": {"control": 29, "short": 1, "personal": 30}})
    study.run(day(0))
    study.drop("log.csv", study.outcomes(1)[study.listed(1)["arm"] != "short"], at=day(7))
    with pytest.raises(fieldwave.InputError, match="arm 'short'"):
        study.run(day(7))


def test_an_export_without_the_wave_does_not_zero_it(field):
    study = field(outcome=SILENT)
    study.run(day(0))
    study.drop("one.csv", rows := responders(study, 1), at=day(7))
    study.run(day(7))
    study.drop("one-again.csv", rows, at=day(14))
    assert "that has rows of wave 2" in study.run(day(14)).message


def test_top_ups_eligibility_opt_outs_and_a_short_last_wave(field):
    first = people(100, age=[17] * 10 + [30] * 90, consent="Yes")
    study = field(units=first, roster={"top_ups": True, "eligible": {"age": {"min": 18}, "consent": True}})
    leaving = [
        *first["email"][10:13].str.upper(),
        *first["phone"][13:15].str.replace("+91", "0").str.replace("765", "765 "),
    ]
    (study.root / "opt-outs.csv").write_text("\n".join(["Contact", *leaving, "stranger@example.org"]))
    study.run()
    study.respond(1)
    assert "Nobody on the roster matches 1 row of opt-outs.csv" in cli("status", study.root).stdout
    assert study.run().message == "Waiting for 35 more units on the roster, for wave 2."
    (study.root / "opt-outs.csv").write_text("id\n100\n")
    study.set_roster(pd.concat([people(51, 100, age=40, consent="TRUE"), first]))
    assert study.complete()["flow"] == {
        "roster": 151,
        "ineligible": 10,
        "opted_out": 6,
        "not_drawn": 0,
        "assigned": 135,
        "observed": 135,
        "pending": 0,
        "missing": 0,
    }
    invited = pd.concat(map(study.listed, (1, 2, 3)))["id"]
    assert sorted(invited) == sorted({*first["id"][15:], *people(50, 101)["id"]})
    assert study.faults() == set()


def test_a_roster_that_lost_its_leading_zeros_invites_nobody_again(field):
    study = field()
    study.run()
    study.set_roster(study.roster.assign(id=study.roster["id"].astype(int)))
    with pytest.raises(fieldwave.InputError, match="leading zeros"):
        study.run()


def test_an_edit_takes_effect_only_through_amend_and_every_change_is_reported(field):
    study = field(units=600, waves={"count": 4, "size": 60}, control="personal")
    for wave in (1, 2):
        study.run()
        study.respond(wave)
    study.edit(retired=["control"], arms=["control", "short", "personal", "new"])
    assert "differs from the design in force (arms, retired)" in cli("run", study.root).stderr
    assert cli("amend", study.root, "--reason", "swap an arm").exit_code == 0
    assert cli("pause", study.root, "--reason", "floods").exit_code == 0
    assert "Paused" in study.run().message
    assert cli("resume", study.root, "--reason", "dry").exit_code == 0
    study.run()
    assert cli("void", study.root, "--wave", 2, "--reason", "no").exit_code == 2
    assert cli("void", study.root, "--wave", 3, "--reason", "upload failed").exit_code == 0
    assert not study.list_path(3).exists()
    report = study.complete((0.2, 0.4, 0.6, 0.5))
    assert set(study.listed(4)["arm"]) == {"short", "personal", "new"}
    used = {row["arm"]: (row["waves_used"], row["anytime"]) for row in report["contrasts"] if row["method"] == "bols"}
    assert used == {"control": (2, True), "short": (4, False), "new": (2, False)}
    assert [change["reason"] for change in report["changes"]] == ["swap an arm", "floods", "dry", "upload failed"]

    study.edit(waves={"count": 6, "size": 40})
    fieldwave.amend(study.root, "extend")
    study.run()
    fieldwave.finish(study.root, "no money")
    fieldwave.close(study.root, 6, "no logs")
    report = study.complete()
    assert (report["waves"], report["flow"]["missing"], report["audit"]["ok"]) == (5, 40, True)
    assert all(row["anytime"] for row in report["contrasts"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"arms": ["control", "personal"]}, "list old ones under retired"),
        ({"outcome": {"type": "continuous"}}, "outcome.type cannot change"),
    ],
)
def test_amendments_that_would_change_the_meaning_of_past_data_are_refused(field, edit, message):
    study = field()
    study.run()
    study.edit(**edit)
    with pytest.raises(fieldwave.InputError, match=message):
        fieldwave.amend(study.root, "why not")


def test_a_fresh_file_for_one_arm_does_not_silence_the_others(field):
    study = field(outcome=SILENT)
    study.run(day(0))
    rows = responders(study, 1).assign(arm=study.listed(1)["arm"])
    for arm, own in rows.groupby("arm"):
        study.drop(f"{arm}.csv", own, at=day(7 if arm == "short" else 1))
    assert "brings inbox/personal.csv up to date" in study.run(day(7)).message
    os.utime(study.root / "inbox" / "control.csv", (day(7).timestamp(),) * 2)  # exported again, with nothing new
    copied = study.copy(study.root.with_name("copied"))
    for path in copied.root.rglob("*"):
        path.touch()  # as `cp -r` does, which is no new export
    assert copied.run().action == "waiting"
    os.utime(study.root / "inbox" / "personal.csv", (day(7).timestamp(),) * 2)
    assert study.run(day(7, 1)).action == "issued"


def test_calls_that_are_still_queued_are_not_silence(field):
    study = field(outcome=SILENT, export={"preset": "twilio"})
    study.run(day(0))
    study.drop(
        "log.csv", pd.DataFrame({"to": study.listed(1)["phone"], "status": ["completed", "queued"] * 30}), at=day(7)
    )
    assert "still under way" in study.run(day(7)).message


def test_a_wave_whose_outcomes_wait_in_the_inbox_cannot_be_voided(field):
    study = field()
    study.run()
    study.respond(1)
    assert "has outcomes of wave 1" in cli("void", study.root, "--wave", 1, "--reason", "unsure").stderr
    assert "cannot hold an email" in cli("pause", study.root, "--reason", "a@example.org complained").stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(id="new-" + rows["id"]),
        lambda rows: rows.assign(id=np.roll(rows["id"], 1)),
        lambda rows: pd.concat([rows, rows.assign(id="b" + rows["id"])]),
    ],
    ids=["renamed", "shifted", "appended again"],
)
def test_people_who_come_back_under_other_ids_are_refused(field, change):
    study = field()
    study.run()
    study.set_roster(change(study.roster))
    assert "under another id" in cli("run", study.root).stderr


def test_blanks_in_a_correction_change_nothing_and_an_edited_submission_is_taken(field):
    study = field(export={"time": "at", "combine": "last"})
    study.run()
    rows = study.outcomes(1).assign(at="2099-01-01", outcome=1)
    for value in (1, 0, 1):
        study.drop("form.csv", rows.assign(outcome=value))
        study.run()
        assert set(study.study.outcomes.value[:60]) == {value}
    study.drop("corrections/fix.csv", rows.assign(outcome=[0] + [None] * 59))
    assert "1 earlier value replaced" in study.run().notes[0]
    assert study.study.outcomes.value[:60].sum() == 59


def test_a_stray_who_later_joins_the_roster_leaves_the_audit_passing(field):
    study = field(export={"strays": 0.1})
    study.run()
    study.drop("1.csv", pd.concat([study.outcomes(1), pd.DataFrame({"id": ["00205"], "outcome": 1})]))
    study.run()
    study.set_roster(people(210))
    study.run()
    assert study.faults() == set()


def test_factors_with_a_retired_arm_and_clusters_with_late_outcomes(field):
    factors = {"arms": None, "control": None, "factors": {"a": ["0", "1"], "b": ["0", "1"]}}
    study = field(units=people(400, home=np.arange(400) // 2), roster={"cluster": "home"}, outcome=SILENT, **factors)
    for wave in (1, 2, 3):
        study.run(day(7 * wave))
        study.drop(f"{wave}.csv", (rows := responders(study, wave, [0.5] * 4))[1:], at=day(7 * wave + 7))
        if wave == 2:
            study.edit(retired=["0-1"])
            fieldwave.amend(study.root, "dropped")
    study.run(day(28))
    before = fieldwave.report(study.root)
    study.drop("late.csv", rows[:1], at=day(29))
    study.run(day(29))
    after = fieldwave.report(study.root)
    assert after.replication["observed"] - before.replication["observed"] == pytest.approx(0.5)
    assert (after.n, set(after.effects["waves_used"]), after.audit["ok"]) == (180, {2}, True)
    assert ((after.effects["ci_high"] - after.effects["estimate"]) / after.effects["se"] > 3).all()


def test_a_study_in_which_every_outcome_is_missing_ends_in_a_report_that_says_so(field):
    study = field(waves={"count": 1, "size": 30})
    study.run()
    fieldwave.close(study.root, 1, "nothing came")
    assert "No arm can be compared" in study.complete()["summary"][0]


def test_a_bare_opt_out_list_may_mix_ids_and_addresses(field):
    study = field(units=62, waves={"count": 1, "size": 62})
    (study.root / "opt-outs.csv").write_text("7\nperson.8@example.org\n9\nnobody@example.org\n")
    assert "Nobody on the roster matches 1 row of opt-outs.csv. Check line 4." in study.run().notes
    assert set(study.roster["id"]) - set(study.listed(1)["id"]) == {"00007", "00008", "00009"}
