"""Fix a design before its first wave, for a pre-registration."""

from datetime import datetime
from pathlib import Path

from fieldwave.storage.files import sha256
from fieldwave.tasks.experiment import Experiment
from fieldwave.tasks.roster import update_roster
from fieldwave.tasks.study import Study


def register(folder: str | Path, now: datetime | None = None) -> dict[str, str]:
    """Record the design and the roster, and return the hashes to publish in a pre-registration."""
    with Experiment.for_writing(folder, now) as experiment:
        experiment.require_unedited()
        if not experiment.started:
            update_roster(experiment)
            experiment.commit()
        return registration(experiment.study)


def registration(study: Study) -> dict[str, str]:
    """The design as it stood before wave 1, the commitment to every wave's key, and the chain up to then."""
    before = study.before_wave_one
    return {
        "design_hash": sha256(before.of_kind("design")[-1].text.encode()),
        "key_commitment": before.entries[0].body["commitment"],
        "chain_head": before.head,
    }
