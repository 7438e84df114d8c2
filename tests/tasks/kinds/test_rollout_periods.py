"""A rollout's waves on the calendar of its schedule."""

from types import SimpleNamespace

import pytest

from fieldwave.design.calendar import Schedule
from fieldwave.study.wave_periods import wave_periods
from tests.support.field import day

MONDAYS = {"cron": "0 9 * * 1"}


@pytest.mark.parametrize(
    ("schedule", "days", "places", "off_schedule"),
    [
        (MONDAYS, [0], [0], False),
        (MONDAYS, [0, 9, 14, 21], [0, 1, 2, 3], False),  # two days late, and still in its week
        (MONDAYS, [0, 7, 28, 35], [0, 1, 4, 5], False),
        (MONDAYS | {"skip": ["2026-03-16"]}, [0, 7, 21, 28], [0, 1, 3, 4], False),
        ({"cron": "0 9 * * *"}, [0, 7, 15, 21], [0, 1, 2, 3], True),
    ],
)
def test_slots_without_a_wave_count_if_the_waves_keep_the_pace(schedule, days, places, off_schedule):
    waves = [SimpleNamespace(entry=SimpleNamespace(time=day(number))) for number in days]
    design, clock = SimpleNamespace(schedule=Schedule(**schedule)), SimpleNamespace(latest=lambda entry: entry.time)
    found = wave_periods(SimpleNamespace(waves=waves, design=design, clock=clock))
    assert (found.places.tolist(), found.off_schedule) == (places, off_schedule)
