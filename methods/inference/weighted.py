"""Contrasts and arm values where arms cannot be compared inside a wave: each outcome is weighted by its propensity.

An arm's value is Σ h (Y − c) / e over Σ h / e, summed over its own rows. The wave's weight h steadies the variance, and
c is the outcome's level at the time. Sums by wave and arm are all that this needs, so the order of rows cannot matter.
"""

from collections.abc import Callable

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, from_first_to_last, ratio
from fieldwave.methods.cells import response_weights
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.means import Least, Means, Side
from fieldwave.methods.inference.scores import effective_propensity
from fieldwave.methods.inference.tally import THIN


class _Sums:
    """Each arm's sums in each wave, (wave, arm). `net` is each row's outcome less whatever is to be taken out."""

    def __init__(self, log: Log, net: Floats) -> None:
        assert log.propensity is not None
        rows, tally = log.outcome, log.tally
        self.tally = tally
        self.shape = len(log.waves), len(log.arms)
        cell = log.wave * len(log.arms) + log.arm

        def total(values: Floats) -> Floats:
            return np.bincount(cell, values, int(np.prod(self.shape))).astype(float).reshape(self.shape)

        response = response_weights(tally.assigned.sum(1), tally.cells.n.sum(1)).ravel()[cell]
        weight = ratio(response, log.propensity)
        self.usual = ratio(total(rows.n * net).sum(0), tally.totals.n)
        residual = net - self.usual[log.arm]
        squares = weight**2 * (rows.n * residual**2 + rows.m2)
        self.weights = [total(rows.n * weight**power) for power in (1, 2, 3)]
        self.raw = total(rows.n * weight * rows.mean)
        self.residuals = [total(rows.n * weight**power * residual) for power in (1, 2)]
        self.squares = total(squares)
        self.cubes = total(squares * weight * residual)
        self.fourths = total(ratio(squares**2, rows.n))
        self.people = log.people(net, weight)
        self.strata = log.shape[1]

    def side(self, h: Floats, arms: list[int] | slice) -> tuple[Side, Floats, Floats]:
        """The arms' sides under wave weights `h` (wave, estimate), and the variance and third moment of their means."""
        h = self.normalised(h, arms)

        def summed(values: Floats, power: int) -> Floats:
            return np.asarray((h**power * values[:, arms]).sum(0))

        gap = summed(self.residuals[0], 1)
        spread = summed(self.weights[1], 2)
        squares = summed(self.squares, 2)
        observed: Floats = squares - 2 * gap * summed(self.residuals[1], 2) + gap**2 * spread
        observed = self.tally.beyond_rounding(ratio(observed * (observed > 1e-10 * squares), 1 - spread - 1e-9))
        cubic = summed(self.weights[2], 3)
        side = Side(
            mean=self.usual[arms] + gap,
            raw=np.clip(summed(self.raw, 1), *(0, 1) if self.tally.binary else (None, np.inf)),
            n=ratio(1, spread),
            spread=spread,
            cubic=cubic,
            variance=ratio(observed, spread),
            slope=np.broadcast_to(self.tally.slope[arms], spread.shape),
            offset=np.zeros(spread.shape),
            freedom=ratio(spread**3, cubic**2) - 1,
            carriers=ratio(squares**2, summed(self.fourths, 4), np.inf if self.tally.binary else 0),
        )
        return side, observed, np.clip(summed(self.cubes, 3), -(observed**1.5), observed**1.5)

    def normalised(self, h: Floats, arms: list[int] | slice) -> Floats:
        return ratio(h, (h * self.weights[0][:, arms]).sum(0))

    def by_cell(self, h: Floats, arms: list[int] | slice) -> Floats:
        return np.repeat(self.normalised(h, arms)[:, None], self.strata, 1)


def _informative(log: Log) -> Bools:
    """(wave, arm): not where the arm had units enough and none has an outcome, nor outside the waves that it ran in."""
    assigned, observed = log.tally.assigned.sum(1), log.tally.cells.n.sum(1)
    informative = (observed.sum(1, keepdims=True) > 0) & ((observed > 0) | (assigned < THIN))
    if log.vectors is None and (log.table is None or np.isnan(log.table[log.tally.size[..., 0] > 0]).any()):
        informative &= from_first_to_last(assigned > 0)
    return np.asarray(informative)


def _statistic(sums: _Sums, h: Floats, reference: int | None) -> Means:
    tally = sums.tally
    every = slice(None)
    arm, observed, third = sums.side(h, every)
    base = None
    if reference is not None:
        base, base_observed, base_third = sums.side(h, [reference])
        observed, third = observed + base_observed, third - base_third
    freedom = None
    if sums.people is not None:
        rows = None if reference is None else sums.by_cell(h, [reference])
        factor, freedom = sums.people.of_arms(np.arange(h.shape[1]), sums.by_cell(h, every), reference or 0, rows)
        arm, base, observed = arm.scaled(factor), base and base.scaled(factor), observed * factor
    size = tally.heard.sum(1) * (h > 0)
    waves = (size > 0).sum(0) * (arm.n > 0) * (base is None or base.n > 0)
    # The sides know the outcome's spread and skewness. Heavy weights that go with high or low outcomes add to both.
    statistic = Means(arm, base, waves * 1.0, binary=tally.binary, least=Least(observed, ratio(third, observed)))
    return statistic.over_waves(size, freedom)


def _where_open(log: Log, estimate: Callable[[Bools | slice], Means], reference: int | None) -> Means:
    """Each arm's estimate over the units that could have had it, and the reference too if there is one."""
    if log.vectors is None or (log.vectors > 0).all():
        return estimate(slice(None))
    is_open = log.vectors > 0
    if reference is not None:
        is_open &= is_open[:, [reference]]
    patterns, index = np.unique(is_open, axis=1, return_inverse=True)
    return Means.gathered([estimate(pattern[log.profile]) for pattern in patterns.T], index)


def contrasts(log: Log, net: Floats, reference: int, *, adaptive: bool) -> Means:
    """Every arm against the reference. `net` is each row's outcome net of covariates.

    With `adaptive` a pair's waves are weighted by (1/e_k + 1/e_b)^(−1/2), and otherwise every unit counts alike.
    """

    def estimate(rows: Bools | slice) -> Means:
        part = log.part(rows)
        informative = _informative(part)
        h = 1.0 * (informative & informative[:, [reference]])
        e = effective_propensity(part)
        if e is not None:
            paired = ratio(e * e[:, [reference]], e + e[:, [reference]])
            h *= np.sqrt(paired) if adaptive else paired > 0
        return _statistic(_Sums(part, net[rows] - part.level(net[rows])), h, reference)

    return _where_open(log, estimate, reference)


def values(log: Log) -> Means:
    """Each arm's mean outcome. Its waves are weighted by √e, if the log tells that."""

    def estimate(rows: Bools | slice) -> Means:
        part = log.part(rows)
        e = effective_propensity(part)
        h = _informative(part) * (1.0 if e is None else np.sqrt(e))
        return _statistic(_Sums(part, part.outcome.mean), h, None)

    return _where_open(log, estimate, None)
