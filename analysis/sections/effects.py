"""Main effects and interactions, where the arms are built from factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from fieldwave.analysis.case import Case, Computed, inference_table
from fieldwave.methods.inference import batched
from fieldwave.methods.inference.factorial import effect_coefficients
from fieldwave.methods.inference.statistic import holm
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Figure, Heading, Table


@dataclass(frozen=True)
class Effects(Computed):
    fields = ("effects",)

    effects: pd.DataFrame | None  # None where BOLS is not valid
    intervals: str
    about: About

    @classmethod
    def of(cls, case: Case) -> Self | None:
        request = case.request
        if not request.factors:
            return None
        intervals = wording.intervals(case.about, request.level)
        if not case.estimators.batched:
            return cls(None, intervals, case.about)
        names, kinds, coefficients = effect_coefficients(request.factors)
        found = batched.combination(case.estimators.tally, coefficients).infer(request.overall)
        table = inference_table(found, effect=names, kind=kinds, n=int(case.log.tally.totals.n.sum()))
        adjusted = table.groupby("kind")["p"].transform(lambda p: holm(p.to_numpy()))
        table.insert(table.columns.get_loc("p") + 1, "p_adjusted", adjusted)
        return cls(table, intervals, case.about)

    def warnings(self) -> list[str]:
        return ["Factorial effects are left out, as they rest on BOLS."] if self.effects is None else []

    def headline(self) -> list[pd.DataFrame]:
        return [] if self.effects is None else [self.effects]

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures.analysis import forest

        if self.effects is None:
            return
        main = self.effects[self.effects["kind"] == "main"]
        yield Heading("Factorial effects")
        yield Figure(
            forest(main, "effect", "Main effect, averaged equally over the other factors", self.about),
            f"BOLS estimates with {self.intervals}, from the waves that hold every arm. "
            "An interaction is the difference between two differences.",
        )
        yield Table(self.effects, ["kind"])
