"""A staggered rollout: one panel is observed in every wave, and a list names the units that start treatment."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel.adaptive import panel_of, precise_enough, steering_half
from fieldwave.methods.panel.timing import assigned_timing
from fieldwave.methods.panel.twoway import Panel
from fieldwave.study.history import history
from fieldwave.study.state import Study, Wave
from fieldwave.study.wave_periods import WavePeriods, wave_periods
from fieldwave.tasks.kinds.base import Kind

if TYPE_CHECKING:
    import pandas as pd

    from fieldwave.analysis.request import Request
    from fieldwave.planning.request import PlanRequest
    from fieldwave.reports.results.plan import Plan
    from fieldwave.reports.results.report import Report


class Rollout(Kind):
    def pool(self, study: Study) -> Ints:
        """The first wave's members are the panel."""
        free = study.free_units
        return free[study.times_listed[free] > 0] if study.waves else free

    def listed(self, study: Study, wave: Wave) -> Bools:
        return np.asarray(_start_waves(study, wave) == wave.number)

    def more_lists(self, study: Study, wave: Wave, everyone: "pd.DataFrame") -> "dict[str, pd.DataFrame]":
        import pandas as pd

        panel = everyone.copy()
        started = pd.array(_start_waves(study, wave)[everyone.index], dtype="Int64")
        panel.insert(4, "started", started, allow_duplicates=True)  # after the id, wave, arm and propensity
        return {"panel.csv": panel}

    def more_data(self, study: Study) -> dict[str, Any]:
        arm = study.assignments["arm"][study.rows_of(study.waves)]
        period = np.repeat(wave_periods(study).places + 1, [wave.size for wave in study.waves])
        return {"treated": (arm != study.design.reference_index).astype(int), "period": period}

    def cannot_amend(self, study: Study, keys: list[str]) -> str | None:
        return "a rollout's plan is fixed" if any(key.startswith(("rule", "waves")) for key in keys) else None

    def reason_to_stop(self, study: Study) -> str | None:
        settings = study.engine.parameters
        if not study.open_waves and precise_enough(_panel(study), settings.lags, settings.target_se):
            return "the target precision is reached"
        return None

    def analyse(self, study: Study, request: "Request") -> "Report":
        from fieldwave.analysis.panel import estimate_panel

        if request.reference != study.design.reference_index:
            raise InputError("A rollout compares treatment with its control.", "Leave out the reference.")
        if request.all_waves:
            raise InputError(Phrase("A rollout holds no wave back, so it has no use for ", Option("all_waves"), "."))
        settings = study.engine.parameters
        about = request.about
        # Stopping on precision looks at no effect, so it needs the split sample but no confidence sequence.
        if study.stopped and study.stopped.planned and not study.open_waves:
            about = replace(about, sequential="")
        turned = _panel(study)
        panel = Panel(turned.outcome * about.sign, turned.treated)
        periods = [str(wave.number) for wave in study.waves]
        calendar = wave_periods(study)
        timing = assigned_timing(panel.treated, calendar.places)
        question = Question(request.level, request.margin, anytime=bool(about.sequential))
        variance_from = ~steering_half(len(panel.outcome)) if settings.target_se else None
        result = estimate_panel(panel, timing, periods, settings.lags, question, about, variance_from)
        return replace(result, warnings=[*request.warnings, *_about_the_schedule(calendar), *result.warnings])

    def plan(self, design: Design, request: "PlanRequest") -> "Plan":
        from fieldwave.planning.rollout import plan_rollout

        return plan_rollout(design, request)


def _about_the_schedule(calendar: WavePeriods) -> list[str]:
    if calendar.off_schedule:
        return ["Most waves came later than the schedule's next slot, so time since the start is counted in waves."]
    empty = int(calendar.places[-1]) + 1 - len(calendar.places)
    if empty:
        return [f"The schedule had {counted(empty, 'slot')} with no wave. Time since the start includes such slots."]
    return []


def _panel(study: Study) -> Panel:
    """With outcomes turned so that higher is better."""
    return panel_of(history(study, study), study.design.reference_index)


def _start_waves(study: Study, wave: Wave) -> Floats:
    """The wave in which each of this wave's units started treatment; NaN if it has not."""
    first = np.full(study.unit_count, np.nan)
    for each in reversed(study.waves[: study.waves.index(wave) + 1]):
        treated = study.assignments["arm"][each.rows] != study.design.reference_index
        first[study.assignments["unit"][each.rows][treated]] = each.number
    return np.asarray(first[study.assignments["unit"][wave.rows]])
