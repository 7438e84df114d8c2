"""Close the waves whose outcomes are in. Only closed waves steer."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.study.session import Session
from fieldwave.study.state import Study, Wave
from fieldwave.study.waiting import ALARM, obstacle, silence_chance, silent_arms


def close_waves(session: Session) -> list[str]:
    notes = []
    for wave in session.study.open_waves:
        study = session.study
        if obstacle(study, wave, session.now) is None:
            silence = study.design.outcome.silence
            if silence != "pending":
                _require_every_arm(study, wave)
            silent = int(study.outcomes.pending[wave.rows].sum())
            session.append(
                "close", {"wave": wave.number, "silence": silence.replace("pending", "missing"), "silent": silent}
            )
            session.commit()
            notes.append(
                f"Wave {wave.number} is complete" + (f"; {silent:,} silent count as {silence}." if silent else ".")
            )
    return notes


def _require_every_arm(study: Study, wave: Wave) -> None:
    """A list that was never uploaded would otherwise count as an arm that nobody answered."""
    design, pending = study.design, study.outcomes.pending[wave.rows]
    leaders, index = study.leaders(study.assignments["unit"][wave.rows])
    arms = np.empty(len(leaders), int)
    arms[index] = study.assignments["arm"][wave.rows]
    heard = len(np.unique(index[~pending]))
    for arm in silent_arms(study, wave) if heard else []:
        size = int((arms == arm).sum())
        by_chance = float(np.prod(1 - size / np.arange(len(arms), len(arms) - heard, -1)))
        usual = silence_chance(study, size, arm)
        delivery_log = heard == len(arms) - size and not design.mapping.responders_only and heard > 1
        if delivery_log or max(by_chance, usual) < ALARM / len(design.active):
            raise InputError(
                f"Wave {wave.number}: no row has come for any of the {size:,} units of arm '{design.arms[arm]}', but "
                f"{heard:,} have for the other arms. Was its list never uploaded? Send it and export again. If it did "
                f"go out, run `fieldwave close --wave {wave.number} --silence zero`; if it never will, "
                "`--silence missing`."
            )
