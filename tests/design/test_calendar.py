"""When waves are due."""

from datetime import UTC, datetime, timedelta

import pytest

from fieldwave.design.calendar import Schedule


@pytest.mark.parametrize("form", [{"cron": "30 2 * * *"}, {"every": "1d"}])
@pytest.mark.parametrize("start", ["2026-03-26 02:30", "2026-10-22 02:30"])
def test_daylight_saving_neither_loses_nor_doubles_a_slot(form, start):
    schedule = Schedule.model_validate(form | {"timezone": "Europe/Berlin", "start": start})
    slots = [schedule.next_slot(datetime(2026, 1, 1, tzinfo=UTC))]
    for _ in range(6):
        slots.append(schedule.next_slot(slots[-1] + timedelta(seconds=5)))
    local = [slot.astimezone(schedule.zone) for slot in slots]
    assert [moment.day - local[0].day for moment in local[:6]] == list(range(6))
    assert {f"{moment:%H:%M}" for moment in (local[0], local[-1])} == {"02:30"}


def test_skipped_dates_have_no_slot():
    schedule = Schedule.model_validate({"every": "2d", "start": "2026-12-23 09:00", "skip": ["2026-12-25"]})
    assert schedule.next_slot(datetime(2026, 12, 23, 10, tzinfo=UTC)) == datetime(2026, 12, 27, 9, tzinfo=UTC)
