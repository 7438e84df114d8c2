"""A log's weak spots: thin cells, small propensities and drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TypedDict

import numpy as np
from markupsafe import Markup

from fieldwave.analysis.case import DRIFTING, Case, Computed
from fieldwave.methods.inference.tally import THIN
from fieldwave.reports import wording
from fieldwave.reports.blocks import Block, Bullets, Heading


class Figures(TypedDict):
    """A cell is one arm in one wave and stratum. Only those that could have had units count."""

    cells: int
    empty_cells: int
    thin_cells: int
    least_propensity: float | None
    drift_p: float | None


@dataclass(frozen=True)
class Diagnostics(Computed):
    fields = ("diagnostics",)

    diagnostics: Figures

    @classmethod
    def of(cls, case: Case) -> Self:
        log = case.log
        n = log.tally.cells.n
        possible = np.broadcast_to(log.tally.size > 0, n.shape)
        if log.table is not None:
            possible = possible & (log.table != 0)
        least = None if log.propensity is None else float(log.propensity[log.assigned > 0].min(initial=1))
        figures = Figures(
            cells=int(possible.sum()),
            empty_cells=int((possible & (n == 0)).sum()),
            thin_cells=int((possible & (n > 0) & (n < THIN)).sum()),
            least_propensity=least,
            drift_p=case.drift_p,
        )
        return cls(figures)

    def blocks(self) -> Iterator[Block]:
        found = self.diagnostics
        lines = {
            "Thin cells": (
                f"Of {found['cells']:,} wave-by-arm cells, {found['empty_cells']:,} are empty and "
                f"{found['thin_cells']:,} hold fewer than {THIN} outcomes."
            ),
            "Overlap": _overlap(found["least_propensity"]),
            "Drift": _drift(found["drift_p"]),
        }
        yield Heading("Diagnostics")
        yield Bullets([Markup("<b>{}.</b> {}").format(topic, text) for topic, text in lines.items()])


def _overlap(least: float | None) -> str:
    if least is None:
        return "No propensities were used."
    return f"The smallest propensity of an assigned arm is {least:.3g}."


def _drift(p: float | None) -> str:
    if p is None:
        return "Not tested."
    differs = "differs" if p < DRIFTING else "shows no clear difference"
    equals = "= " if p >= 0.001 else ""
    return f"The outcome's level {differs} between waves, given the arms (p {equals}{wording.p_value(p)})."
