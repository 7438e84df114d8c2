"""A check that had nothing to look at says so, and does not pass."""

import shutil

import pytest

import fieldwave
from tests.support.field import Field, cli

pytestmark = pytest.mark.slow

PASSED, UNCHECKED = "passed", "not checked"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("coverage"), waves={"count": 2, "size": 60})
    study.complete()
    return study


def unpassed(audit):
    rows = audit.checks[audit.checks["result"] != PASSED]
    return dict(zip(rows["check"], rows["result"], strict=True))


def test_delivery_is_not_checked_when_no_file_says_which_arm_was_sent(finished, tmp_path):
    audit = fieldwave.audit(finished.root)
    assert audit.verdict == "Passed: none of 10 checks found a fault. Not checked: delivery."
    for each in (audit, fieldwave.audit(fieldwave.bundle(finished.root, tmp_path / "bundle"))):
        assert (unpassed(each), list(each.by_wave["delivery"])) == ({"delivery": UNCHECKED}, [UNCHECKED] * 2)
    assert "Not checked (delivery)" in (finished.root / "reports" / "report.html").read_text("utf-8")
    assert "Not checked (delivery)" in cli("audit", finished.root).stdout


def test_each_wave_passes_only_what_has_come_for_it_and_a_void_wave_leaves_no_gap(field):
    study = field()
    fieldwave.register(study.root)
    registered = fieldwave.audit(study.root)
    assert registered.verdict.startswith("Passed: none of 2 checks")
    assert set(registered.checks["check"]) - set(unpassed(registered)) == {"chain", "design"}

    study.run()
    assert unpassed(fieldwave.audit(study.root)) == {"delivery": UNCHECKED, "outcomes": UNCHECKED}
    study.drop("1.csv", study.outcomes(1).assign(arm=study.listed(1)["arm"]))
    study.run()
    study.drop("2.csv", study.outcomes(2).assign(arm=""))
    study.run()
    audit = fieldwave.audit(study.root)
    assert list(audit.by_wave["delivery"]) == [PASSED, UNCHECKED, UNCHECKED]
    assert audit.verdict.endswith("Partly checked: delivery, outcomes.")

    fieldwave.void(study.root, 3, "Never sent")
    audit = fieldwave.audit(study.root)
    assert unpassed(audit) == {"delivery": "partly checked"}
    assert list(audit.by_wave["lists"]) == [PASSED, PASSED, UNCHECKED]


def test_lists_and_manifests_that_are_gone_are_not_checked(finished, tmp_path):
    study = finished.copy(tmp_path / "copy")
    shutil.rmtree(study.list_path(1).parent)
    study.list_path(2).unlink()
    by_wave = fieldwave.audit(study.root).by_wave
    assert (list(by_wave["lists"]), list(by_wave["manifests"])) == ([UNCHECKED, "warning"], [UNCHECKED, PASSED])

    shutil.rmtree(study.root / "outbox")
    assert unpassed(fieldwave.audit(study.root)) == dict.fromkeys(["manifests", "delivery", "lists"], UNCHECKED)
    bundle = fieldwave.bundle(study.root, tmp_path / "bundle")
    assert unpassed(fieldwave.audit(bundle))["manifests"] == UNCHECKED
    kept = finished.list_path(1).with_name("manifest.json")
    assert list(fieldwave.audit(bundle, manifests=kept).by_wave["manifests"]) == [PASSED, UNCHECKED]


def test_a_draw_without_its_key_is_not_checked(finished, tmp_path):
    bundle = fieldwave.bundle(finished.root, tmp_path / "bundle")
    (bundle / "keys.json").write_text("{}")
    expected = {"keys": "fault"} | dict.fromkeys(["members", "arms", "delivery"], UNCHECKED)
    assert unpassed(fieldwave.audit(bundle)) == expected


def test_lists_without_a_ledger_fail(finished, tmp_path):
    study = finished.copy(tmp_path / "copy")
    for path in [study.root / "experiment.duckdb", *study.root.glob("outbox/*/manifest.json")]:
        path.unlink()
    assert set(fieldwave.audit(study.root).checks["result"]) == {"fault", UNCHECKED}
