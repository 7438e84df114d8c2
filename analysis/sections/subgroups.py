"""The default contrasts again: for further outcomes, and within declared subgroups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import holm
from fieldwave.reports.blocks import Block, Heading, Note, Table


@dataclass(frozen=True)
class Secondary(Computed):
    fields = ("secondary",)

    secondary: pd.DataFrame

    @classmethod
    def of(cls, case: Case) -> Self | None:
        table = _contrasts(case, "outcome", case.request.secondary)
        return None if table is None else cls(table)

    def blocks(self) -> Iterator[Block]:
        return _blocks("Secondary outcomes", self.secondary)


@dataclass(frozen=True)
class Subgroups(Computed):
    fields = ("subgroups",)

    subgroups: pd.DataFrame

    @classmethod
    def of(cls, case: Case) -> Self | None:
        logs = {name: case.log.subset(rows) for name, rows in case.request.subgroups.items()}
        table = _contrasts(case, "subgroup", logs)
        return None if table is None else cls(table)

    def blocks(self) -> Iterator[Block]:
        return _blocks("Subgroups", self.subgroups)


def _contrasts(case: Case, label: str, logs: dict[str, Log]) -> pd.DataFrame | None:
    """One table for all the logs, whose names go in the column `label`."""
    question = case.request.against_zero(len(case.log.arms))
    tables = []
    for name, log in logs.items():
        estimators = Estimators(log, case.request.reference)
        if method := estimators.default:
            table = case.contrast_table(method, estimators.contrast(method), question)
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
