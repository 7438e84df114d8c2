"""What a foreign log shows before it is analysed: propensities that cannot be right, and arms that were dropped."""

from dataclasses import replace

import numpy as np

from fieldwave.analysis.read_log import with_propensities
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Phrase
from fieldwave.methods.arrays import Floats
from fieldwave.methods.diagnostics.checks import check_propensities
from fieldwave.methods.inference.log import Log
from fieldwave.methods.inference.tally import THIN
from fieldwave.methods.inference.usable import Usable, usable

NO_PROPENSITIES = (
    "The log has no propensities, so the results assume that all units of a {} had the same chance of each arm. "
    "AW-AIPW is left out, as propensities cannot be recovered from the shares."
)
RECENT_UNITS = 100  # an arm's share just before it vanished is taken from at least so many
IMPLAUSIBLE_ABSENCE = 10  # units that it should have had since, at that share


def with_a_say(log: Log, *, all_waves: bool) -> Usable:
    """Without the rows of blank waves and, unless `all_waves`, of recent incomplete ones."""
    found = usable(log, hold_back=not all_waves)
    return found if found.log is log else found._replace(log=_on_its_own(found.log))


def without_blank_waves(log: Log, *others: Log) -> Log:
    """Without the waves that have no outcome in any of the logs. Those small enough to be blank by chance stay."""
    observed = sum(np.bincount(log.wave, each.outcome.n, len(log.waves)) for each in (log, *others))
    stays = (observed > 0) | (np.bincount(log.wave, log.assigned, len(log.waves)) < THIN)
    return log if stays.all() else _on_its_own(log.subset(stays[log.wave]))


def _on_its_own(part: Log) -> Log:
    """Part of a log may have propensities that a wave's units share, although the whole has not."""
    if part.propensity is None or part.table is not None or not len(part.wave):
        return part
    values = part.propensity[:, None] if part.vectors is None else part.vectors[part.profile]
    return with_propensities(replace(part, vectors=None, profile=None), values)


def credible(log: Log) -> tuple[Log, list[str]]:
    """The log without its propensities if the data contradict them, and the reason why AW-AIPW is then absent."""
    if log.propensity is None:
        return log, [NO_PROPENSITIES.format("wave" if log.stratum is None else "wave and stratum")]
    drawn = log if log.person is None else log.subset(log.first_appearances())
    faults = [each for each in check_propensities(drawn) if each.severity == "fault" or each.check == "range"]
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
    used = np.flatnonzero(log.tally.size.sum((1, 2)))
    count = log.tally.assigned[used].sum(1)
    last = None if log.table is None else log.table[used[-1], log.tally.size[used[-1], :, 0] > 0]
    absent_at_end = np.flatnonzero((count[-1] == 0) & count.any(0))
    return [int(arm) for arm in absent_at_end if _was_dropped(count, last, int(arm))]


def _was_dropped(counts: Floats, last_propensities: Floats | None, arm: int) -> bool:
    if last_propensities is not None and not np.isnan(last_propensities[:, arm]).any():
        return not last_propensities[:, arm].any()
    count = counts[:, arm]
    size = counts.sum(1)
    end = np.flatnonzero(count)[-1] + 1
    start = max(np.searchsorted(size.cumsum(), size[:end].sum() - RECENT_UNITS) - 1, 0)
    recent_share = count[start:end].sum() / size[start:end].sum()
    waves_since = len(count) - end
    return bool(waves_since >= 2 and recent_share * size[end:].sum() > IMPLAUSIBLE_ABSENCE)
