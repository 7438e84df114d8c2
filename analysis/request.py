"""What an analysis is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.clusters import Clusters
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate, in_full
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.policies.learn import MIN_LEAF, Policy
from fieldwave.reports.about import About

Replay = Callable[[int, Codes], Floats]  # a wave's position, and covariates: what its rule would have given them


@dataclass(frozen=True)
class Evaluation:
    """A last phase of a study, which tests a policy that was frozen before it."""

    policy: Policy
    first_wave: int  # its position in the log


@dataclass(frozen=True)
class TargetingRequest:
    """Learn who should get which arm, and test that. `codes` has a row for each row of `log`."""

    log: Log
    codebook: list[Covariate]
    codes: Codes
    learner: str
    min_leaf: int = MIN_LEAF
    replay: Replay | None = None
    evaluation: Evaluation | None = None
    clusters: Clusters = field(default_factory=Clusters)  # the units behind each row of `log`


class Subgroup(NamedTuple):
    rows: Bools  # of the log
    outcome: Floats | None = None  # where a row is a cluster: the mean of its members that are in the subgroup


@dataclass(frozen=True, kw_only=True)
class Request:
    about: About
    reference: int
    level: float = 0.95
    margin: float = 0.0
    retired: list[int] = field(default_factory=list)  # arms dropped after results were seen
    test_leader: bool = False
    all_waves: bool = False  # even recent ones that are far less complete than the others
    horizon: int | None = None  # the planned waves and the floor's decay, for two-point weights
    decay: float | None = None
    factors: dict[str, list[str]] = field(default_factory=dict)  # each factor's level in every arm
    secondary: dict[str, Log] = field(default_factory=dict)
    subgroups: dict[str, Subgroup] = field(default_factory=dict)
    targeting: TargetingRequest | None = None
    warnings: list[str] = field(default_factory=list)

    def question(self, arms: int) -> Question:
        """For each arm against the reference."""
        retired = np.isin(np.arange(arms), self.retired)
        anytime = retired | retired[self.reference] | bool(self.about.sequential)
        return Question(self.level, self.margin, anytime, self.test_leader)

    def against_zero(self, arms: int) -> Question:
        """The same for another outcome or for part of the units, where the margin does not apply."""
        return replace(self.question(arms), margin=0)

    @property
    def overall(self) -> Question:
        """For an estimate that involves every arm."""
        return Question(self.level, 0, bool(self.about.sequential or self.retired))


def subgroups_of(
    codebook: list[Covariate], codes: Codes, names: Sequence[str], outcome: Floats, clusters: Clusters
) -> dict[str, Subgroup]:
    """From the units' codes and outcomes. A cluster is in every subgroup that it has members of."""
    groups = _subgroup_rows(codebook, codes, names, ~np.isnan(outcome))
    if isinstance(clusters.index, slice):
        return {name: Subgroup(rows) for name, rows in groups.items()}
    return {
        name: Subgroup(clusters.means(rows * 1.0) > 0, clusters.means(np.where(rows, outcome, np.nan)))
        for name, rows in groups.items()
    }


def _subgroup_rows(codebook: list[Covariate], codes: Codes, names: Sequence[str], observed: Bools) -> dict[str, Bools]:
    """One subgroup for each level of the named covariates. A numeric one is split near the `observed` rows' median."""
    groups: dict[str, Bools] = {}
    for column, covariate in zip(codes.T, codebook, strict=True):
        if covariate.name not in names:
            continue
        known = column != UNKNOWN
        if covariate.levels:
            groups |= {f"{covariate.name}: {level}": column == code for code, level in enumerate(covariate.levels)}
        elif covariate.cuts and (known & observed).any():
            middle = min(int(np.median(column[known & observed])), len(covariate.cuts) - 1)
            groups[f"{covariate.name} ≤ {in_full(covariate.cuts[middle])}"] = known & (column <= middle)
            groups[f"{covariate.name} > {in_full(covariate.cuts[middle])}"] = column > middle
    return {name: rows for name, rows in groups.items() if rows.any()}
