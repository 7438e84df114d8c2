"""What the rule `targeted` earned in each wave, how it used its slots, and what more room or other weights would do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.sections.averages import Averages
from fieldwave.analysis.sections.gains import Gains
from fieldwave.analysis.sections.opening import Opening, finding, per_person
from fieldwave.analysis.slot_gains import ALL_WAVES, SlotGains
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.draw.capacity import UNLIMITED, Capacity
from fieldwave.methods.policies.cohorts import Cohort
from fieldwave.methods.policies.forecast import forecast
from fieldwave.methods.policies.gains import Rival
from fieldwave.methods.rules import targeted
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Figure, Heading, Note, Paragraph, Table
from fieldwave.study.draws import Draws
from fieldwave.study.history import history, open_arms
from fieldwave.study.state import Study

SAMPLE = 5000  # members on whom other capacities and weights are tried
ROOMS = (1, 1.25, 1.5, 2, 3)
WEIGHTS = (1 / 3, 2 / 3, 1, 1.5, 3)
SCHEDULE = "the best schedule that treats everyone alike"


@dataclass(frozen=True)
class Slots(Computed):
    fields = ("slot_gains", "deployment", "slots", "capacity_curve", "equity")
    replaces = (Opening, Averages, Gains)

    slot_gains: pd.DataFrame  # over each rival, in each wave
    deployment: pd.DataFrame  # over random slots, beside the prediction
    slots: pd.DataFrame
    capacity_curve: pd.DataFrame | None
    equity: pd.DataFrame | None
    conclusions: list[str]
    fragile: list[Rival]  # those whose comparison a handful of units carry
    about: About
    level: float

    @classmethod
    def of(cls, case: Case) -> Self | None:
        study = case.study
        if study is None or study.engine.kind != "targeted":
            return None
        gains = SlotGains(study, case.request)
        capacity_curve = equity = None
        if case.log.outcome.n.any():
            alternatives = _Alternatives(study)
            capacity_curve = alternatives.capacity_curve()
            equity = alternatives.equity()
        return cls(
            slot_gains=gains.table,
            deployment=gains.beside_predictions(),
            slots=_use_of_slots(study).assign(untargeted_share=gains.latest_schedule()),
            capacity_curve=capacity_curve,
            equity=equity,
            conclusions=_conclusions(case, gains),
            fragile=[rival for rival, found in gains.overall.items() if found.fragile],
            about=case.about,
            level=case.request.level,
        )

    def sentences(self) -> list[str]:
        return self.conclusions

    def warnings(self) -> list[str]:
        return [
            f"A handful of {self.about.noun}s carry the comparison with “{rival.value}”, so its interval is wide and "
            "the estimate alone means little."
            for rival in self.fragile
        ]

    def headline(self) -> list[pd.DataFrame]:
        return [self._overall(), self.deployment] if len(self._overall()) else [self.deployment]

    def _overall(self) -> pd.DataFrame:
        return self.slot_gains[self.slot_gains["wave"] == ALL_WAVES].drop(columns="wave")

    def _earned(self) -> Iterator[Block]:
        from fieldwave.reports.figures import policy as figures

        by_wave = self.slot_gains[self.slot_gains["wave"] != ALL_WAVES]
        predicted = self.deployment[self.deployment["wave"] != ALL_WAVES]
        scale, unit = (100, "Change, percentage points") if self.about.binary else (1, "Change in the outcome")
        scaled = by_wave.assign(**{name: scale * by_wave[name] for name in ("estimate", "ci_low", "ci_high")})
        rivals = {str(name): rows for name, rows in scaled.groupby("against", sort=False)}
        yield Table(self._overall())
        yield Note(
            "The best untargeted schedule fills the slots that did best in earlier waves, within the same capacity, "
            "without regard to who is called. Only a lead over it is a gain from targeting. These are changes for a "
            f"{self.about.noun} that follows the policy. Those drawn for exploration do not, so the study as a whole "
            "saw less."
        )
        yield Figure(
            figures.gains_by_wave(rivals, predicted.assign(predicted=scale * predicted["predicted"]), unit),
            f"The deployed policy in each wave, with {wording.percent(self.level)} intervals. "
            "A measured change that falls away from the prediction is a sign of drift.",
        )
        yield Table(by_wave, folded="Each wave, against each rival")
        yield Table(self.deployment, folded="Against random slots, beside the prediction")

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures import policy as figures

        yield Heading("What targeting earned")
        if len(self._overall()):
            yield from self._earned()
        else:
            yield Paragraph("No targeted wave has outcomes for all of its slots yet.")
        yield Heading("Use of the slots", level=3)
        yield Figure(figures.slots(self.slots), "Calls in the latest wave. Slots that share a limit all show it.")
        if self.capacity_curve is not None or self.equity is not None:
            yield Figure(
                figures.alternatives(self.capacity_curve, self.equity),
                "The model's predictions of the change against random slots, for the latest wave's members. They are "
                "not measurements, and come from all outcomes so far, so they differ from those made beforehand.",
            )


def _conclusions(case: Case, gains: SlotGains) -> list[str]:
    """The gain from targeting itself comes first, as a lead over random slots needs only one good slot."""
    if not gains.overall:
        return []
    rows = {rival: found.row(case.request.overall) for rival, found in gains.overall.items()}
    lines = [_over_schedule(case, gains, rows.get(Rival.SCHEDULE))]
    if Rival.CONTROL in rows:
        lines.append(_over_control(case, gains, rows[Rival.CONTROL]))
    if Rival.RANDOM in rows and not np.isnan(rows[Rival.RANDOM]["se"]):
        change = wording.amount(rows[Rival.RANDOM], case.about, case.request.level)
        lines.append(
            f"Against slots drawn at random the change was {change}. That includes the effect of using slots that are "
            "better for everyone, which needs no targeting."
        )
    single = finding(case) + per_person(case)
    return [*lines, f"Among single slots: {single[0].lower()}{single[1:]}"]


def _shown(row: dict[str, Any], about: About) -> int:
    """1 if the interval shows that the policy is better, −1 if worse, and otherwise 0."""
    return about.sign * (int(row["ci_low"] > 0) - int(row["ci_high"] < 0))


def _over_schedule(case: Case, gains: SlotGains, row: dict[str, Any] | None) -> str:
    schedule = f"{SCHEDULE} within the capacity" if gains.limited else SCHEDULE
    if row is None:
        return f"The gain from targeting is not measured: outcomes are lacking for the slots of {schedule}."
    if not gains.departs_from(Rival.SCHEDULE):
        return f"There was no gain from targeting: the rule chose the same slots as {schedule}."
    if np.isnan(row["se"]):
        return "The gain from targeting is not measured: the outcomes of the targeted waves do not vary."
    answers = {1: "Targeting helps", 0: "The data show no gain from targeting", -1: "Targeting did harm"}
    change = wording.amount(row, case.about, case.request.level)
    return (
        f"{answers[_shown(row, case.about)]}: against {schedule}, calling each {case.about.noun} in its targeted "
        f"slot changed “{case.about.outcome}” by {change}."
    )


def _over_control(case: Case, gains: SlotGains, row: dict[str, Any]) -> str:
    everyone = "everyone who can have it" if gains.control_is_barred() else "everyone"
    control = f"the control, “{gains.control}”, for {everyone}"
    caveat = " The capacity would not allow that schedule." if gains.control_exceeds_capacity() else ""
    if not gains.departs_from(Rival.CONTROL):
        return f"There was no gain over {control}: that is what the rule chose.{caveat}"
    if np.isnan(row["se"]):
        return f"The gain over {control} is not measured.{caveat}"
    answers = {1: "The policy did better than", 0: "The data show no gain over", -1: "The policy did worse than"}
    change = wording.amount(row, case.about, case.request.level)
    return f"{answers[_shown(row, case.about)]} {control}: the change was {change}.{caveat}"


def _use_of_slots(study: Study) -> pd.DataFrame:
    """The latest wave's calls, against the tighter of each slot's own limit and its group's."""
    capacity = Capacity.of(study.design)
    calls = np.bincount(Draws(study, study.waves[-1:]).column("arm"), minlength=len(study.design.arms))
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
        draws = Draws(study, [wave])
        sample = slice(None, None, -(-len(draws) // SAMPLE))
        self.study = study
        self.sampled = len(draws.wave[sample])
        self.wave_size = len(draws)
        self.floor = study.floor(wave)
        self.groups = study.engine.parameters.group_weights
        self.cohort = Cohort(
            unit=draws.who[sample],
            codes=draws.codes[sample],
            stratum=draws.column("stratum")[sample],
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
