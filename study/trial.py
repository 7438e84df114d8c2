"""A session to try steps out on."""

from datetime import datetime

from fieldwave.study.session import Session
from fieldwave.study.state import Study


class Trial(Session):
    """Goes on from another session, and leaves that as it is. What it commits is saved only by `keep`."""

    def __init__(self, session: Session, now: datetime) -> None:
        vars(self).update(vars(session))
        self.now = now
        self.ledger = session.ledger.before(len(session.ledger.entries) + 1)
        self.ledger.unsaved = list(session.ledger.unsaved)
        self._study = Study(self.ledger)

    def commit(self) -> None:
        self.started = True

    def keep(self) -> None:
        super().commit()
