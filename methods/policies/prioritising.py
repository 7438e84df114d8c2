"""What treating only the highest priorities gains (Yadlowsky, Fleming, Shah, Brunskill and Wager 2025)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.policies.evidence import Evidence, Measured, measure

GOLDEN = 0.6180339887  # its multiples break ties evenly, whatever the order of the rows


class Curves(NamedTuple):
    qini: list[Measured]  # for each budget, the mean gain over everyone
    toc: list[Measured]  # for each budget, how far the effect on the treated exceeds the average effect
    rate: list[Measured]  # the area under TOC: plain, and weighted by the budget


def curves(effect: Evidence, priority: Floats, weight: Floats, budgets: Floats, *, binary: bool) -> Curves:
    """`effect` is the evidence on being treated, and a budget is the share of the people who are."""
    share = weight * effect.response / (weight @ effect.response)
    order = np.lexsort((np.arange(len(share)) * GOLDEN % 1, -priority))
    rank = np.empty(len(share))
    rank[order] = share[order].cumsum() - share[order] / 2
    beyond_average = replace(effect, score=effect.score - share @ effect.score)

    def measured(evidence: Evidence, factor: Floats, most: float) -> Measured:
        return measure(evidence.times(factor), weight, binary=binary, bounds=(-most, most))

    return Curves(
        qini=[measured(effect, (rank <= budget) * 1.0, budget) for budget in budgets],
        toc=[measured(beyond_average, (rank <= budget) / budget - 1, 2 * (1 - budget)) for budget in budgets],
        rate=[measured(beyond_average, factor, 1) for factor in (-np.log(rank) - 1, 0.5 - rank)],
    )
