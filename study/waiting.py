"""What an open wave still waits for."""

from datetime import datetime
from math import lgamma
from typing import Any

import numpy as np

from fieldwave.methods.arrays import Ints
from fieldwave.study.state import ERASED, Study, Wave

ALARM = 0.001
COVERING = 0.9  # of the people in an earlier export, arm by arm, a later one must have so many


def local(study: Study, moment: datetime) -> str:
    schedule = study.design.schedule
    return f"{moment.astimezone(schedule.zone) if schedule else moment:%Y-%m-%d %H:%M %Z}"


def obstacle(study: Study, wave: Wave, now: datetime) -> str | None:
    """What an open wave still waits for, if anything."""
    design, end = study.design, study.window_end(wave)
    pending = study.outcomes.pending[wave.rows] & (
        study.units["standing"][study.assignments["unit"][wave.rows]] != ERASED
    )
    if design.outcome.window and now < end:
        return f"wave {wave.number}'s outcome window, which ends {local(study, end)}"
    if pending.any() and design.outcome.silence == "pending":
        absent = [design.arms[arm] for arm in silent_arms(study, wave)] if not pending.all() else []
        hint = f" (none yet for arm {', '.join(absent)}: was its list sent?)" if absent else ""
        return f"{pending.sum():,} of wave {wave.number}'s {wave.size:,} outcomes{hint}"
    if design.outcome.window and (pending.any() or design.mapping.combine != "refuse"):
        lacking = _lacking(study, wave, pending.any())
        return (
            lacking
            and f"an export made after {local(study, end)}{lacking}, or for `fieldwave close --wave {wave.number}`"
        )
    return None


def _lacking(study: Study, wave: Wave, silent: bool) -> str | None:
    """How the exports from after the window fall short of showing that nobody else responded."""
    key = str(wave.number)
    arms = len(study.design.arms)
    fresh = {}
    stale = []
    for body in (entry.body for entry in study.ledger.of_kind("file") if entry.body["complete"]):
        if key in body["settles"] and datetime.fromisoformat(body["exported"]) >= study.window_end(wave):
            fresh[body["name"]] = body
        elif key in body["settles"]:
            stale.append(body)

    def settled(body: dict[str, Any]) -> Ints:
        return np.pad(body["settles"][key], (0, arms - len(body["settles"][key])))

    if not fresh:
        return f", when wave {key}'s window ended"
    covered = np.sum([settled(body) for body in fresh.values()], axis=0)
    if silent and list(fresh.values())[-1]["under_way"][key]:
        return f" in which none of wave {key}'s units is still under way"
    if not covered.any() and not _could_all_be_silent(study, wave):
        return f" that has rows of wave {key} (was it sent?)"
    older = [body["name"] for body in stale if (covered < COVERING * settled(body)).any()]
    return f" that brings {older[-1]} up to date" if older and not study.design.mapping.incremental else None


def silent_arms(study: Study, wave: Wave) -> list[int]:
    arm = study.assignments["arm"][wave.rows]
    return [int(each) for each in np.setdiff1d(arm, arm[~study.outcomes.pending[wave.rows]])]


def silence_chance(study: Study, units: int, arm: int | None = None) -> float:
    """The beta-binomial chance of no row from so many units, at the rate of closed waves; 0 if there are none."""
    rows = study.rows_of(study.closed_waves)
    rows = rows if arm is None else rows[study.assignments["arm"][rows] == arm]
    if not len(rows):
        return 0.0
    a = 1 + int(study.measure(0).heard[rows].sum())
    b = 2 + len(rows) - a
    return float(np.exp(lgamma(b + units) + lgamma(a + b) - lgamma(b) - lgamma(a + b + units)))


def _could_all_be_silent(study: Study, wave: Wave) -> bool:
    return bool(study.outcomes.pending[wave.rows].all()) and silence_chance(study, wave.size) >= ALARM
