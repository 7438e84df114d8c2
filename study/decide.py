"""Issue, wait or finish: a pure function of the ledger and the time, so that a repeated run repeats nothing."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from fieldwave.design.messages import counted
from fieldwave.study.state import Study, Wave
from fieldwave.study.waiting import local, obstacle

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Decision(NamedTuple):
    action: Literal["issue", "wait", "finish"]
    message: str
    overdue: bool = False  # with "issue": reuse the last wave's probabilities


def decide(study: Study, now: datetime) -> Decision:
    design, waves, schedule = study.design, study.waves, study.design.schedule
    exhausted = bool(waves) and not design.roster.top_ups and not len(study.pool)
    if study.stopped or len(waves) >= design.waves.count or exhausted:
        if study.open_waves:
            late = [wave for wave in study.open_waves if design.outcome.window and study.window_end(wave) < now]
            return _waiting(study, study.open_waves, now, overdue=bool(late))
        why = " early" if study.stopped else "" if len(waves) >= design.waves.count else ", as the roster is used up,"
        return Decision("finish", f"Finished{why} after {counted(len(waves), 'wave')}.")
    number = len(study.all_waves) + 1
    if study.paused:
        return Decision("wait", f"Paused before wave {number}. `fieldwave resume` continues.")
    late = study.open_waves
    if schedule:
        due = schedule.next_slot(waves[-1].entry.time if waves else LONG_AGO) if waves or schedule.start else now
        if now < due or schedule.skips(now):
            return Decision("wait", f"Wave {number} is due {local(study, schedule.next_slot(now))}.")
        late = [wave for wave in late if study.window_end(wave) <= due]
    if late and not (schedule and schedule.when_overdue == "reuse"):
        return _waiting(study, late, now, overdue=schedule is not None)
    if design.roster.top_ups and study.ledger.of_kind("roster"):
        have = len(study.leaders(study.pool)[0])
        last = len(waves) + 1 == design.waves.count
        if have < (need := 1 if last else design.waves.sizes[len(waves)]):
            return Decision("wait", f"Waiting for {need - have:,} more units on the roster, for wave {number}.", True)
    return Decision("issue", f"Wave {number} is due.", overdue=bool(late))


def _waiting(study: Study, waves: list[Wave], now: datetime, *, overdue: bool) -> Decision:
    reasons = [obstacle(study, wave, now) or f"the next run to close wave {wave.number}" for wave in waves]
    return Decision("wait", f"Waiting for {'; and for '.join(reasons)}.", overdue)
