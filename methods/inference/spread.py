"""How the outcome's variance differs by arm, wave and stratum, and how skewed the outcome is."""

from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Floats, ratio

STEADYING = 10  # degrees of freedom that draw a wave's or a stratum's variance toward the overall one
ROUNDS = 5


def block_scales(squares: Floats, freedom: Floats) -> Floats:
    """Each block's variance, relative to the usual one: (..., wave, stratum, 1), from arrays by cell.

    The model is an arm's variance times a wave's scale times a stratum's. A single cell's variance would ruin
    coverage, as a starved arm has few units in a wave.
    """
    cells = (-3, -2, -1)
    prior = STEADYING * ratio(squares.sum(cells, keepdims=True), freedom.sum(cells, keepdims=True))
    by_block = squares.sum(-1, keepdims=True)
    by_arm = squares.sum((-3, -2), keepdims=True)
    wave = np.ones_like(by_block[..., :1, :])
    stratum = np.ones_like(by_block[..., :1, :, :])
    for _ in range(ROUNDS):
        exposure = np.einsum("...tsk,...ts->...k", freedom, (wave * stratum)[..., 0])
        variance = ratio(by_arm[..., 0, 0, :], exposure)
        expected = np.einsum("...tsk,...k->...ts", freedom, variance)[..., None]
        wave = ratio(by_block.sum(-2, keepdims=True) + prior, (expected * stratum).sum(-2, keepdims=True) + prior, 1.0)
        if by_block.shape[-2] > 1:
            stratum = ratio(
                by_block.sum(-3, keepdims=True) + prior, (expected * wave).sum(-3, keepdims=True) + prior, 1
            )
    return np.asarray(wave * stratum)


class Shape(NamedTuple):
    """What the residuals' higher moments say."""

    slope: Floats  # (..., arm): the third moment over the second; 0 where chance could have given the skewness
    kurtosis: Floats  # (..., 1), of all arms
    borrowed: Floats  # (..., 1): about how many outcomes hold one from the far tail; 0 if there is no skewness

    @classmethod
    def of(cls, n: Floats, squares: Floats, cubes: Floats, fourths: Floats) -> "Shape":
        """From each arm's number of residuals and the sums of their powers, (..., arm).

        An arm that has not yet shown its far tail borrows the others': it gets as many of their residuals as hold
        about one outcome from that tail.
        """
        total = n.sum(-1, keepdims=True)
        second, third, fourth = (ratio(sums.sum(-1, keepdims=True), total) for sums in (squares, cubes, fourths))
        skewness = ratio(third, second**1.5)
        own_skewness = ratio(ratio(cubes, n), ratio(squares, n) ** 1.5)
        skewed = (skewness**2 * total > 9 * 6) | (own_skewness**2 * n > 16 * 6)
        borrowed = skewness**2
        slope = ratio(cubes + borrowed * third, squares + borrowed * second)
        return cls(
            np.where(skewed, slope, 0.0), ratio(fourth, second**2, 3.0), borrowed * skewed.any(-1, keepdims=True)
        )
