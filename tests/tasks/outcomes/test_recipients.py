"""Rows that name people by an address which is shared, is corrected, or passes to someone else."""

import numpy as np
import pandas as pd
import pytest

import fieldwave
from fieldwave.design.errors import InputError
from tests.support.field import day, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("direct_runs")]

BY_PHONE = {"match": "phone", "kind": "phone"}
TIMED = BY_PHONE | {"time": "at"}
LENT = {"match": "phone"}  # with no contact columns: handsets that the study lends out
PANEL = {"cluster": "home", "repeat": {}}


def families(count=12):
    """Of one, two and three members, each with one phone."""
    home = np.repeat(np.arange(count), 1 + np.arange(count) % 3)
    return people(len(home), home=home, phone=[f"+9198765{number:05d}" for number in home])


def outcomes(study, wave):
    """By id, as the ledger has them."""
    state = study.study
    rows = state.waves[wave - 1].rows
    ids = pd.read_parquet(study.root / "private" / "people.parquet").iloc[:, 0].to_numpy()
    return pd.Series(state.outcomes.value[rows], ids[state.assignments["unit"][rows]]).sort_index()


def with_phones(study, phones):
    """`phones` has some people's new numbers, by id."""
    study.set_roster(study.roster.assign(phone=study.roster["id"].map(phones).fillna(study.roster["phone"])))


def calls(study, wave, /, **columns):
    return study.listed(wave)[["phone"]].drop_duplicates().assign(**columns)


@pytest.mark.parametrize(
    ("combine", "expected"), [("max", 5), ("min", 1), ("first", 2), ("last", 1), ("sum", 8), ("refuse", 2)]
)
def test_a_call_to_the_family_phone_is_every_members_outcome(field, combine, expected):
    study = field(
        units=families(),
        roster={"cluster": "home"},
        waves={"count": 1, "size": 12},
        outcome={"type": "continuous"},
        export=TIMED | {"combine": combine, "event": "call"},
    )
    study.run(day(0))
    values = (2, 2, 2) if combine == "refuse" else (2, 5, 1)
    attempts = [
        calls(study, 1, at=day(0, hour).isoformat(), call=f"call {hour}", outcome=value)
        for hour, value in enumerate(values, 1)
    ]
    study.drop("early.csv", pd.concat(attempts[:2]), at=day(1))
    study.drop("late.csv", pd.concat(attempts[1:]), at=day(1))
    done = study.run(day(2))
    assert outcomes(study, 1).tolist() == [expected] * 24
    assert any("24 rows read for 'outcome', with news of 24 units" in note for note in done.notes)
    assert (study.counts(), study.faults()) == ((24, 0, 0), set())
    assert sum(study.study.files[0].body.settles[1]) == 24


def test_conflicts_name_each_line_once_and_a_correction_is_of_one_member(field):
    study = field(units=families(), roster={"cluster": "home"}, waves={"count": 1, "size": 12}, export=BY_PHONE)
    study.run()
    study.drop("1.csv", calls(study, 1, outcome=0))
    study.run()
    rival = study.drop("2.csv", "phone,outcome\n+919876500002,1\n")
    with pytest.raises(InputError, match="line 2: the outcome conflicts"):
        study.run()
    rival.unlink()
    study.drop("corrections/fix.csv", "id,outcome\n00003,1\n")
    study.run()
    assert outcomes(study, 1)[lambda values: values == 1].index.tolist() == ["00003"]


def test_a_shared_id_that_a_spreadsheet_has_changed_still_reaches_every_member(field):
    roster = families().assign(home=lambda rows: rows["home"].map("{:04d}".format))
    study = field(units=roster, roster={"cluster": "home"}, waves={"count": 1, "size": 12}, export={"match": "home"})
    study.run()
    study.drop("1.csv", pd.DataFrame({"home": range(12), "outcome": np.arange(12) % 2}))
    study.run()
    assert outcomes(study, 1).tolist() == (families()["home"] % 2).tolist()
    assert study.faults() == set()


def test_the_row_goes_to_the_one_of_an_addresss_units_that_was_listed(field):
    roster = people(24, phone=[f"+9198765{number // 2:05d}" for number in range(24)])
    study = field(units=roster, roster={"shared": "person"}, waves={"count": 1, "size": 12}, export=BY_PHONE)
    study.run()
    study.drop("1.csv", calls(study, 1, outcome=[0, 1] * 6))
    study.run()
    assert (study.counts(), study.study.files[0].body.strays) == ((12, 0, 0), 0)


@pytest.mark.parametrize("export", [LENT, LENT | {"time": "at"}])
def test_a_phone_that_passes_to_another_household_is_each_ones_in_its_own_wave(field, export):
    study = field(units=families(), roster=PANEL | {"contacts": []}, waves={"count": 2, "size": 12}, export=export)

    def log(wave, outcome):
        when = {"at": day(7 * wave, 1).isoformat()} if "time" in export else {"wave": wave}
        return calls(study, wave, outcome=outcome, **when)

    study.run(day(7))
    first = log(1, lambda rows: 1 * (rows["phone"] == "+919876500001"))
    with_phones(study, {"00001": "+919876511111", "00002": "+919876511111"})
    study.run(day(8))
    with_phones(study, {"00000": "+919876500001"})
    study.drop("log.csv", first, at=day(9))
    study.run(day(14))
    study.drop("log.csv", pd.concat([first, log(2, lambda rows: 1 * (rows["phone"] == "+919876500001"))]), at=day(15))
    study.run(day(21))
    answered = [outcomes(study, wave)[lambda values: values != 0].index.tolist() for wave in (1, 2)]
    assert answered == [["00001", "00002"], ["00000"]]
    assert study.faults() == set()


def test_without_repeat_a_phone_that_was_listed_for_two_people_needs_its_wave(field):
    study = field(units=24, roster={"contacts": []}, waves={"count": 2, "size": 12}, export=LENT)
    study.run()
    giver = study.listed(1).iloc[0]
    taker = next(iter(set(study.roster["id"]) - set(study.listed(1)["id"])))
    first = calls(study, 1, outcome=0)
    with_phones(study, {giver["id"]: "+919876511111"})
    study.run()
    with_phones(study, {taker: giver["phone"]})
    study.drop("1.csv", first)
    study.run()
    study.drop("2.csv", calls(study, 2, outcome=1))
    with pytest.raises(InputError, match="belonged to different units in different waves"):
        study.run()
    study.drop("2.csv", pd.concat([first.assign(wave=1), calls(study, 2, outcome=1, wave=2)]))
    study.run()
    assert [set(outcomes(study, wave)) for wave in (1, 2)] == [{0}, {1}]
    assert study.faults() == set()


def test_a_phone_that_is_corrected_after_the_draw_counts_under_both_numbers(field):
    study = field(units=families(), roster=PANEL, waves={"count": 2, "size": 12}, export=BY_PHONE)
    study.run()
    first = calls(study, 1, wave=1, outcome=1)
    with_phones(study, dict.fromkeys(["00001", "00002"], "+919876511111"))
    study.drop("1.csv", first)
    study.run()
    study.drop("2.csv", first.assign(wave=2, outcome=0))
    study.drop("1.csv", first.replace("+919876500001", "+919876511111"))
    study.run()
    assert [set(outcomes(study, wave)) for wave in (1, 2)] == [{1}, {0}]
    assert study.faults() == set()


def test_the_archive_still_gives_a_households_outcomes_after_a_member_is_erased(field):
    study = field(units=families(), roster={"cluster": "home"}, waves={"count": 1, "size": 12}, export=BY_PHONE)
    study.run()
    study.drop("1.csv", calls(study, 1, outcome=[0, 1] * 6))
    study.run()
    fieldwave.erase(study.root, "00004")
    assert (study.counts(), study.faults()) == ((24, 0, 0), set())
