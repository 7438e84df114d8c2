"""What a log's faults suggest, and whether a claimed rule yields its propensities."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.cells import Cells
from fieldwave.methods.diagnostics.findings import MOST, Finding, rounding
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine, with_floor
from fieldwave.methods.inference.log import Log
from fieldwave.methods.rules import normalised


def _deviance(count: Floats, chance: Floats) -> Floats:
    """Of each cell; small where `chance` explains the counts."""
    expected = count.sum(-1, keepdims=True) * ratio(chance, chance.sum(-1, keepdims=True)) + 1e-9
    return np.asarray(2 * (special.xlogy(count, count / expected) - count + expected))


def _explanations(log: Log, logged: Floats, waves: np.ndarray) -> Iterator[tuple[str, Floats, float]]:
    """Each story of what went wrong, the probabilities that it implies for `waves`, and a penalty for its freedom."""
    from scipy.optimize import linear_sum_assignment

    count = log.tally.assigned[waves]
    here = logged[waves]
    arms = len(log.arms)
    observed = ratio(count, count.sum(-1, keepdims=True))
    for step, word in ((1, "late"), (-1, "early")):  # a wave at the edge of the log has nothing to be held against
        inside = ((waves + step >= 0) & (waves + step < len(logged)))[:, None, None]
        if inside.any():
            shifted = np.where(inside, logged[np.clip(waves + step, 0, len(logged) - 1)], observed)
            yield f"the propensities were logged one wave {word}", shifted, 2.0 * arms * (~inside).sum()
    for floor in np.linspace(0, 1 / arms, 51)[1:]:
        raised = np.maximum(here, floor)
        for floored in (with_floor(here, np.asarray(floor)), raised):
            yield f"the propensities were logged before a floor of about {floor:.2g} was applied", floored, 4
    size = count.sum(-1)
    cost = np.array([np.abs(count[..., [k]] - size[..., None] * here).sum((0, 1)) for k in range(arms)])
    order = linear_sum_assignment(cost)[1]
    moved = ", ".join(f"'{log.arms[k]}' fits those of '{log.arms[j]}'" for k, j in list(enumerate(order))[:8] if k != j)
    yield f"the arms' propensities were permuted: {moved}", here[..., order], 4
    for step in (1, -1) if arms > 2 else ():
        yield "the arms' propensities are off by one place", np.roll(here, step, -1), 0
    for arm in np.flatnonzero(count.sum((0, 1)) < (size[..., None] * here).sum((0, 1))):
        others = here * (np.arange(arms) != arm)
        others = ratio(others, others.sum(-1, keepdims=True)) * (1 - observed[..., [arm]])
        others[..., arm] = observed[..., arm]
        yield f"rows were lost from arm '{log.arms[arm]}'", others, 2.0 * len(waves)


def suggest_pattern(log: Log, findings: list[Finding]) -> list[Finding]:
    """The story that fits the counts of the faulty waves best, if it fits them at all."""
    faults = [
        finding
        for finding in findings
        if finding.severity == "fault" and finding.check in ("counts", "cumulative counts")
    ]
    if log.table is None or not faults:
        return []
    named = {finding.wave for finding in faults} - {None}
    waves = np.array([wave for wave, name in enumerate(log.waves) if name in named or not named])
    absent = np.isnan(log.table)
    logged = np.where(
        absent,
        ratio(np.maximum(1 - np.nansum(log.table, -1, keepdims=True), 0), absent.sum(-1, keepdims=True)),
        log.table,
    )
    count = log.tally.assigned[waves]
    misfit, story = min(
        (_deviance(count, chance).sum() + penalty, story)
        for story, chance, penalty in _explanations(log, logged, waves)
    )
    if misfit > min(special.chdtri(count.size, 1e-4), _deviance(count, logged[waves]).sum() - 10):
        return []
    return [Finding("pattern", "note", None, f"The counts look as if {story}.")]


def replay_rule(log: Log, engine: Engine) -> Floats:
    """The propensities (wave, stratum, arm) that a rule gives each wave, from the log's own earlier outcomes."""
    past, found = Cells(*np.zeros((3, *log.shape[1:]))), []
    for wave in range(len(log.waves)):
        found.append(engine.weights(past, wave + 1, log.tally.size[wave, :, 0].astype(np.int64)) / TOTAL)
        past = engine.remember(past, log.tally.cells[wave])
    return np.array(found)


def _floored(shares: Floats, floor: float) -> dict[str, Floats]:
    """The usual ways to apply a floor."""
    return {
        "taken from the others' excess": with_floor(shares, np.asarray(floor)),
        "mixed in as equal shares": floor + (1 - shares.shape[-1] * floor) * shares,
        "applied by clipping and rescaling": normalised(np.maximum(shares, floor)),
    }


def check_rule(log: Log, engine: Engine, floor: float, tolerance: float) -> Iterator[Finding]:
    """`engine` has a negligible floor. The claimed one is applied in whichever way fits the log best."""
    logged = log.table
    assert logged is not None
    ways = _floored(replay_rule(log, engine), floor)
    way = min(ways, key=lambda each: np.nansum(np.abs(logged - ways[each])))
    expected = ways[way]
    allowed = tolerance + rounding(log)
    gap = np.nan_to_num(np.abs(logged - expected))
    wrong = np.flatnonzero(gap.max((1, 2)) > allowed)
    for wave in wrong[:MOST]:
        stratum, arm = np.unravel_index(gap[wave].argmax(), gap[wave].shape)
        message = (
            f"Arm '{log.arms[arm]}' has a propensity of {logged[wave, stratum, arm]:.4f}, but {engine.kind} "
            f"gives {expected[wave, stratum, arm]:.4f} on the earlier outcomes, with a floor of {floor:.3g}."
        )
        yield Finding("rule", "fault", log.waves[wave], message)
    if not len(wrong):
        message = (
            f"{engine.kind} yields every logged propensity within {gap.max():.1e}; a floor of {floor:.3g} is {way}."
        )
        yield Finding("rule", "note", None, message)
    elif np.nan_to_num(np.abs(logged[1:] - expected[:-1])).max(initial=0) <= allowed:
        yield Finding(
            "pattern",
            "note",
            None,
            "The propensities are the rule's, one wave late: logged late, or computed without the latest outcomes.",
        )
