"""The declared stopping rules, for the live study and for simulated ones."""

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools
from fieldwave.methods.cells import Cells
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Normal, Question


def leader_is_clear(engine: Engine, past: Cells) -> Bools:
    design = engine.design
    if not design.stop or design.stop.prob_best is None:
        return np.zeros(past.n.shape[:-2], bool)
    return np.asarray(engine.prob_best(past).max(-1) >= design.stop.prob_best)


def beats_control(design: Design, contrasts: Normal) -> Bools:
    """Whether any treatment's confidence sequence, with the error shared among them, lies beyond the margin."""
    if not design.stop or not design.stop.beats_control:
        return np.zeros(contrasts.waves.shape[:-1], bool)
    level = 1 - (1 - design.analysis.level) / (len(design.arms) - 1)
    found = contrasts.infer(Question(level, anytime=True))
    margin = design.analysis.margin
    beyond = found.ci_high < margin if design.outcome.better == "lower" else found.ci_low > margin
    return np.asarray((beyond & (np.array(design.arms) != design.reference)).any(-1))
