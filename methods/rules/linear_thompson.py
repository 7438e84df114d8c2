"""Thompson sampling on a linear model for each arm, optionally balanced (Dimakopoulou, Zhou, Athey and Imbens 2019)."""

import numpy as np

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.comparisons import Comparisons, merged_waves
from fieldwave.methods.covariates import Codes, features
from fieldwave.methods.policies import model, phases
from fieldwave.methods.policies.cohorts import Cohort, History, Occasion, Shares
from fieldwave.methods.posterior import Grid, normal_prob_best

VERSION = 1
GRID = Grid(1, 48, 5.0)  # part of the rule's definition: it is applied to every unit
CHUNK = 2000
conflicts = phases.conflicts


class Parameters(phases.Learning):
    balanced: bool = False


def contextual(history: History, cohort: Cohort, occasion: Occasion, parameters: Parameters) -> Shares:
    def shares(codes: Codes) -> Floats:
        past = history.where(~np.isnan(history.outcome))
        arms = len(occasion.design.arms)
        x = model.with_intercept(features(past.codebook, past.codes))
        y = past.outcome - past.outcome.mean()
        if occasion.design.rule.beliefs == "wave_effects":
            y = y - _wave_levels(past.wave, past.arm, y, arms)
        weight = past.propensity ** -float(parameters.balanced)
        to_effective_size = np.bincount(past.arm, weight) / np.maximum(np.bincount(past.arm, weight**2), 1e-300)
        weight *= to_effective_size[past.arm]
        summed = model.moments(x, past.arm, y, arms, weight)
        covariance = np.linalg.inv(summed[..., :-1] + model.prior_precision(x.shape[1]))
        slopes = (covariance @ summed[..., -1:])[..., 0]
        residual = y - np.einsum("ip,ip->i", x, slopes[past.arm])
        noise = (residual @ residual + y.var()) / len(y) or 1.0
        active = occasion.design.active_indices
        found = []
        for start in range(0, len(codes), CHUNK):
            new = model.with_intercept(features(past.codebook, codes[start : start + CHUNK], past.codes))
            found.append(
                normal_prob_best(
                    new @ slopes[active].T, np.sqrt(noise * (new @ covariance[active] * new).sum(-1).T), GRID
                )
            )
        return np.vstack(found)

    return phases.learn_or_evaluate(history, cohort, occasion, parameters, shares)


def _wave_levels(wave: Ints, arm: Ints, y: Floats, arms: int) -> Floats:
    """For each row, the level of its wave once the arms' effects are taken out."""
    group = merged_waves(np.bincount(wave) * 1.0)[wave]
    cells = Cells.tabulate(group * arms + arm, (int(group.max()) + 1, arms), Cells.of(y))
    effect, _ = Comparisons.of(cells).effects()
    return ratio(np.bincount(group, y - effect[arm]), np.bincount(group))[group]
