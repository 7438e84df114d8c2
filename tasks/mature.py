"""Close the waves whose outcomes are in. Only closed waves steer."""

from datetime import datetime
from math import lgamma
from typing import Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Ints
from fieldwave.tasks.experiment import Experiment
from fieldwave.tasks.study import ERASED, Study, Wave

ALARM = 0.001
COVERING = 0.9  # of the people in an earlier export, arm by arm, a later one must have so many


def close_waves(experiment: Experiment) -> list[str]:
    notes = []
    for wave in experiment.study.open_waves:
        study = experiment.study
        if obstacle(study, wave, experiment.now) is None:
            silence = study.design.outcome.silence
            if silence != "pending":
                _require_every_arm(study, wave)
            silent = int(study.outcomes.pending[wave.rows].sum())
            experiment.append(
                "close", {"wave": wave.number, "silence": silence.replace("pending", "missing"), "silent": silent}
            )
            experiment.commit()
            notes.append(
                f"Wave {wave.number} is complete" + (f"; {silent:,} silent count as {silence}." if silent else ".")
            )
    return notes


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
        absent = [design.arms[arm] for arm in _silent_arms(study, wave)] if not pending.all() else []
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


def _silent_arms(study: Study, wave: Wave) -> list[int]:
    arm = study.assignments["arm"][wave.rows]
    return [int(each) for each in np.setdiff1d(arm, arm[~study.outcomes.pending[wave.rows]])]


def _silence_chance(study: Study, units: int, arm: int | None = None) -> float:
    """The beta-binomial chance of no row from so many units, at the rate of closed waves; 0 if there are none."""
    rows = study.rows_of(study.closed_waves)
    rows = rows if arm is None else rows[study.assignments["arm"][rows] == arm]
    if not len(rows):
        return 0.0
    a = 1 + int(study.measure(0).heard[rows].sum())
    b = 2 + len(rows) - a
    return float(np.exp(lgamma(b + units) + lgamma(a + b) - lgamma(b) - lgamma(a + b + units)))


def _could_all_be_silent(study: Study, wave: Wave) -> bool:
    return bool(study.outcomes.pending[wave.rows].all()) and _silence_chance(study, wave.size) >= ALARM


def _require_every_arm(study: Study, wave: Wave) -> None:
    """A list that was never uploaded would otherwise count as an arm that nobody answered."""
    design, pending = study.design, study.outcomes.pending[wave.rows]
    leaders, index = study.leaders(study.assignments["unit"][wave.rows])
    arms = np.empty(len(leaders), int)
    arms[index] = study.assignments["arm"][wave.rows]
    heard = len(np.unique(index[~pending]))
    for arm in _silent_arms(study, wave) if heard else []:
        size = int((arms == arm).sum())
        by_chance = float(np.prod(1 - size / np.arange(len(arms), len(arms) - heard, -1)))
        usual = _silence_chance(study, size, arm)
        delivery_log = heard == len(arms) - size and not design.mapping.responders_only and heard > 1
        if delivery_log or max(by_chance, usual) < ALARM / len(design.active):
            raise InputError(
                f"Wave {wave.number}: no row has come for any of the {size:,} units of arm '{design.arms[arm]}', but "
                f"{heard:,} have for the other arms. Was its list never uploaded? Send it and export again. If it did "
                f"go out, run `fieldwave close --wave {wave.number} --silence zero`; if it never will, "
                "`--silence missing`."
            )
