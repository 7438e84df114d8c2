"""Close the waves whose outcomes are in. Only closed waves steer."""

from typing import Literal

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.storage.ledger.entries import WaveClosed
from fieldwave.study.session import Session
from fieldwave.study.state import Study, Wave
from fieldwave.study.waiting import ALARM, obstacle, silence_chance, silent_arms


def close_waves(session: Session) -> list[str]:
    """Returns a note for each wave that it closed."""
    notes = []
    for wave in session.study.open_waves:
        study = session.study
        if obstacle(study, wave, session.now) is not None:
            continue
        silence = study.design.outcome.silence
        if silence != "pending":
            _require_every_arm(study, wave)
        silent = int(study.outcomes.pending[wave.rows].sum())
        counted_as: Literal["zero", "missing"] = "zero" if silence == "zero" else "missing"
        session.append(WaveClosed(wave=wave.number, silence=counted_as, silent=silent))
        session.commit()
        rest = f"; {silent:,} silent count as {counted_as}" if silent else ""
        notes.append(f"Wave {wave.number} is complete{rest}.")
    return notes


def _require_every_arm(study: Study, wave: Wave) -> None:
    """A list that was never uploaded would otherwise count as an arm that nobody answered."""
    design = study.design
    leaders, index = study.leaders(study.assignments["unit"][wave.rows])
    arms = np.empty(len(leaders), int)
    arms[index] = study.assignments["arm"][wave.rows]
    heard = len(np.unique(index[~study.outcomes.pending[wave.rows]]))
    if not heard:
        return
    for arm in silent_arms(study, wave):
        size = int((arms == arm).sum())
        # The chance that every row fell in the other arms, and the chance of none at this arm's earlier rate.
        by_chance = float(np.prod(1 - size / np.arange(len(arms), len(arms) - heard, -1)))
        as_usual = silence_chance(study, size, arm)
        unlikely = max(by_chance, as_usual) < ALARM / len(design.active)
        everyone_else = heard == len(arms) - size and heard > 1 and not design.export.responders_only
        if unlikely or everyone_else:
            raise _never_uploaded(wave.number, design.arms[arm], counted(size, design.roster.noun), heard)


def _never_uploaded(wave: int, arm: str, size: str, heard: int) -> InputError:
    as_zero = Command("close", options=(Option("wave", wave), Option("silence", "zero")))
    return InputError(
        f"Wave {wave}: no row has come for any of the {size} of arm '{arm}', but {heard:,} have for the other "
        "arms. Was its list never uploaded?",
        Phrase(
            "Send it and export again. If it did go out, run ",
            as_zero,
            "; if it never will, `",
            Option("silence", "missing"),
            "`.",
        ),
    )
