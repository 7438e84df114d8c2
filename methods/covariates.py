"""Covariates as small integer codes. The codes are what the ledger keeps, what trees split and what models read."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fieldwave.methods.arrays import Floats, Ints, ratio

BINS = 32
LEVELS = 30
RARE = 5  # a category with fewer members is never named, so that no person is
UNKNOWN = -1  # blank, rare or never seen before

Codes = NDArray[np.int8]


def in_full(threshold: float) -> str:
    """The shortest text that reads back as exactly this number, so that a printed rule divides rows as the real one."""
    return repr(float(threshold) + 0).removesuffix(".0")


def _rounded_within(value: float, low: float, high: float) -> float:
    """To five digits, or to as many more as keep it above `low` and at most `high`."""
    roundings = [float(f"{value:.{digits}g}") + 0 for digits in range(5, 18)]
    return next((each for each in roundings if low < each <= high), roundings[0])


@dataclass(frozen=True)
class Covariate:
    name: str
    kind: str  # numeric, ordinal or categorical
    levels: list[str]  # names, unless numeric
    cuts: list[float]  # numeric: code j is above cuts[j − 1] and at most cuts[j]
    values: list[float]  # numeric and ordinal: each code's standardised value
    typical: list[float] = field(default_factory=list)  # numeric: each code's mean, rounded

    @classmethod
    def numeric(cls, name: str, column: Floats, bins: int = BINS) -> Self:
        known = column[~np.isnan(column)]
        if not len(known):
            return cls(name, "numeric", [], [], [0.0], [0.0])
        cuts = np.unique(known)
        if len(cuts) > bins:
            cuts = np.quantile(known, np.arange(1, bins + 1) / bins, method="inverted_cdf")
            digits = 2 - int(np.floor(np.log10(cuts[-2] - cuts[0] or known.std())))  # readable, and nobody's own value
            cuts = np.unique(np.round(cuts, digits))
        code = np.searchsorted(cuts[:-1], known)
        means = ratio(np.bincount(code, known - known.mean(), len(cuts)), np.bincount(code, minlength=len(cuts)))
        edges = [-np.inf, *cuts[:-1], np.inf]
        typical = list(map(_rounded_within, np.round(means + known.mean(), 12), edges, edges[1:]))
        return cls(
            name, "numeric", [], cuts[:-1].tolist(), np.round(ratio(means, means[code].std()), 6).tolist(), typical
        )

    @classmethod
    def ordinal(cls, name: str, levels: list[str]) -> Self:
        steps = np.arange(len(levels)) - (len(levels) - 1) / 2
        return cls(name, "ordinal", levels, [], np.round(ratio(steps, steps.std()), 6).tolist())

    @classmethod
    def categorical(cls, name: str, counts: dict[str, int]) -> Self:
        common = sorted((level for level in counts if level and counts[level] >= RARE), key=lambda v: (-counts[v], v))
        return cls(name, "categorical", sorted(common[:LEVELS]), [], [])

    def code(self, column: Floats) -> Codes:
        return np.where(np.isnan(column), UNKNOWN, np.searchsorted(self.cuts, column)).astype(np.int8)

    def shown(self, codes: Codes) -> Any:
        """Each code's level or, for a numeric covariate, its bin's typical value."""
        return np.array([*self.levels, ""] if self.kind != "numeric" else [*self.typical, np.nan])[codes]

    def features(self, codes: Codes, *, gaps: bool) -> Floats:
        """Columns for a linear model. With `gaps` a numeric covariate has a second that marks unknown values."""
        if self.kind == "categorical":
            return np.asarray(codes[:, None] == np.arange(len(self.levels)), float)
        lookup = np.column_stack([[*self.values, 0.0], np.arange(len(self.values) + 1) == len(self.values)])
        return lookup[codes, : 1 + gaps]


EARLIER = [
    Covariate.ordinal("earlier outcomes", ["far below average", "below", "average", "above", "far above"]),
    Covariate.ordinal("earlier contacts", ["0", "1", "2", "3", "4", "5 or more"]),
]


def earlier_codes(members: Ints, unit: Ints, outcome: Floats) -> Codes:
    """The codes of EARLIER, from past assignments' units and outcomes (NaN if not known)."""
    known, size = ~np.isnan(outcome), int(members.max()) + 1
    standard = ratio(outcome[known] - outcome[known].mean(), outcome[known].std()) if known.any() else outcome[known]
    count, total = (np.bincount(unit[known], each, size)[members] for each in (None, standard))
    level = np.where(count > 0, np.searchsorted([-0.5, -0.15, 0.15, 0.5], total / (count + 1)), UNKNOWN)
    return np.column_stack([level, np.minimum(np.bincount(unit, minlength=size)[members], 5)]).astype(np.int8)


def features(codebook: list[Covariate], codes: Codes, fitted_on: Codes | None = None) -> Floats:
    """(row, feature). Rows that one model sees must name the same `fitted_on`, which decides the columns."""
    gaps = ((codes if fitted_on is None else fitted_on) == UNKNOWN).any(0)
    parts = [each.features(codes[:, j], gaps=bool(gaps[j])) for j, each in enumerate(codebook)]
    return np.hstack([np.empty((len(codes), 0)), *parts])
