"""The votes of bagged policy trees (Athey, Byambadalai, Hadad, Krishnamurthy, Leung and Williams 2022)."""

from pydantic import Field

from fieldwave.methods.arrays import Floats
from fieldwave.methods.covariates import Codes
from fieldwave.methods.policies import learn, phases
from fieldwave.methods.policies.cohorts import Cohort, History, Occasion, Shares

VERSION = 1
conflicts = phases.conflicts


class Parameters(phases.Learning):
    trees: int = Field(learn.TREES, ge=1, le=1000)
    depth: int = Field(learn.DEPTH, ge=1, le=3)


def default_floor(arms: int, earlier_units: int, parameters: Parameters) -> float:
    """t^(−1/16) / K after t units. A floor that falls faster leaves too little data to learn a good policy from."""
    return float((1 + earlier_units) ** (-1 / 16) / arms)


def contextual(history: History, cohort: Cohort, occasion: Occasion, parameters: Parameters) -> Shares:
    def shares(codes: Codes) -> Floats:
        past, scores = phases.learning_scores(history, len(occasion.design.arms))
        active = occasion.design.active_indices
        old, new = (learn.splittable(past.codebook, each, learn.BAGGED_STEP) for each in (past.codes, codes))
        return learn.votes(
            learn.bagged_trees(old, scores[:, active], parameters.trees, parameters.depth), new, len(active)
        )

    return phases.learn_or_evaluate(history, cohort, occasion, parameters, shares)
