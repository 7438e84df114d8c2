"""What the rule `targeted` earned in each wave, how it used its slots, and what more room or other weights would do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.sections.averages import Averages
from fieldwave.analysis.sections.gains import Gains
from fieldwave.analysis.sections.opening import Opening, finding
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.draw.capacity import UNLIMITED, Capacity
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.inference.adjust import predictions
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.cohorts import Cohort
from fieldwave.methods.policies.forecast import forecast
from fieldwave.methods.policies.value import gain_scores, weighted_value
from fieldwave.methods.rules import targeted
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Figure, Heading, Note, Paragraph, Table
from fieldwave.study.history import history, open_arms
from fieldwave.study.state import Study

SAMPLE = 5000  # members on whom other capacities and weights are tried
ROOMS = (1, 1.25, 1.5, 2, 3)
WEIGHTS = (1 / 3, 2 / 3, 1, 1.5, 3)
MEASURED = ("estimate", "se", "ci_low", "ci_high")
ALL_WAVES = "all"


@dataclass(frozen=True)
class Slots(Computed):
    fields = ("deployment", "slots", "capacity_curve", "equity")
    replaces = (Opening, Averages, Gains)

    deployment: pd.DataFrame  # the gain in each wave
    slots: pd.DataFrame
    capacity_curve: pd.DataFrame | None
    equity: pd.DataFrame | None
    conclusions: list[str]
    level: float

    @classmethod
    def of(cls, case: Case) -> Self | None:
        study = case.study
        if study is None or study.engine.kind != "targeted":
            return None
        gains, overall = _gains_by_wave(case, study)
        conclusions = _conclusions(case, overall) if overall else []
        capacity_curve = equity = None
        if case.log.outcome.n.any():
            alternatives = _Alternatives(study)
            capacity_curve = alternatives.capacity_curve()
            equity = alternatives.equity()
        return cls(gains, _use_of_slots(study), capacity_curve, equity, conclusions, case.request.level)

    def sentences(self) -> list[str]:
        return self.conclusions

    def headline(self) -> list[pd.DataFrame]:
        return [self.deployment]

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures import policy as figures

        yield Heading("What targeting earned")
        if len(self.deployment):
            yield Figure(
                figures.gains_by_wave(self.deployment[self.deployment["wave"] != ALL_WAVES]),
                f"The deployed policy against slots drawn at random, with {wording.percent(self.level)} intervals. "
                "A measured gain that falls away from the prediction is a sign of drift.",
            )
            yield Table(self.deployment)
            yield Note(
                "These are gains for a unit that follows the policy. Units drawn for exploration do not, so the "
                "study as a whole gained less."
            )
        else:
            yield Paragraph("No targeted wave is complete yet.")
        yield Heading("Use of the slots", level=3)
        yield Figure(figures.slots(self.slots), "Calls in the latest wave. Slots that share a limit all show it.")
        if self.capacity_curve is not None or self.equity is not None:
            yield Figure(
                figures.alternatives(self.capacity_curve, self.equity),
                "The model's predictions for the latest wave's members, not measurements. They come from all "
                "outcomes so far, so they differ from what was predicted beforehand.",
            )


def _conclusions(case: Case, overall: dict[str, float]) -> list[str]:
    earned = wording.amount(overall, case.about, case.request.level)
    single = finding(case)
    return [
        f"Calling each unit in its targeted slot changed “{case.about.outcome}” by {earned} "
        "against slots drawn at random.",
        f"Among single slots: {single[0].lower()}{single[1:]}",
    ]


def _gains_by_wave(case: Case, study: Study) -> tuple[pd.DataFrame, dict[str, float] | None]:
    """The predicted and measured gain of each targeted wave, and the measured gain of all, if any has one."""
    log = case.log
    explained = 0 if log.covariates is None else predictions(log)
    outcome = np.where(log.outcome.n > 0, log.outcome.mean - explained, np.nan)
    one_look = replace(case.request.overall, anytime=False)
    rows, scores, predicted = [], [], []
    for place, wave in enumerate(study.closed_waves):
        if wave.drawn.notes.predicted_gain is None:
            continue
        profile = study.assignments["profile"][wave.rows]
        arm = study.assignments["arm"][wave.rows]
        own = gain_scores(study.weights(wave) / TOTAL, profile, arm, outcome[log.wave == place], study.floor(wave))
        scores.append(own)
        predicted.append(case.about.sign * wave.drawn.notes.predicted_gain)
        rows.append({"wave": str(wave.number), "predicted": predicted[-1], **_measured([own], one_look)})
    overall = None
    if any(map(len, scores)):
        overall = _measured(scores, case.request.overall)
        mean_predicted = np.average(predicted, weights=[len(each) for each in scores])
        rows.append({"wave": ALL_WAVES, "predicted": mean_predicted, **overall})
    return pd.DataFrame(rows, columns=["wave", "predicted", *MEASURED]), overall


def _measured(scores: list[Floats], question: Question) -> dict[str, float]:
    """The mean of some waves' scores."""
    if not any(map(len, scores)):
        return dict.fromkeys(MEASURED, np.nan)
    wave = np.repeat(np.arange(len(scores)), [len(each) for each in scores])
    found = weighted_value(np.concatenate(scores), wave, np.ones(len(wave))).infer(question)
    return {name: float(getattr(found, name)[0]) for name in MEASURED}


def _use_of_slots(study: Study) -> pd.DataFrame:
    """The latest wave's calls, against the tighter of each slot's own limit and its group's."""
    capacity = Capacity.of(study.design)
    calls = np.bincount(study.assignments["arm"][study.waves[-1].rows], minlength=len(study.design.arms))
    group_limit = capacity.shared[capacity.group]
    group_calls = capacity.by_group(calls * 1.0)[capacity.group]
    load = np.where(capacity.own <= group_limit, calls, group_calls)
    limit = np.minimum(capacity.own, group_limit)
    limit = np.where(limit < UNLIMITED, limit, np.nan)
    return pd.DataFrame(
        {"slot": study.design.arms, "calls": calls, "limit": pd.array(limit, dtype="Int64"), "share": load / limit}
    )


class _Alternatives:
    """The model's predictions for a sample of the latest wave's members, from all outcomes so far."""

    def __init__(self, study: Study) -> None:
        design = study.design
        wave = study.waves[-1]
        stride = -(-wave.size // SAMPLE)
        rows = study.rows_of([wave])[::stride]
        self.study = study
        self.sampled = len(rows)
        self.wave_size = wave.size
        self.floor = study.floor(wave)
        self.groups = study.engine.parameters.group_weights
        self.cohort = Cohort(
            unit=study.assignments["unit"][rows],
            codes=study.codes[rows],
            stratum=study.assignments["stratum"][rows].astype(np.int64),
            available=open_arms(study) & np.isin(design.arms, design.active),
        )
        self.expected = forecast(history(study, study), self.cohort, design, study.engine.parameters.half_life)
        self.priorities = targeted.priorities(study.codebook, self.cohort.codes, self.groups)

    def _gains(self, room: float, priorities: Floats) -> Floats:
        """Each member's predicted gain, with `room` times the capacity."""
        design = self.study.design
        capacity = Capacity.of(design).scaled(room * self.sampled / self.wave_size)
        slots = targeted.best_slots(self.expected * priorities[:, None], self.cohort, capacity, self.floor)
        return design.outcome.sign * targeted.gains(self.expected, slots, self.cohort)

    def capacity_curve(self) -> pd.DataFrame | None:
        if not self.study.design.capacity:
            return None
        predicted = [self._gains(room, self.priorities).mean() for room in ROOMS]
        return pd.DataFrame({"capacity": ROOMS, "predicted": predicted})

    def equity(self) -> pd.DataFrame | None:
        rows = []
        for name, levels in self.groups.items():
            for level, in_use in levels.items():
                member = targeted.priorities(self.study.codebook, self.cohort.codes, {name: {level: 2.0}}) > 1
                for weight in sorted({*WEIGHTS, in_use}):
                    gain = self._gains(1, self.priorities * np.where(member, weight / in_use, 1))
                    row = {
                        "group": f"{name}: {level}",
                        "weight": weight,
                        "in_use": weight == in_use,
                        "group_gain": float(ratio(gain @ member, member.sum(), np.nan)),
                        "others_gain": float(ratio(gain @ ~member, (~member).sum(), np.nan)),
                    }
                    rows.append(row)
        return pd.DataFrame(rows) if rows else None
