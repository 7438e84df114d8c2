"""Each unit's expected outcome in each slot, from its covariates and its own past."""

from itertools import product

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.covariates import features
from fieldwave.methods.policies.cohorts import Cohort, History
from fieldwave.methods.policies.model import coefficients, moments, with_intercept

REMEMBERED = 12  # of a unit's outcomes, the latest
CHUNK = 20_000


def likenesses(design: Design) -> Floats:
    """Ways in which slots may resemble each other (way, slot, slot): not at all, entirely, by sharing a factor's level,
    and by being near in a factor's order (without factors, in the arms' order).
    """
    sizes = [len(levels) for levels in design.factors.values()] or [len(design.arms)]
    ways = [np.eye(len(design.arms)), np.ones((len(design.arms),) * 2)]
    for level, size in zip(np.array(list(product(*map(range, sizes)))).T, sizes, strict=True):
        gap = level[:, None] - level
        if len(sizes) > 1:
            ways.append(gap == 0)
        ways += [np.exp(-((gap / reach) ** 2) / 2) for reach in (1, 3) if size > 2 * reach]
    return np.array(ways, float)


def forecast(history: History, cohort: Cohort, design: Design, half_life: float) -> Floats:
    """(member, slot). A regression for each slot, pooled across alike slots, plus the member's own residuals carried
    to alike slots by kriging. A wave's weight halves every `half_life` waves.
    """
    past = history.where(~np.isnan(history.outcome))
    ways = likenesses(design)
    slots = len(design.arms)
    x = with_intercept(features(past.codebook, past.codes))
    level = np.full(past.wave.max() + 1, past.outcome.mean())
    weight = 0.5 ** ((past.wave.max() - past.wave) / half_life)
    for _ in range(2):  # each wave's own level is taken out, or drift would favour the slots of good weeks
        slopes = coefficients(
            moments(x, past.arm, past.outcome - level[past.wave], slots, weight), 0.5 * ways[1] + 0.1 * ways.mean(0)
        )
        residual = past.outcome - level[past.wave] - np.einsum("ip,ip->i", x, slopes[past.arm])
        # Weighted to random slots: the gain from targeting must stay in the residuals, where habits are read.
        shift = ratio(np.bincount(past.wave, residual / past.propensity), np.bincount(past.wave, 1 / past.propensity))
        level, residual = level + shift, residual - shift[past.wave]
    expected = with_intercept(features(past.codebook, cohort.codes, past.codes)) @ slopes.T + level[-1]
    if design.roster.repeat:
        _add_habits(expected, cohort.unit, past, residual, ways, 2 * half_life)
    return np.asarray(expected)


def _add_habits(
    expected: Floats, members: Ints, past: History, residual: Floats, ways: Floats, half_life: float
) -> None:
    from scipy.optimize import nnls

    # Each unit's latest rows, newest first; −1 where it has fewer, which picks the padding appended below.
    order = np.lexsort((-past.wave, past.unit))
    age = np.arange(len(order)) - np.searchsorted(past.unit[order], past.unit[order])
    rows = np.full((max(past.unit.max(), members.max()) + 1, min(int(age.max()) + 1, REMEMBERED)), -1)
    rows[past.unit[order][age < REMEMBERED], age[age < REMEMBERED]] = order[age < REMEMBERED]
    slot = np.append(past.arm, 0)
    wave = np.append(past.wave, 0)
    surprise = np.append(residual, 0)
    slots = ways.shape[1]

    # Regress later residuals on earlier ones. Slots are chosen on the earlier ones, which leaves that slope unbiased.
    cross, square = np.zeros((2, slots * slots))
    for later, earlier in zip(*np.triu_indices(rows.shape[1], 1), strict=True):
        new, old = rows[rows[:, earlier] >= 0][:, [later, earlier]].T
        carried = surprise[old] * 0.5 ** ((wave[new] - wave[old]) / half_life)
        pair = slot[new] * slots + slot[old]
        cross += np.bincount(pair, carried * surprise[new], slots * slots)
        square += np.bincount(pair, carried * carried, slots * slots)
    shares = np.full(len(ways), 0.1 / len(ways))  # before any unit has two outcomes
    if square.any():
        shares = nnls((ways.reshape(len(ways), -1) * np.sqrt(square)).T, ratio(cross, np.sqrt(square)))[0]
    shares *= min(1, 0.9 / (shares.sum() or 1))
    alike = np.tensordot(shares, ways, 1)
    for start in range(0, len(members), CHUNK):
        own = rows[members[start : start + CHUNK]]
        at = slot[own]
        when = wave[own]
        there = own >= 0
        system = alike[at[:, :, None], at[:, None]] * 0.5 ** (np.abs(when[:, :, None] - when[:, None]) / half_life)
        system = system * (there[:, :, None] & there[:, None]) + (1 - shares.sum()) * np.eye(own.shape[1])
        pull = np.linalg.solve(system, surprise[own][..., None])[..., 0] * 0.5 ** (
            (past.wave.max() + 1 - when) / half_life
        )
        by_slot = np.bincount((np.arange(len(own))[:, None] * slots + at).ravel(), pull.ravel(), len(own) * slots)
        expected[start : start + CHUNK] += by_slot.reshape(-1, slots) @ alike
