"""What a log's faults suggest, and whether a claimed rule yields its propensities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, Ints, ratio
from fieldwave.methods.diagnostics.findings import MOST, Finding, rounding
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine, with_floor
from fieldwave.methods.inference.log import Log
from fieldwave.methods.rules import normalised


class _Story(NamedTuple):
    """A guess at what went wrong with a log."""

    text: str
    chances: Floats  # (faulty wave, stratum, arm): what the draws would then really have used
    penalty: float  # added to its deviance, for whatever it fitted to the counts


def suggest_pattern(log: Log, findings: list[Finding]) -> list[Finding]:
    """The story that fits the counts of the faulty waves best, if it fits them at all."""
    if log.table is None:
        return []
    waves = _faulty_waves(log, findings)
    if not len(waves):
        return []
    logged = _with_empty_arms(log.table)
    count = log.tally.assigned[waves]
    stories = _stories(log.arms, count, logged, waves)
    misfit, text = min((_deviance(count, story.chances) + story.penalty, story.text) for story in stories)
    plausible = special.chdtri(count.size, 1e-4)
    clearly_better_than_logged = _deviance(count, logged[waves]) - 10
    if misfit > min(plausible, clearly_better_than_logged):
        return []
    return [Finding("pattern", "note", None, f"The counts look as if {text}.")]


def _faulty_waves(log: Log, findings: list[Finding]) -> Ints:
    """The waves whose counts are at fault, or all waves if only the cumulative counts are."""
    faults = [finding for finding in findings if finding.severity == "fault"]
    named = {fault.wave for fault in faults if fault.check in ("counts", "cumulative counts")}
    if named == {None}:
        return np.arange(len(log.waves))
    return np.flatnonzero([name in named for name in log.waves])


def _with_empty_arms(table: Floats) -> Floats:
    """An arm that nobody got has no logged propensity. Such arms share equally what the others leave of 1."""
    empty = np.isnan(table)
    left = np.maximum(1 - np.nansum(table, -1, keepdims=True), 0)
    return np.where(empty, ratio(left, empty.sum(-1, keepdims=True)), table)


def _shares(values: Floats) -> Floats:
    """Scaled to sum to 1 over the arms, or all 0."""
    return ratio(values, values.sum(-1, keepdims=True))


def _deviance(count: Floats, chance: Floats) -> float:
    """Twice the log likelihood that is lost by supposing `chance`; small if it explains the counts."""
    expected = count.sum(-1, keepdims=True) * _shares(chance) + 1e-9
    by_cell = 2 * (special.xlogy(count, count / expected) - count + expected)
    return float(by_cell.sum())


def _stories(arms: list[str], count: Floats, logged: Floats, waves: Ints) -> Iterator[_Story]:
    """Every story to try. `count` holds only the faulty `waves`, and `logged` holds all waves' propensities."""
    yield from _wrong_wave(count, logged, waves)
    yield from _logged_before_floor(logged[waves])
    yield from _wrong_arm(arms, count, logged[waves])
    yield from _lost_rows(arms, count, logged[waves])


def _wrong_wave(count: Floats, logged: Floats, waves: Ints) -> Iterator[_Story]:
    arms = count.shape[-1]
    for step, word in ((1, "late"), (-1, "early")):
        source = waves + step
        inside = (source >= 0) & (source < len(logged))
        if not inside.any():
            continue
        # A wave at the edge of the log has nothing to be held against, so it gets its own shares at a penalty.
        shifted = logged[np.clip(source, 0, len(logged) - 1)]
        chances = np.where(inside[:, None, None], shifted, _shares(count))
        yield _Story(f"the propensities were logged one wave {word}", chances, penalty=2.0 * arms * (~inside).sum())


def _logged_before_floor(logged: Floats) -> Iterator[_Story]:
    equal_share = 1 / logged.shape[-1]
    for floor in np.linspace(0, equal_share, 51)[1:]:
        text = f"the propensities were logged before a floor of about {floor:.2g} was applied"
        yield _Story(text, with_floor(logged, np.asarray(floor)), penalty=4)
        yield _Story(text, np.maximum(logged, floor), penalty=4)


def _wrong_arm(arms: list[str], count: Floats, logged: Floats) -> Iterator[_Story]:
    from scipy.optimize import linear_sum_assignment

    expected = count.sum(-1, keepdims=True) * logged
    distances = [np.abs(count[..., [arm]] - expected).sum((0, 1)) for arm in range(len(arms))]
    _, order = linear_sum_assignment(np.array(distances))
    moves = [f"'{arms[arm]}' fits those of '{arms[other]}'" for arm, other in enumerate(order[:8]) if arm != other]
    yield _Story(f"the arms' propensities were permuted: {', '.join(moves)}", logged[..., order], penalty=4)
    if len(arms) > 2:
        for step in (1, -1):
            yield _Story("the arms' propensities are off by one place", np.roll(logged, step, -1), penalty=0)


def _lost_rows(arms: list[str], count: Floats, logged: Floats) -> Iterator[_Story]:
    """An arm that is short of units keeps its observed share, and the others divide the rest as logged."""
    observed = _shares(count)
    expected = count.sum(-1, keepdims=True) * logged
    short = count.sum((0, 1)) < expected.sum((0, 1))
    for arm in np.flatnonzero(short):
        is_other = np.arange(len(arms)) != arm
        chances = _shares(logged * is_other) * (1 - observed[..., [arm]])
        chances[..., arm] = observed[..., arm]
        yield _Story(f"rows were lost from arm '{arms[arm]}'", chances, penalty=2.0 * len(count))


def replay_rule(log: Log, engine: Engine) -> Floats:
    """The propensities (wave, stratum, arm) that a rule gives each wave, from the log's own earlier outcomes."""
    waves, strata, _ = log.shape
    past = engine.beliefs.nothing(strata)
    propensities = []
    for wave in range(waves):
        sizes = log.tally.size[wave, :, 0].astype(np.int64)
        propensities.append(engine.weights(past, wave + 1, sizes) / TOTAL)
        past = engine.beliefs.remember(past, log.tally.cells[wave])
    return np.array(propensities)


def _floored(shares: Floats, floor: float) -> dict[str, Floats]:
    """The usual ways to apply a floor."""
    return {
        "taken from the others' excess": with_floor(shares, np.asarray(floor)),
        "mixed in as equal shares": floor + (1 - shares.shape[-1] * floor) * shares,
        "applied by clipping and rescaling": normalised(np.maximum(shares, floor)),
    }


def check_rule(log: Log, engines: list[Engine], floor: float, tolerance: float) -> Iterator[Finding]:
    """Whether the claimed rule, given the log's earlier outcomes, yields each logged propensity within `tolerance`.

    `engines` have the rule under each kind of beliefs, with a negligible floor. The beliefs, and the way to apply the
    claimed `floor`, are those that fit the log best.
    """
    logged = log.table
    assert logged is not None
    ways = {
        (engine, way): shares for engine in engines for way, shares in _floored(replay_rule(log, engine), floor).items()
    }
    engine, way = min(ways, key=lambda each: np.nansum(np.abs(logged - ways[each])))
    expected = ways[engine, way]
    named = engine.kind + " with wave effects" * (engine.design.rule.beliefs == "wave_effects")
    allowed = tolerance + rounding(log)
    gap = np.nan_to_num(np.abs(logged - expected))
    wrong_waves = np.flatnonzero(gap.max((1, 2)) > allowed)
    if not len(wrong_waves):
        message = f"{named} yields every logged propensity within {gap.max():.1e}; a floor of {floor:.3g} is {way}."
        yield Finding("rule", "note", None, message)
        return
    for wave in wrong_waves[:MOST]:
        stratum, arm = np.unravel_index(gap[wave].argmax(), gap[wave].shape)
        message = (
            f"Arm '{log.arms[arm]}' has a propensity of {logged[wave, stratum, arm]:.4f}, but {named} "
            f"gives {expected[wave, stratum, arm]:.4f} on the earlier outcomes, with a floor of {floor:.3g}."
        )
        yield Finding("rule", "fault", log.waves[wave], message)
    gap_if_late = np.nan_to_num(np.abs(logged[1:] - expected[:-1]))
    if gap_if_late.max(initial=0) <= allowed:
        message = (
            "The propensities are the rule's, one wave late: logged late, or computed without the latest outcomes."
        )
        yield Finding("pattern", "note", None, message)
