"""Secondary outcomes: under silence, when no file has them, and when an amendment adds them."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.storage.folder import Folder
from fieldwave.study.secondary import secondary_outcomes
from tests.support.field import cli, day, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

SILENT = {"type": "binary", "window": "3d", "silence": "zero"}


def issued(field, *secondary, waves=1, size=600, **design):
    settings = {
        "units": waves * size,
        "arms": ["control", "short"],
        "waves": {"count": waves, "size": size},
        "rule": {"kind": "uniform"},
        "outcome": SILENT | {"secondary": list(secondary)},
    }
    study = field(**settings | design)
    study.run(day(0))
    return study


def responders(study, wave=1, counts=(15, 45), **columns):
    listed = study.listed(wave)
    by_arm = [listed[listed["arm"] == arm].head(count) for arm, count in zip(("control", "short"), counts, strict=True)]
    return pd.concat(by_arm)[["id"]].assign(**columns)


def add(study, *secondary, **design):
    study.edit(outcome=study.design["outcome"] | {"secondary": list(secondary)}, **design)
    return fieldwave.amend(study.root, "A referee asked", day(20))


def data(study):
    return pd.read_csv(study.root / "reports" / "data.csv")


def test_silence_is_zero_for_a_column_of_the_same_export_and_missing_for_a_separate_survey(field):
    study = issued(field, "consent", "adopted")
    study.drop("responses.csv", responders(study, outcome=1, consent=1), day(4))
    surveyed = responders(study, counts=(100, 100), adopted=[1] * 20 + [0] * 80 + [1] * 50 + [0] * 50)
    study.drop("survey.csv", surveyed, day(4))
    assert study.run(day(5)).action == "finished"

    estimates = pd.read_csv(study.root / "reports" / "secondary.csv").set_index("outcome")["estimate"]
    assert estimates.to_dict() == pytest.approx({"consent": 0.10, "adopted": 0.30})
    rows = data(study)
    assert rows[["consent", "adopted"]].count().tolist() == [600, 200]
    assert rows.groupby("arm")[["consent", "adopted"]].mean().diff().iloc[1].tolist() == pytest.approx([0.10, 0.30])


def test_no_zeros_are_made_up_where_the_exports_lacked_the_column_or_left_it_blank(field):
    study = issued(field, "consent", waves=4, size=60)
    few = (10, 10)
    for wave in range(1, 5):
        rows = responders(study, wave, few, outcome=1, consent=1.0)
        files = {
            1: [rows.drop(columns="consent")],
            2: [rows.assign(consent=np.nan)],
            3: [rows[:10], rows[10:].drop(columns="consent")],  # each arm has a survey of its own
            4: [rows.assign(consent=[np.nan] + [1] * 19)],
        }
        for number, file in enumerate(files[wave]):
            study.drop(f"{wave}-{number}.csv", file, day(5 * wave - 1))
        study.run(day(5 * wave))
    assert data(study).groupby(["wave", "arm"])["consent"].count().tolist() == [0, 0, 0, 0, 30, 0, 29, 30]


def test_the_data_have_a_sums_parts_under_silence_and_an_outcome_beside_a_covariate_of_its_name(field):
    outcome = SILENT | {"type": "continuous", "sum": {"opened": 1, "gave": 5}, "secondary": ["score", "gave"]}
    roster = people(600, score=np.arange(600) % 9 + 10)
    study = issued(field, units=roster, outcome=outcome, roster={"covariates": ["score"]})
    study.drop("1.csv", responders(study, opened=1, gave=1, score=2), day(4))
    study.run(day(5))
    rows = data(study)
    assert (rows["opened"] + 5 * rows["gave"] == rows["outcome"]).all()
    assert (set(rows["score"]), rows["score_"].min()) == ({0, 2}, 10)


def test_a_column_that_no_file_has_is_said_at_the_first_file_and_until_one_has_it(field):
    study = issued(field, "consent", "adopted", size=60)
    said = "No file so far has a column 'adopted'"
    assert fieldwave.status(study.root).notes == []
    path = study.drop("1.csv", responders(study, counts=(9, 9), outcome=1, Consent=1), day(1))
    for text in (cli("check", study.root, path).stdout, str(study.run(day(2))), cli("status", study.root).stdout):
        assert (said in text, "column 'consent'" in text) == (True, False)
    study.drop("survey.csv", responders(study, counts=(9, 9), adopted=1), day(2))
    assert "No file so far" not in str(study.run(day(2)))


def test_an_added_outcome_is_read_from_the_archive_as_if_it_had_been_registered(field, tmp_path):
    late = issued(field)
    early = issued(field, "consent")
    for study in (late, early):
        rows = responders(study, outcome=1, consent=1)
        first_save = rows.assign(outcome=[0] + [1] * 59, consent=[0, 0] + [1] * 58)
        study.drop("export.csv", first_save, day(1))
        study.drop("corrections/typo.csv", rows[-1:].assign(outcome=0, consent=0), day(1))
        study.run(day(1, 1))
        study.drop("export.csv", rows, day(4))
        assert study.run(day(5)).action == "finished"
    fieldwave.erase(late.root, responders(late)["id"].iloc[5])
    before = late.study

    assert "'consent' is read from 3 archived files." in add(late, "consent")
    assert set(late.study.ledger.rows("outcomes", len(before.ledger.entries) + 1, 999)["measure"]) == {1}
    np.testing.assert_array_equal(late.study.outcomes.value, before.outcomes.value)
    late.run(day(21))
    differs = data(late)["consent"] != data(early)["consent"]
    assert data(late)["consent"][differs].isna().tolist() == [True]  # the erasure emptied that cell
    assert data(late)["consent"].sum() == 58
    assert fieldwave.audit(late.root).findings.empty
    assert fieldwave.audit(fieldwave.bundle(late.root, tmp_path / "bundle")).findings.empty


def test_an_archived_file_is_read_under_its_own_mapping_and_check_sees_it(field, tmp_path):
    study = issued(field, size=60)
    rows = responders(study, counts=(9, 9), outcome=1, consent=1)
    study.drop("old.csv", rows, day(1))
    study.run(day(2))
    study.edit(outcome=SILENT | {"secondary": ["consent"]}, export={"id": "ref"})
    rows.rename(columns={"id": "ref"}).assign(consent=0).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(fieldwave.InputError, match=r"conflicts with the one in inbox/old\.csv"):
        fieldwave.check(study.root, tmp_path / "new.csv")
    add(study, "consent")
    assert np.nansum(secondary_outcomes(study.study)["consent"]) == 18
    assert study.faults() == set()


def test_an_archive_that_cannot_give_the_outcome_refuses_the_whole_amendment(field):
    study = issued(field, size=60)
    study.drop("1.csv", responders(study, counts=(9, 9), outcome=1, consent=1, remark="later"), day(1))
    study.run(day(2))
    head = study.study.head
    with pytest.raises(fieldwave.InputError, match=r"archive\. inbox/1\.csv, lines 2.*'remark' is not a number"):
        add(study, "consent", "remark")
    next(Folder(study.root).archive.iterdir()).write_text("id,outcome,consent\n")
    with pytest.raises(fieldwave.InputError, match=r"inbox/1\.csv has been changed"):
        add(study, "consent")
    assert study.study.head == head


def test_the_audit_finds_an_added_outcome_that_is_not_the_archives(field, monkeypatch):
    study = issued(field, size=60)
    study.drop("1.csv", responders(study, counts=(9, 9), outcome=1, consent=1), day(1))
    study.run(day(2))
    with monkeypatch.context() as forger:
        forger.setattr("fieldwave.tasks.outcomes.archive.Rereading._numbers", lambda *_: np.zeros(18))
        add(study, "consent")
    assert study.faults() == {("outcomes", 1)}


def test_columns_cannot_change_places(field):
    outcome = {"type": "continuous", "sum": {"a": 1, "b": 5}, "secondary": ["c", "d"]}
    study = issued(field, size=60, outcome=outcome)
    path = study.drop("1.csv", responders(study, counts=(9, 9), a=1, b=2, c=3, d=4), day(1))
    study.run(day(2))
    edits = [{"secondary": names} for names in (["d", "c"], ["d"], ["c"], ["e", "c", "d"])]
    for edit in [*edits, {"sum": {"b": 5, "a": 1}}]:
        study.edit(name="renamed", outcome=outcome | edit)
        with pytest.raises(fieldwave.InputError, match=rf"outcome\.{next(iter(edit))}: keep"):
            fieldwave.amend(study.root, "Tidying")
        with pytest.raises(fieldwave.InputError, match=rf"outcome\.{next(iter(edit))}: keep"):
            fieldwave.check(study.root, path)
