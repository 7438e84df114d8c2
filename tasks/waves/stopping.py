"""Apply the design's declared stopping rule."""

import numpy as np

from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.panel.adaptive import panel_of, precise_enough
from fieldwave.methods.stopping import beats_control, leader_is_clear
from fieldwave.study.history import history
from fieldwave.study.log import study_log
from fieldwave.study.session import Session
from fieldwave.study.state import Study


def consider_stopping(session: Session) -> list[str]:
    study = session.study
    if study.stopped or not study.closed_waves or len(study.waves) >= study.design.waves.count:
        return []
    if not (reason := _reason(study)):
        return []
    session.append("finish", {"reason": f"Stopping rule: {reason}", "informed": True, "planned": True})
    session.commit()
    return [f"The stopping rule is met: {reason}."]


def _reason(study: Study) -> str | None:
    """The reason names no arm, because blinded staff may read it."""
    design, engine = study.design, Engine(study.design)
    if engine.kind == "rollout":
        panel = panel_of(history(study, study), design.reference_index)
        reached = not study.open_waves and precise_enough(panel, engine.parameters.lags, engine.parameters.target_se)
        return "the target precision is reached" if reached else None
    if not design.stop or len(study.closed_waves) < design.stop.after:
        return None
    if leader_is_clear(engine, study.running_statistics(engine)):
        return f"an arm's probability of being best has reached {design.stop.prob_best}"
    estimators = Estimators(study_log(study, study.closed_waves), design.reference_index)
    if estimators.default and np.any(beats_control(design, estimators.contrast(estimators.default))):
        return "an arm's confidence sequence shows that it beats the control"
    return None
