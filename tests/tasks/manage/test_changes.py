"""Each change returns its facts, and prints as a sentence."""

import pickle
import shutil

import pytest

import fieldwave
from fieldwave.design.phrases import in_plain_words


def test_results_hold_their_facts(field):
    study = field()
    study.run()
    voided = fieldwave.void(study.root, 1, "Never sent")
    assert (voided.wave, voided[:14]) == (1, "Wave 1 is void")

    study.run()
    shutil.rmtree(study.list_path(2).parent)
    rewritten = fieldwave.export(study.root, 2, "Lost")
    assert (rewritten.wave, rewritten.path) == (2, study.list_path(2))

    study.drop("some.csv", study.outcomes(2)[:45])
    study.run()
    closed = fieldwave.close(study.root, 2, "Deadline")
    assert (closed.wave, closed.silent, closed.silence) == (2, 15, "missing")
    assert str(closed) == "Wave 2 is closed; 15 units count as missing."
    copy = pickle.loads(pickle.dumps(closed))
    assert (copy, copy.silent) == (closed, 15)

    study.edit(waves={"count": 2, "size": 60})
    amended = fieldwave.amend(study.root, "Less money")
    assert (amended, amended.edits) == ("Amended waves.count.", {"waves.count": (3, 2)})

    erased = fieldwave.erase(study.root, study.listed(2)["id"][0])
    assert "outbox/wave-002/assignments.csv" in erased.rewritten

    finished = fieldwave.finish(study.root, "Enough")
    assert "`fieldwave run` writes" in finished
    assert "“run” writes" in finished.sentence.worded(in_plain_words)


def test_writing_a_default_out_is_no_edit(field):
    study = field()
    study.run()
    study.edit(rule={"kind": "control_augmented", "burn_in": 1, "temper": 1}, draw="fixed")
    assert study.run().action == "waiting"


@pytest.mark.parametrize("reason", [" ", "Asked by a@example.org", "Call (030) 123-4567", "Call 030.1234.5678"])
def test_no_change_records_a_blank_reason_or_a_contact(field, reason):
    study = field()
    study.run()
    shutil.rmtree(study.list_path(1).parent)
    head = study.study.head
    for change in (fieldwave.void, fieldwave.close, fieldwave.export):
        with pytest.raises(fieldwave.InputError, match=r"^(Give a|A) reason"):
            change(study.root, 1, reason)
    assert study.study.head == head
