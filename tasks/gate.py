"""The one gate before every list and every send."""

import numpy as np

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.study.holds import require_clear_to_list
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.roster.update import update_roster


def cleared(session: Session, units: Ints) -> Bools:
    """Which of these units may be contacted at this moment.

    The session must be one for writing, which has checked that its ledger is the newest. The roster and the opt-out
    files are read as they now are, and the private copy of the roster is checked against the ledger. If anything
    leaves a doubt, this raises InputError with the cause, and nobody may be contacted.
    """
    require_clear_to_list(session.folder, session.study)
    update_roster(session)
    return np.asarray(session.study.units["standing"][units] == Standing.ELIGIBLE)
