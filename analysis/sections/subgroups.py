"""The default contrasts again: for further outcomes, and within declared subgroups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.screening import with_a_say, without_blank_waves
from fieldwave.methods.cells import Cells
from fieldwave.methods.inference.attrition import missing_unequally
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import holm
from fieldwave.methods.inference.usable import Usable
from fieldwave.reports.blocks import Block, Heading, Note, Table

NO_VALUES = "has no values that can be compared"


@dataclass(frozen=True)
class Secondary(Computed):
    fields = ("secondary",)

    secondary: pd.DataFrame | None
    cautions: list[str]

    @classmethod
    def of(cls, case: Case) -> Self | None:
        asked = case.request.secondary
        if not asked:
            return None
        usable = {name: with_a_say(log, all_waves=case.request.all_waves) for name, log in asked.items()}
        table = _contrasts(case, "outcome", {name: each.log for name, each in usable.items()})
        if table is not None:
            table["binary"] = table["outcome"].map({name: each.log.binary for name, each in usable.items()})
        compared = set() if table is None else set(table["outcome"])
        cautions = [
            f"The secondary outcome “{name}” {caution}."
            for name, log in asked.items()
            for caution in (_cautions(case, log, usable[name]) if name in compared else [NO_VALUES])
        ]
        return cls(table, cautions)

    def warnings(self) -> list[str]:
        return self.cautions

    def blocks(self) -> Iterator[Block]:
        if self.secondary is not None:
            yield from _blocks("Secondary outcomes", self.secondary)


@dataclass(frozen=True)
class Subgroups(Computed):
    fields = ("subgroups",)

    subgroups: pd.DataFrame

    @classmethod
    def of(cls, case: Case) -> Self | None:
        has_a_say = case.log.tally.size.sum((1, 2))[case.whole.wave] > 0
        logs = {}
        for name, (rows, outcome) in case.request.subgroups.items():
            log = case.log if outcome is None else case.log.with_outcome(Cells.of(outcome[has_a_say]))
            logs[name] = log.subset(rows[has_a_say])
        table = _contrasts(case, "subgroup", logs)
        return None if table is None else cls(table)

    def blocks(self) -> Iterator[Block]:
        return _blocks("Subgroups", self.subgroups)


def _cautions(case: Case, whole: Log, usable: Usable) -> Iterator[str]:
    """What to say of a secondary outcome, after its name."""
    if len(usable.held_back):
        yield f"is far less complete from wave “{whole.waves[usable.held_back[0]]}” on, so those waves are held back"
    question = case.request.against_zero(len(whole.arms))
    if (missing_unequally(without_blank_waves(whole), case.request.reference, question) < 1 - question.level).any():
        yield "is missing more often in some arms than in others, which can bias its contrasts"


def _contrasts(case: Case, label: str, logs: dict[str, Log]) -> pd.DataFrame | None:
    """One table for all the logs, whose names go in the column `label`."""
    question = case.request.against_zero(len(case.log.arms))
    tables = []
    for name, log in logs.items():
        estimators = Estimators(log, case.request.reference)
        if (method := estimators.default) and log.outcome.n.any():
            table = case.contrast_table(log, method, estimators.statistic, question).drop(columns="verdict")
            table.insert(0, label, name)
            tables.append(table)
    if not tables:
        return None
    together = pd.concat(tables, ignore_index=True)
    together["p_adjusted"] = holm(together["p"].to_numpy())
    return together


def _blocks(title: str, table: pd.DataFrame) -> Iterator[Block]:
    yield Heading(title)
    yield Table(table, ["method", "anytime", "z"])
    yield Note("The p-values are adjusted across this whole table.")
