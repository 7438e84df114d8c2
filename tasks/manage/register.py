"""Fix a design before its first wave, for a pre-registration."""

from datetime import datetime
from pathlib import Path

from fieldwave.study.registration import registration
from fieldwave.study.session import Experiment
from fieldwave.tasks.roster.update import update_roster


def register(folder: str | Path, now: datetime | None = None) -> dict[str, str]:
    """Record the design and the roster, and return the hashes to publish in a pre-registration."""
    with Experiment.for_writing(folder, now) as experiment:
        experiment.require_unedited()
        if not experiment.started:
            update_roster(experiment)
            experiment.commit()
        return registration(experiment.study)
