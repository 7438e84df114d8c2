"""Apply the design's declared stopping rule."""

from fieldwave.storage.ledger.entries import Finished
from fieldwave.study.session import Session
from fieldwave.tasks.kinds import kind_of


def consider_stopping(session: Session) -> list[str]:
    """Returns a note if the study is stopped now."""
    study = session.study
    if study.stopped or not study.closed_waves or len(study.waves) >= study.design.waves.count:
        return []
    reason = kind_of(study.design).reason_to_stop(study)
    if not reason:
        return []
    session.append(Finished(reason=f"Stopping rule: {reason}", informed=True, planned=True))
    session.commit()
    return [f"The stopping rule is met: {reason}."]
