"""What a foreign log shows before it is analysed: propensities that cannot be right, and arms that were dropped."""

from dataclasses import replace

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.inference.log import Log

RECENT_UNITS = 100  # an arm's share just before it vanished is taken from at least so many
IMPLAUSIBLE_ABSENCE = 10  # units that it should have had since, at that share


def credible(log: Log) -> tuple[Log, list[str]]:
    """The log without its propensities if the data contradict them, and the reason why AW-AIPW is then absent."""
    if log.propensity is None:
        return log, ["AW-AIPW is left out: the log has no propensities, and they cannot be recovered from the shares."]
    faults = [each for each in check_propensities(log) if each.severity == "fault" or each.check == "range"]
    if not faults:
        return log, []
    first = faults[0]
    place = "" if first.wave is None else f" in wave {first.wave}"
    reason = f"the data contradict the propensities{place}. {first.message}"
    remedy = Phrase(Command("audit"), " tells more.")
    if log.contextual:
        raise InputError(f"No valid estimate is possible: propensities vary within waves, and {reason}", remedy)
    return replace(log, propensity=None, table=None), [Phrase(f"AW-AIPW is withheld: {reason} ", remedy)]


def dropped_arms(log: Log) -> list[int]:
    """Arms that vanish before the end: their propensity is 0, or their absence is too long to be chance."""
    count = log.tally.assigned.sum(1)
    absent_at_end = np.flatnonzero((count[-1] == 0) & count.any(0))
    return [int(arm) for arm in absent_at_end if _was_dropped(log, int(arm))]


def _was_dropped(log: Log, arm: int) -> bool:
    if log.table is not None and not np.isnan(log.table[-1, :, arm]).any():
        return not log.table[-1, :, arm].any()
    count = log.tally.assigned[:, :, arm].sum(1)
    size = log.tally.size.sum((1, 2))
    end = np.flatnonzero(count)[-1] + 1
    start = max(np.searchsorted(size.cumsum(), size[:end].sum() - RECENT_UNITS) - 1, 0)
    recent_share = count[start:end].sum() / size[start:end].sum()
    waves_since = len(count) - end
    return bool(waves_since >= 2 and recent_share * size[end:].sum() > IMPLAUSIBLE_ABSENCE)
