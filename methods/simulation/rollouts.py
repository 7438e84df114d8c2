"""Rollouts tried on a past panel with a planted effect."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.panel.adaptive import planned_fractions, precise_enough, rollout_fractions, steering_half
from fieldwave.methods.panel.twoway import Panel, lag_effects, lagged
from fieldwave.methods.simulation.performance import Sums, summed

OPTIMAL, STOPPING = "optimal rollout", "optimal rollout, stopping on precision"
DESIGNS = (OPTIMAL, "linear rollout", "half start midway", "50/50 split", "before-after")


class Job(NamedTuple):
    """Each replicate takes random units and consecutive periods. The effect builds evenly over the lags."""

    design: str
    past: Floats
    shape: tuple[int, int]
    lags: int
    effect: float
    target_se: float | None
    level: float
    replicates: int
    seed: tuple[int, ...]

    def run(self) -> Sums:
        random = np.random.default_rng(self.seed)
        error, se, covered, found, waves, by_lag = np.array([self._once(random) for _ in range(self.replicates)]).T
        measures = {
            "bias": error,
            "squared_error": error**2,
            "se": se,
            "coverage": covered,
            "power": found,
            "waves": waves,
            "lag_error": by_lag,
        }
        return {name: summed(name, values) for name, values in measures.items()}

    def _once(self, random: np.random.Generator) -> tuple[float, ...]:
        (units, periods), lags = self.shape, self.lags
        first = random.integers(self.past.shape[1] - periods + 1)
        base = self.past[random.choice(len(self.past), units, replace=False), first : first + periods]
        rank = (random.permutation(units)[:, None] + random.random()) / units
        late = np.arange(periods) >= (periods - lags) // 2

        def panel(fractions: Floats) -> Panel:
            treated = rank < fractions
            return Panel(base[:, : len(fractions)] + self.effect * lagged(treated, lags).mean(0), treated)

        curves = {
            OPTIMAL: rollout_fractions(periods, lags),
            "linear rollout": rollout_fractions(periods),
            "half start midway": late / 2,
            "50/50 split": np.full(periods, 0.5),
            "before-after": late * 1.0,
        }
        curve = curves.get(self.design, curves[OPTIMAL][:1])
        while len(curve) < periods and not precise_enough(panel(curve), lags, self.target_se):
            curve = np.append(
                curve, max(curve[-1], planned_fractions(panel(curve), periods, lags, self.target_se)[len(curve)])
            )
        statistic = self._analysed(panel(curve))
        if statistic is None:
            return np.nan, np.nan, np.nan, 0, len(curve), np.nan
        by_lag = (
            np.square(statistic.estimate[:-1] - self.effect / (lags + 1)).sum()
            if len(statistic.estimate) > 1
            else np.nan
        )
        estimate, se, _, _, low, high, _ = (values[-1] for values in statistic.infer(Question(self.level)))
        return estimate - self.effect, se, low <= self.effect <= high, low > 0 or high < 0, len(curve), by_lag

    def _analysed(self, panel: Panel) -> Normal | None:
        """A split has no unit effects to remove, and before-after no period effects, so each gets its usual test."""
        full = lagged(panel.treated, self.lags)[-1] > 0
        if self.design == "50/50 split":
            means = panel.outcome[:, self.lags :].mean(1)
            treated = full[:, -1]
            groups = [means[treated], -means[~treated]]
        elif self.design == "before-after":
            groups = [panel.outcome[:, full[0]].mean(1) - panel.outcome[:, ~panel.treated[0]].mean(1)]
        else:
            return lag_effects(panel, self.lags, ~steering_half(len(full)) if self.design == STOPPING else None)
        variance = sum(group.var(ddof=1) / len(group) for group in groups)
        return Normal(
            np.array([sum(group.mean() for group in groups)]),
            np.sqrt([variance]),
            np.ones(1),
            np.array([len(full) - 2.0]),
        )
