"""Labelled rosters and outcome files, from the first list to the audit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import fieldwave
from fieldwave.study.session import Session
from tests.released import checks
from tests.support.field import Field, people
from tests.support.forms import stata

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

STATUS = {1: "Active", 2: "Moved", 3: "Withdrew consent"}
NAMES = {1: "Asha", 2: "Asha"}
ROSTER = pd.DataFrame({"id": range(1, 91), "status": [1, 2, 3] * 30, "income": [-99, *range(1000, 1089)]})


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    roster = {"file": "roster.dta", "eligible": {"status": {"none_of": [3]}}, "covariates": ["income"]}
    design = {
        "roster": roster | {"top_ups": True},
        "waves": {"count": 1, "size": 60},
        "outcome": {"type": "continuous"},
    }
    study = Field(tmp_path_factory.mktemp("labelled"), **design)
    (study.root / "roster.dta").write_bytes(stata(ROSTER, id=NAMES, status=STATUS, income={-99: "Don't know"}))
    study.run()
    return study


def test_those_who_withdrew_are_not_listed_and_labelled_ids_keep_their_codes(issued):
    assert set(issued.listed(1)["id"].astype(int)) == set(ROSTER["id"][ROSTER["status"] != 3])
    assert issued.study.roster_covariates[0].kind == "numeric"


@pytest.mark.parametrize(("cells", "wanted"), [([1, 2, 3], "withdrawn"), (list(STATUS.values()), 3)])
def test_a_condition_in_the_wrong_terms_lists_nobody(field, cells, wanted):
    study = field(units=people(300, status=cells * 100), roster={"eligible": {"status": {"none_of": [wanted]}}})
    with pytest.raises(fieldwave.InputError, match="no row's 'status' could be"):
        study.run()
    assert not study.list_path(1).exists()


@pytest.mark.parametrize(
    ("edits", "cells", "labels", "observed"),
    [
        ({}, [1, 2, 2, 2, -99], {1: "Yes", 2: "No", -99: "Refused"}, 48),
        ({"outcome": {"type": "continuous", "missing_codes": -99}}, [1, 0, 0, 0, -99], {}, 48),
        ({"export": {"values": {"Done": 1, 2: 0, "part*": 0}}}, [1, 2, 3, 3], {1: "Done", 2: "Gone", 3: "Partly"}, 60),
        ({"export": {"require": {"outcome": 2}, "values": {"*": 1}}}, [2, 1, 1, 1], {1: "Short", 2: "Long"}, 60),
    ],
    ids=["labels", "missing_codes", "values", "require"],
)
def test_a_coded_outcome_file_in_the_inbox(issued, tmp_path, edits, cells, labels, observed):
    study = issued.copy(tmp_path / "copy")
    if edits:
        study.edit(**edits)
        fieldwave.amend(study.root, "The survey's codes")
    rows = study.listed(1)
    frame = pd.DataFrame({"id": rows["id"].astype(int), "outcome": np.resize(cells, 60)})
    frame["arm"] = rows["arm"].map(study.design["arms"].index)
    arms = dict(enumerate(study.design["arms"]))
    study.drop("1.dta", stata(frame, id=NAMES, arm=arms, **({"outcome": labels} if labels else {})))
    study.run()
    values = study.study.outcomes.value
    assert (np.isfinite(values).sum(), np.nanmean(values)) == (observed, 0.25)
    assert not study.faults()


def test_bare_codes_in_the_inbox_are_named(issued, tmp_path):
    study = issued.copy(tmp_path / "copy")
    study.drop("1.csv", study.listed(1)[["id"]].assign(outcome=[0, 1, -99] * 20))
    with pytest.raises(fieldwave.InputError, match=r"has -99, .*outcome\.missing_codes"):
        study.run()


def test_a_study_of_format_1_goes_on_knowing_its_units_and_strata_by_their_labels(tmp_path):
    folder = checks.unpack(Path(checks.__file__).with_name("format-1.zip"), "unfinished/strata", tmp_path)
    before = Session(folder).study
    roster = pd.read_csv(folder / "roster.csv", dtype=str)
    coded = roster.assign(id=roster.index + 500, g=(roster["g"] == "m") * 1)
    (folder / "roster.dta").write_bytes(stata(coded, id=dict(enumerate(roster["id"], 500)), g={0: "f", 1: "m"}))
    design = yaml.safe_load((folder / "experiment.yaml").read_bytes())
    design["roster"]["file"] = "roster.dta"
    (folder / "experiment.yaml").write_text(yaml.safe_dump(design))
    fieldwave.amend(folder, "The roster is kept in Stata")
    assert fieldwave.run(folder).action == "issued"
    after = Session(folder).study
    assert after.strata == before.strata
    assert np.array_equal(after.units["tag"], before.units["tag"])
