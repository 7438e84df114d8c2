"""The registered report is never replaced by a variant, and `run` presents no other."""

import pandas as pd
import pytest

import fieldwave
from tests.support.field import Field, cli, strict_json

pytestmark = pytest.mark.slow

VARIANT = "not the registered analysis"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("report"), waves={"count": 1, "size": 60})
    study.complete()
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy(tmp_path / "copy")


def saved(folder):
    return strict_json((folder / "report.json").read_text("utf-8"))


def test_a_variant_has_its_own_folder_and_says_what_it_is(study):
    reports = study.root / "reports"
    written = {path: path.stat().st_mtime_ns for path in reports.rglob("*.*")}
    page = reports / "variant-level-0.5" / "report.html"
    assert f"Report: {page}" in cli("report", study.root, "--level", 0.5).stdout
    assert VARIANT in page.read_text("utf-8")
    result = fieldwave.report(study.root, reference="short", margin=0.1)
    assert VARIANT in result.summary[0]
    assert saved(reports / result.variant["folder"])["reference"] == "short"
    assert saved(page.parent)["level"] == 0.5

    assert study.run().path == reports / "report.html"
    assert {path: path.stat().st_mtime_ns for path in written} == written
    printed = cli("report", study.root, "--level", 0.95, "--reference", "control", "--margin", 0).stdout
    assert (f"Report: {reports / 'report.html'}" in printed, VARIANT in printed) == (True, False)


def a_variant_saved_over_it(study, reports):
    fieldwave.report(study.root, level=0.5).save(reports)


def written_while_the_design_was_edited(study, reports):
    study.edit(name="other")
    assert not fieldwave.report(study.root).audit["ok"]
    study.edit(name="test")


def written_by_another_release(study, reports):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fieldwave.storage.file_sets.version", lambda _: "0.0.1")
        patch.setattr("fieldwave.tasks.reporting.report.absent_columns", lambda _: ["As that release had it."])
        fieldwave.report(study.root)


def a_table_lost(study, reports):
    (reports / "contrasts.csv").unlink()


@pytest.mark.parametrize(
    "spoil", [a_variant_saved_over_it, written_while_the_design_was_edited, written_by_another_release, a_table_lost]
)
def test_run_writes_a_stale_report_again(study, spoil):
    reports = study.root / "reports"
    before = saved(reports)
    before["audit"]["subject"] = study.root.name
    spoil(study, reports)
    study.run()
    assert saved(reports) == before
    assert (reports / "contrasts.csv").exists()


def test_an_interim_report_is_not_taken_for_the_final_one(field):
    study = field(waves={"count": 2, "size": 60})
    study.run()
    study.respond(1)
    study.run()
    assert fieldwave.report(study.root).contrasts["anytime"].any()
    study.respond(2)
    final = pd.DataFrame(study.complete()["contrasts"])
    assert not final["anytime"].any()


def test_another_releases_report_is_kept_whole_and_apart(study):
    reports = study.root / "reports"
    (reports / ".report-files.json").unlink()  # as the first release left the folder
    (reports / "report.html").write_text("as published")
    for name in ("subgroups.csv", "tables/subgroups.md", "my notes.csv"):
        (reports / name).write_text("earlier")
    study.run()
    (kept,) = reports.glob("earlier-*")
    assert (kept / "report.html").read_text() == "as published"
    assert (kept / "subgroups.csv").exists()
    assert [(reports / name).exists() for name in ("subgroups.csv", "my notes.csv", "arms.csv")] == [False, True, True]


def test_a_study_without_any_event_is_unclear(field):
    found = field(arms=["control", "short"], waves={"count": 1, "size": 100}).complete((0, 0))
    assert found["verdict"] == "unclear"
    assert "(95% interval −7.0 to 7.0)" in found["summary"][0]


@pytest.mark.parametrize(("margin", "stops"), [(0, True), (0.6, False)])
def test_the_stopping_rule_and_the_report_give_one_verdict(field, margin, stops):
    design = {"stop": {"beats_control": True}, "analysis": {"margin": margin}, "waves": {"count": 3, "size": 150}}
    found = field(units=450, **design).complete((0.1, 0.2, 0.7))
    assert (found["waves"] == 2, found["verdict"] == "better") == (stops, stops)


def test_a_last_wave_that_is_far_less_complete_is_held_back_until_a_variant_asks_for_it(field):
    study = field(units=600, waves={"count": 3, "size": 200}, rule="thompson")
    for wave in (1, 2, 3):
        study.run()
        outcomes = study.outcomes(wave)
        study.drop(
            f"{wave}.csv", outcomes.assign(outcome=outcomes["outcome"].mask((outcomes.index >= 50) & (wave == 3)))
        )
    study.run()
    assert saved(study.root / "reports")["n"] == 400
    variant = fieldwave.report(study.root, all_waves=True)
    assert (variant.n, variant.variant["folder"]) == (450, "variant-all-waves")

    data = study.root / "reports" / "data.csv"
    columns = {"outcome": "outcome", "arm": "arm", "wave": "wave", "propensity": "propensity"}
    again = fieldwave.analyze(data, **columns, all_waves=True, test_leader=True)
    assert again.winner["ci_low"] == pytest.approx(variant.winner["ci_low"])
    assert "thompson with wave effects yields" in " ".join(
        fieldwave.audit_log(data, **columns, rule="thompson").finding_lines()
    )
