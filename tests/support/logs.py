"""Simulated logs, as a study team would hand them over."""

import numpy as np
import pandas as pd

import fieldwave
from fieldwave.analysis.case import Case
from fieldwave.analysis.read_log import Columns, LogFile
from fieldwave.analysis.request import Request
from fieldwave.reports.about import About
from tests.support.simulations import rollouts

CHANCES = np.array([[1 / 3] * 3, [0.2, 0.5, 0.3], [0.15, 0.25, 0.6], [0.1, 0.3, 0.6], [0.3, 0.1, 0.6]])


def log(seed=0, size=300, chances=CHANCES, means=(0.2, 0.3, 0.45), sd=None, arms="abc"):
    random = np.random.default_rng(seed)
    wave = np.repeat(np.arange(len(chances)), size)
    arm = (random.random(len(wave))[:, None] > chances[wave].cumsum(1)).sum(1)
    mean = np.array(means)[arm]
    outcome = (random.random(len(wave)) < mean) * 1 if sd is None else mean + sd * random.standard_normal(len(wave))
    frame = pd.DataFrame({"wave": wave + 1, "arm": np.array(list(arms))[arm], "y": outcome, "p": chances[wave, arm]})
    return frame.assign(**{f"p_{name}": chances[wave, index] for index, name in enumerate(arms)})


def analyze(frame, **options):
    return fieldwave.analyze(frame, **{"outcome": "y", "arm": "arm", "wave": "wave"} | options)


def case(frame, **columns):
    """An analysis against the first arm that computes only what is asked for, and so is quick to repeat."""
    found = LogFile(frame, Columns("arm", "wave", "y", **columns)).log()
    return Case(found, Request(about=About("simulated", "y", found.binary, lower=False), reference=0))


def row(result, method, arm="b", table="contrasts"):
    return getattr(result, table).set_index(["method", "arm"]).loc[method, arm]


def long_panel(units=40, periods=10, effect=1.0):
    unit, wave = np.indices((units, periods)).reshape(2, -1)
    since = wave - np.where(unit % 2, 4 + unit % 3, 99)
    outcome = rollouts.past_panel(units, periods).ravel() + effect * ((since >= 0) + 0.5 * (since >= 1))
    return pd.DataFrame({"id": unit, "wave": wave, "outcome": outcome, "on": (since >= 0) * 1, "lag": (since >= 1) * 1})
