"""What an open wave still waits for."""

from datetime import datetime
from math import lgamma

import numpy as np

from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.storage.ledger.entries import FileRead
from fieldwave.study.state import Standing, Study, Wave

ALARM = 0.001  # silence that is less likely than this is taken for a list that was never sent
COVERING = 0.9  # of the people in an earlier export, arm by arm, a later one must have so many


def local_time(study: Study, moment: datetime) -> str:
    if schedule := study.design.schedule:
        moment = moment.astimezone(schedule.zone)
    return f"{moment:%Y-%m-%d %H:%M %Z}"


def obstacle(study: Study, wave: Wave, now: datetime) -> str | None:
    """What the wave waits for, in words that follow "Waiting for"; None if it can be closed."""
    design = study.design
    end = study.window_end(wave)
    if design.outcome.window and now < end:
        return f"wave {wave.number}'s outcome window, which ends {local_time(study, end)}"

    pending = study.outcomes.pending[wave.rows] & ~_given_up(study, wave)
    if pending.any() and design.outcome.silence == "pending":
        outcomes = f"{pending.sum():,} of wave {wave.number}'s {wave.size:,} outcomes"
        absent = [design.arms[arm] for arm in silent_arms(study, wave)]
        if absent and not pending.all():
            return f"{outcomes} (none yet for arm {', '.join(absent)}: was its list sent?)"
        return outcomes

    may_change = pending.any() or design.export.combine != "refuse"
    if design.outcome.window and may_change and (lacking := _lacking(study, wave, silent=bool(pending.any()))):
        close = Command("close", options=(Option("wave", wave.number),))
        return Phrase(f"an export made after {local_time(study, end)}{lacking}, or for ", close)
    return None


def _given_up(study: Study, wave: Wave) -> Bools:
    """The wave's units that nobody should contact or report on any more, so that it does not wait for them."""
    unit = study.assignments["unit"][wave.rows]
    standing = study.units["standing"][unit]
    given_up = standing == Standing.ERASED
    if wave.lists and wave.lists.withheld:
        given_up |= np.isin(unit, wave.lists.withheld) & (standing == Standing.OPTED_OUT)
        given_up |= np.isin(unit, wave.lists.unlisted)
    return np.asarray(given_up)


def _lacking(study: Study, wave: Wave, *, silent: bool) -> str | None:
    """How the exports from after the window fall short of showing that nobody else responded."""
    number = wave.number
    exports = [entry for entry in study.files if entry.body.complete and number in entry.body.settles]
    fresh = {each.body.name: each.body for each in exports if study.clock.exported(each) >= study.window_end(wave)}
    stale = [each.body for each in exports if study.clock.exported(each) < study.window_end(wave)]
    if not fresh:
        return f", when wave {number}'s window ended"

    def settled(export: FileRead) -> Ints:
        by_arm = export.settles[number]
        return np.pad(by_arm, (0, len(study.design.arms) - len(by_arm)))

    covered = np.sum([settled(export) for export in fresh.values()], axis=0)
    latest = list(fresh.values())[-1]
    if silent and latest.under_way[number]:
        return f" in which none of wave {number}'s units is still under way"
    if not covered.any() and not _could_all_be_silent(study, wave):
        return f" that has rows of wave {number} (was it sent?)"
    fuller = [export.name for export in stale if (covered < COVERING * settled(export)).any()]
    if fuller and not study.design.export.incremental:
        return f" that brings {fuller[-1]} up to date"
    return None


def silent_arms(study: Study, wave: Wave) -> list[int]:
    """The wave's arms for which no row has come."""
    arm = study.assignments["arm"][wave.rows]
    heard = arm[~study.outcomes.pending[wave.rows]]
    return [int(each) for each in np.setdiff1d(arm, heard)]


def silence_chance(study: Study, units: int, arm: int | None = None) -> float:
    """The beta-binomial chance of no row from so many units, at the rate of closed waves; 0 if there are none."""
    rows = study.rows_of(study.closed_waves)
    if arm is not None:
        rows = rows[study.assignments["arm"][rows] == arm]
    if not len(rows):
        return 0.0
    heard = int(study.measure(0).heard[rows].sum())
    a = 1 + heard
    b = 1 + len(rows) - heard
    return float(np.exp(lgamma(b + units) + lgamma(a + b) - lgamma(b) - lgamma(a + b + units)))


def _could_all_be_silent(study: Study, wave: Wave) -> bool:
    return bool(study.outcomes.pending[wave.rows].all()) and silence_chance(study, wave.size) >= ALARM
