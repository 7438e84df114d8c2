"""Who took part: from the roster to an outcome, and how missing outcomes differ by arm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NotRequired, Self, TypedDict

import numpy as np
import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.screening import without_blank_waves
from fieldwave.design.messages import those_that_apply
from fieldwave.methods.arrays import ratio
from fieldwave.methods.inference.attrition import Bounds, lee_bounds, missing_unequally
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Heading, Note, Paragraph, Stage, Stages, Table
from fieldwave.study.state import INELIGIBLE, Standing, Study


class Flow(TypedDict):
    """The first four count the roster's units, and the next four their assignments. The rest are given unless 0."""

    roster: int
    ineligible: int
    opted_out: int
    not_drawn: int
    assigned: int
    observed: int
    pending: int
    missing: int
    set_aside: NotRequired[int]  # units that were never drawn because of a fault in their row
    opted_out_later: NotRequired[int]  # those of `opted_out` who had been drawn by then
    withheld: NotRequired[int]  # assignments that were taken off their lists, and stay in their arms


@dataclass(frozen=True)
class Participants(Computed):
    fields = ("flow", "attrition")

    flow: Flow | None  # of one of our own studies
    later: list[str]  # what became of units after they were drawn, besides opting out
    attrition: pd.DataFrame | None  # if any outcome is missing
    observed: int
    unit: str
    level: float

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls(
            flow=_flow(case.study) if case.study else None,
            later=_later(case.study) if case.study else [],
            attrition=_attrition(case),
            observed=int(case.log.tally.totals.n.sum()),
            unit=case.about.unit,
            level=case.request.level,
        )

    def warnings(self) -> list[str]:
        if self.attrition is not None and self.attrition["p_adjusted"].min() < 1 - self.level:
            return [
                "Outcomes are missing more often in some arms than in others. Read the contrasts with their Lee bounds."
            ]
        return []

    def blocks(self) -> Iterator[Block]:
        yield Heading("Participants")
        if self.flow:
            yield _stages(self.flow)
        if self.later:
            yield Note(" ".join(self.later))
        if self.attrition is None:
            yield Paragraph(f"All {self.observed:,} analysed {self.unit} have an outcome.")
            return
        about_p = "The p-values test whether an arm's missing rate differs from the reference's."
        if self.attrition[list(Bounds._fields)].isna().all(axis=None):
            yield Table(self.attrition, without=Bounds._fields)
            yield Note(about_p)
            return
        yield Table(self.attrition)
        yield Note(
            f"{about_p} Lee bounds are the range of the effect, among those who would report under either arm, if an "
            "arm changes reporting in one direction only. They include sampling error at "
            f"{wording.percent(self.level)}, unlike the trimmed ones."
        )


def _flow(study: Study) -> Flow:
    rows = study.rows_of(study.waves)
    observed = ~np.isnan(study.outcomes.value[rows])
    pending = study.outcomes.pending[rows]
    never_listed = study.units["standing"][study.times_listed == 0]
    later = int((study.units["standing"][study.times_listed > 0] == Standing.OPTED_OUT).sum())
    flow = Flow(
        roster=study.unit_count,
        ineligible=int(np.isin(never_listed, INELIGIBLE).sum()),
        opted_out=int((never_listed >= Standing.OPTED_OUT).sum()) + later,
        not_drawn=int((never_listed == Standing.ELIGIBLE).sum()),
        assigned=len(rows),
        observed=int(observed.sum()),
        pending=int(pending.sum()),
        missing=int((~observed & ~pending).sum()),
    )
    if set_aside := int((never_listed == Standing.SET_ASIDE).sum()):
        flow["set_aside"] = set_aside
    if later:
        flow["opted_out_later"] = later
    if withheld := sum(len(wave.lists.withheld) for wave in study.waves if wave.lists):
        flow["withheld"] = withheld
    return flow


def _later(study: Study) -> list[str]:
    standing = study.units["standing"]
    drawn = study.times_listed > 0
    withdrew = int((drawn & (standing == Standing.NO_CONSENT)).sum())
    erased = int((standing == Standing.ERASED).sum())
    erased_undrawn = int((~drawn & (standing == Standing.ERASED)).sum())
    cases = [
        (withdrew, f"Units that withdrew consent on the roster after being drawn: {withdrew:,}."),
        (erased, f"Units that were erased: {erased:,}. The {erased_undrawn:,} of them never drawn count as opted out."),
    ]
    return those_that_apply(cases)


def _stages(flow: Flow) -> Stages:
    left_out = [f"{flow['ineligible']:,} ineligible", f"{flow['opted_out']:,} opted out"]
    if "opted_out_later" in flow:
        left_out[-1] += f" ({flow['opted_out_later']:,} after being drawn)"
    if "set_aside" in flow:
        left_out.append(f"{flow['set_aside']:,} set aside")
    left_out.append(f"{flow['not_drawn']:,} not drawn")
    unobserved = f"{flow['pending']:,} pending, {flow['missing']:,} missing"
    if "withheld" in flow:
        unobserved += f"; {flow['withheld']:,} taken off their lists"
    return Stages(
        [
            Stage(flow["roster"], "on the roster", ", ".join(left_out)),
            Stage(flow["assigned"], "assigned", unobserved),
            Stage(flow["observed"], "with an outcome", "each in its assigned arm"),
        ]
    )


def _attrition(case: Case) -> pd.DataFrame | None:
    """The counts are of all waves. The bounds, like the contrasts, are from those that have a say."""
    log = case.log
    reference = case.request.reference
    question = case.request.against_zero(len(log.arms))
    assigned = case.whole.tally.assigned.sum((0, 1))
    observed = case.whole.tally.totals.n
    if (assigned == observed).all():
        return None
    p_adjusted = missing_unequally(without_blank_waves(case.whole), reference, question)
    bounds = Bounds(*np.full((4, len(log.arms)), np.nan))
    has_distribution = log.binary or log.outcome.n.max() <= 1  # means and counts cannot be trimmed
    if case.estimators.batched and has_distribution:
        bounds = lee_bounds(log, reference, question)
    counts = {
        "arm": log.arms,
        "assigned": assigned.astype(int),
        "missing": (assigned - observed).astype(int),
        "rate": 1 - ratio(observed, assigned, np.nan),
        "p_adjusted": p_adjusted,
    }
    return pd.DataFrame(counts | bounds._asdict())
