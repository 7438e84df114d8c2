"""What the headline's difference is an average of, and the other averages where they may differ from it."""

from dataclasses import dataclass
from typing import Self

from fieldwave.analysis.case import Case, Computed
from fieldwave.methods.inference.heterogeneity import differs_by_wave
from fieldwave.reports import wording

DIFFERING = 0.05  # a test with a smaller p-value counts as having found that the effect differs by wave


@dataclass(frozen=True)
class Averages(Computed):
    lines: list[str]
    cautions: list[str]

    @classmethod
    def of(cls, case: Case) -> Self | None:
        if case.winner is None or case.method is None:
            return None
        arm = case.log.arms.index(case.winner["arm"])
        rows = case.contrasts[case.contrasts["arm"] == case.winner["arm"]].set_index("method")
        about = case.about

        def amount(method: str) -> wording.Amount:
            return wording.amount(rows.loc[method], about, case.request.level)

        lines = [_what_is_averaged(case, int(case.estimators.statistic.waves[arm]))]
        cautions = []
        if case.estimators.batched and differs_by_wave(case.estimators.pairs, arm) < DIFFERING:
            cautions.append(
                f"The effect of “{case.winner['arm']}” differs between waves by more than chance usually gives, "
                "so no single average describes them all."
            )
            if "over_units" in rows.index:
                lines.append(
                    f"It differs between waves. With all {about.unit} counting alike, it is {amount('over_units')}."
                )
        return cls([" ".join(filter(None, lines))] if any(lines) else [], cautions)

    def sentences(self) -> list[str]:
        return self.lines

    def warnings(self) -> list[str]:
        return self.cautions


def _what_is_averaged(case: Case, waves: int) -> str:
    unit = case.about.unit
    if case.method == "hajek":
        return f"The difference is an average over all {unit} that have an outcome."
    if waves < 2:
        return ""
    if case.method == "bols":
        return (
            f"The difference is an average over {waves:,} waves, measured within each. "
            "Larger waves count for more, and so do those that gave both arms a good share."
        )
    return f"The difference is an average over {unit}. Those count for more whose wave gave both arms a good chance."
