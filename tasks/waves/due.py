"""What is due in a study, given the pool of its kind of design."""

from datetime import datetime

from fieldwave.methods.arrays import Ints
from fieldwave.study.decide import Decision, decide
from fieldwave.study.state import Study
from fieldwave.tasks.kinds import kind_of


def pool_of(study: Study) -> Ints:
    """The units that the next wave is drawn from."""
    return kind_of(study.design).pool(study)


def what_is_due(study: Study, now: datetime) -> Decision:
    return decide(study, pool_of(study), now)
