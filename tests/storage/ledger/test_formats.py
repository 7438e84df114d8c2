"""Bodies come back from their stored text as they were."""

import json

from fieldwave.storage.ledger import formats
from fieldwave.study.session import Session


def test_a_design_is_stored_with_its_defaults_and_preset_filled_in(field):
    study = field(export={"preset": "sendgrid"}, roster={"eligible": {"name": {"none_of": "x"}}})
    entry = Session(study.root).study.design_entry
    design = json.loads(entry.text)["design"]
    assert (design["rule"]["kind"], design["rule"]["burn_in"], design["rule"]["temper"]) == ("control_augmented", 1, 1)
    assert (design["export"]["column"], design["export"]["values"]["click"]) == ("event", 1)
    assert json.loads(formats.write_body(entry.body, {})) == entry.stored


def test_a_key_that_is_younger_than_a_study_does_what_was_done_before_it(field, monkeypatch):
    """As if `floor_total` and `temper` had been added since, with other defaults than the earlier behaviour."""
    stored = Session(field().root).study.design_entry.stored
    del stored["design"]["rule"]["floor_total"], stored["defaults"]["settings"]["rule"]["floor_total"]
    del stored["design"]["rule"]["temper"], stored["defaults"]["rules"]["control_augmented"]["temper"]
    before = formats.format_1_defaults().model_copy(deep=True)
    before.settings["rule"] |= {"floor_total": 0.3, "burn_in": 5}
    before.rules["control_augmented"]["temper"] = 0.5
    monkeypatch.setattr(formats, "format_1_defaults", lambda: before)

    body = formats.read_body("design", stored)
    rule = body.design.rule
    assert (rule.floor_total, rule.own_keys["temper"], rule.burn_in) == (0.3, 0.5, 1)
    assert (body.defaults.settings["rule"]["floor_total"], body.defaults.settings["rule"]["burn_in"]) == (0.3, 1)
