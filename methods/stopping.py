"""The declared stopping rules, for the live study and for simulated ones."""

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools
from fieldwave.methods.beliefs import Past
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.inference.verdict import BETTER, verdicts


def leader_is_clear(engine: Engine, past: Past) -> Bools:
    design = engine.design
    if not design.stop or design.stop.prob_best is None:
        return np.zeros(past.pooled.n.shape[:-2], bool)
    return np.asarray(engine.prob_best(past).max(-1) >= design.stop.prob_best)


def beats_control(design: Design, contrasts: Normal) -> Bools:
    """Whether the verdict on any treatment is "better", by the confidence sequences that the report would use."""
    if not design.stop or not design.stop.beats_control:
        return np.zeros(contrasts.waves.shape[:-1], bool)
    question = Question(design.analysis.level, design.analysis.margin, anytime=True)
    found = verdicts(contrasts, design.reference_index, design.outcome.sign, question)
    return np.asarray((found.verdict == BETTER).any(-1))
