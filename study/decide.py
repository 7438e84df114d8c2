"""Issue, wait or finish: a pure function of the ledger and the time, so that a repeated run repeats nothing."""

from datetime import datetime
from typing import Literal, NamedTuple

from fieldwave.design.calendar import Schedule
from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Ints
from fieldwave.storage.ledger.entries import RosterRead
from fieldwave.study.clock import LONG_AGO
from fieldwave.study.state import Study, Wave
from fieldwave.study.waiting import local_time, obstacle


class Decision(NamedTuple):
    action: Literal["issue", "wait", "finish"]
    message: str
    overdue: bool = False  # with "issue": reuse the last wave's probabilities


def decide(study: Study, pool: Ints, now: datetime) -> Decision:
    """`pool` holds the units that the next wave could draw."""
    if ending := _ending(study, pool, now):
        return ending
    number = len(study.all_waves) + 1
    if study.paused:
        return Decision("wait", Phrase(f"Paused before wave {number}. ", Command("resume"), " continues."))
    schedule = study.design.schedule
    late = study.open_waves
    if schedule:
        due = _due(study, schedule, now)
        if now < due or schedule.skips(now):
            return Decision("wait", f"Wave {number} is due {local_time(study, schedule.next_slot(now))}.")
        late = [wave for wave in late if study.window_end(wave) <= due]
    reuses = schedule is not None and schedule.when_overdue == "reuse"
    if late and not reuses:
        return _waiting(study, late, now, overdue=schedule is not None)
    if lacking := _units_to_come(study, pool):
        return Decision("wait", f"Waiting for {lacking:,} more units on the roster, for wave {number}.", overdue=True)
    return Decision("issue", f"Wave {number} is due.", overdue=bool(late))


def _ending(study: Study, pool: Ints, now: datetime) -> Decision | None:
    """The decision if no more waves are to come."""
    design = study.design
    if study.stopped:
        why = " early"
    elif len(study.waves) >= design.waves.count:
        why = ""
    elif study.waves and not design.roster.top_ups and not len(pool):
        why = ", as the roster is used up,"
    else:
        return None
    if not study.open_waves:
        return Decision("finish", f"Finished{why} after {counted(len(study.waves), 'wave')}.")
    past_window = any(study.window_end(wave) < now for wave in study.open_waves)
    return _waiting(study, study.open_waves, now, overdue=bool(design.outcome.window) and past_window)


def _due(study: Study, schedule: Schedule, now: datetime) -> datetime:
    if study.waves:
        return schedule.next_slot(study.clock.latest(study.waves[-1].entry))
    return schedule.next_slot(LONG_AGO) if schedule.start else now


def _units_to_come(study: Study, pool: Ints) -> int:
    """How many units the next wave waits for, where the roster is topped up. The last wave may be short."""
    design = study.design
    if not design.roster.top_ups or not study.ledger.of(RosterRead):
        return 0
    issued = len(study.waves)
    needed = 1 if issued + 1 == design.waves.count else design.waves.sizes[issued]
    leaders, _ = study.leaders(pool)
    return max(needed - len(leaders), 0)


def _waiting(study: Study, waves: list[Wave], now: datetime, *, overdue: bool) -> Decision:
    parts = []
    for wave in waves:
        parts += ["; and for ", obstacle(study, wave, now) or f"the next run to close wave {wave.number}"]
    return Decision("wait", Phrase("Waiting for ", *parts[1:], "."), overdue)
