"""When entries were really made, where a wrong clock has been mended. Their recorded times never change."""

from datetime import UTC, datetime

from fieldwave.storage.ledger.chain import Entry, Ledger
from fieldwave.storage.ledger.entries import Body, FileRead, Mended, WaveClosed

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Clock:
    """An entry whose time was wrong was made after the last right time before it, and before the mending."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._mendings = [entry for entry in ledger.of(Mended) if entry.body.clock]

    def latest(self, entry: Entry[Body]) -> datetime:
        """What calendars and windows count from, so that no wave comes too soon and no window is too short."""
        return min([entry.time, *(mending.time for mending in self._mendings if mending.seq > entry.seq)])

    def earliest(self, entry: Entry[Body]) -> datetime:
        """What rows' times are compared with, so that no reply seems to come before its wave."""
        latest = self.latest(entry)
        if latest == entry.time:
            return latest
        earlier = self._ledger.before(entry.seq)
        times = [each.time for each in earlier.entries] + [file.exported for file in earlier.bodies(FileRead)]
        return max((time for time in times if time < latest), default=LONG_AGO)

    def exported(self, file: Entry[FileRead]) -> datetime:
        """An export whose time was wrong shows nothing about the days after the last right time."""
        if file.body.exported <= self.latest(file):
            return file.body.exported
        return self.earliest(file)

    def reopened(self, closing: Entry[WaveClosed]) -> bool:
        return any(each.seq > closing.seq and closing.body.wave in each.body.reopened for each in self._mendings)
