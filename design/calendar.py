"""When waves are due."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count
from typing import Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, NaiveDatetime, model_validator

from fieldwave.design.base import Duration, Settings

DAY = timedelta(days=1)


class Schedule(Settings):
    heading = "schedule"

    cron: str | None = None
    every: Duration | None = None
    timezone: str = "UTC"
    start: NaiveDatetime | None = None
    skip: list[date] = Field(default_factory=list)
    when_overdue: Literal["wait", "reuse"] = "wait"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either cron or every")
        if self.every and not self.start:
            raise ValueError("every needs a start to count from, such as start: 2027-03-01 09:00")
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"unknown time zone '{self.timezone}'; use a name such as Europe/Berlin") from None
        try:
            self.next_slot(datetime(2000, 1, 1, tzinfo=UTC))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"cron '{self.cron}' never fires ({error}); Mondays at nine is '0 9 * * 1'") from None
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def skips(self, moment: datetime) -> bool:
        return moment.astimezone(self.zone).date() in self.skip

    def next_slot(self, after: datetime) -> datetime:
        """The first scheduled moment later than `after`, in UTC."""
        return next(slot for slot in self._slots(after) if slot > after and not self.skips(slot))

    def _slots(self, after: datetime) -> Iterator[datetime]:
        start = self.start.replace(tzinfo=self.zone) if self.start else after
        if self.every is None:
            begin = max(after, start.astimezone(UTC) - timedelta(seconds=1)).astimezone(self.zone)
            return (slot.astimezone(UTC) for slot in CronSim(self.cron or "", begin))
        # Whole days keep their time on the wall clock across daylight saving; shorter steps count elapsed time.
        origin = start.astimezone(UTC) if self.every % DAY else start
        first = max(0, (after - start.astimezone(UTC)) // self.every - 1)
        return ((origin + step * self.every).astimezone(UTC) for step in count(first))
