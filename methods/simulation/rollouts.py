"""Rollouts tried on a past panel with a planted effect.

A design is a curve: the share of units that are treated by each period. A lag is a period that has passed since a
unit's treatment began, and the total effect is what all the lags add up to.
"""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.inference.statistic import Normal, Question
from fieldwave.methods.panel.adaptive import planned_fractions, precise_enough, rollout_fractions, steering_half
from fieldwave.methods.panel.twoway import Panel, lag_effects, lagged
from fieldwave.methods.simulation.performance import Sums, summed

OPTIMAL = "optimal rollout"
LINEAR = "linear rollout"
MIDWAY = "half start midway"
SPLIT = "50/50 split"
BEFORE_AFTER = "before-after"
DESIGNS = (OPTIMAL, LINEAR, MIDWAY, SPLIT, BEFORE_AFTER)  # those of a fixed length
STOPPING = "optimal rollout, stopping on precision"


class _Measures(NamedTuple):
    """Of one simulated rollout. The defaults are those of a rollout that gives no estimate."""

    waves: int
    bias: float = np.nan
    se: float = np.nan
    coverage: float = np.nan
    power: float = 0.0
    lag_error: float = np.nan  # the squared errors of the separate lags' effects, summed


class _Sample(NamedTuple):
    """The units and periods of one simulated rollout."""

    untreated: Floats  # (unit, period) outcomes
    rank: Floats  # (unit, 1): a unit is treated once the curve is above this


class Job(NamedTuple):
    """Each replicate takes random units and consecutive periods from `past`. The effect builds evenly over the lags."""

    design: str  # one of DESIGNS, or STOPPING
    past: Floats  # (unit, period) outcomes without treatment
    units: int
    periods: int
    lags: int
    effect: float  # the total
    target_se: float | None  # at which STOPPING stops
    level: float
    replicates: int
    seed: tuple[int, ...]

    def run(self) -> Sums:
        random = np.random.default_rng(self.seed)
        replicates = [self._once(random) for _ in range(self.replicates)]
        measures = dict(zip(_Measures._fields, np.array(replicates).T, strict=True))
        measures["squared_error"] = measures["bias"] ** 2
        return {name: summed(values) for name, values in measures.items()}

    def _once(self, random: np.random.Generator) -> _Measures:
        sample = self._sample(random)
        curve = self._stopped_curve(sample) if self.design == STOPPING else self._fixed_curve()
        statistic = self._analysed(self._panel(sample, curve))
        if statistic is None:
            return _Measures(waves=len(curve))
        *lag_estimates, total = statistic.estimate
        lag_error = np.nan
        if lag_estimates:
            lag_error = np.square(np.array(lag_estimates) - self.effect / (self.lags + 1)).sum()
        result = statistic.infer(Question(self.level))
        low = result.ci_low[-1]
        high = result.ci_high[-1]
        return _Measures(
            waves=len(curve),
            bias=total - self.effect,
            se=result.se[-1],
            coverage=low <= self.effect <= high,
            power=low > 0 or high < 0,
            lag_error=lag_error,
        )

    def _sample(self, random: np.random.Generator) -> _Sample:
        past_units, past_periods = self.past.shape
        first = random.integers(past_periods - self.periods + 1)
        units = random.choice(past_units, self.units, replace=False)
        order = random.permutation(self.units)[:, None]
        rank = (order + random.random()) / self.units
        return _Sample(self.past[units, first : first + self.periods], rank)

    def _panel(self, sample: _Sample, curve: Floats) -> Panel:
        """What would be seen in the periods of `curve`."""
        treated = sample.rank < curve
        exposure = lagged(treated, self.lags).mean(0)
        return Panel(sample.untreated[:, : len(curve)] + self.effect * exposure, treated)

    def _fixed_curve(self) -> Floats:
        second_half = np.arange(self.periods) >= (self.periods - self.lags) // 2
        curves = {
            OPTIMAL: rollout_fractions(self.periods, self.lags),
            LINEAR: rollout_fractions(self.periods),
            MIDWAY: second_half / 2,
            SPLIT: np.full(self.periods, 0.5),
            BEFORE_AFTER: second_half.astype(float),
        }
        return curves[self.design]

    def _stopped_curve(self, sample: _Sample) -> Floats:
        """Add one period at a time, planned afresh as the live rule does it, until the estimate is precise enough."""
        curve = rollout_fractions(self.periods, self.lags)[:1]
        while len(curve) < self.periods:
            panel = self._panel(sample, curve)
            if precise_enough(panel, self.lags, self.target_se):
                break
            planned = planned_fractions(panel, self.periods, self.lags, self.target_se)
            curve = np.append(curve, max(curve[-1], planned[len(curve)]))
        return curve

    def _analysed(self, panel: Panel) -> Normal | None:
        """Each lag's effect, where the design tells them apart, and last the total effect.

        A split has no unit effects to remove, and before-after no period effects, so each gets its usual t test.
        """
        if self.design == SPLIT:
            means = panel.outcome[:, self.lags :].mean(1)
            treated = self._fully_exposed(panel)[:, -1]
            return _sum_of_means([means[treated], -means[~treated]], self.units)
        if self.design == BEFORE_AFTER:  # all units start together, so the first stands for all
            after = self._fully_exposed(panel)[0]
            before = ~panel.treated[0]
            changes = panel.outcome[:, after].mean(1) - panel.outcome[:, before].mean(1)
            return _sum_of_means([changes], self.units)
        if self.design == STOPPING:
            return lag_effects(panel, self.lags, variance_from=~steering_half(self.units))
        return lag_effects(panel, self.lags)

    def _fully_exposed(self, panel: Panel) -> Bools:
        """(unit, period): whether the last lag has passed, so that the whole effect is there."""
        return np.asarray(lagged(panel.treated, self.lags)[-1] > 0)


def _sum_of_means(groups: list[Floats], units: int) -> Normal:
    """The t statistic for the sum of independent groups' means."""
    estimate = sum(group.mean() for group in groups)
    variance = sum(group.var(ddof=1) / len(group) for group in groups)
    return Normal(np.array([estimate]), np.sqrt([variance]), np.ones(1), freedom=np.array([units - 2.0]))
