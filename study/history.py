"""A study's past, in the forms that rules read."""

import numpy as np

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.beliefs import Past
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import Codes, earlier_codes
from fieldwave.methods.policies.cohorts import History
from fieldwave.study.state import Study


def running_statistics(study: Study, seen: Study) -> Past:
    """Statistics of the waves that were closed in `seen`, discounted as `study`'s rule says.

    They are of what was randomized: units, or the means of clusters.
    """
    arms = len(study.design.arms)
    shape = (len(study.strata), arms)
    past = study.engine.beliefs.nothing(len(study.strata))
    for wave in seen.closed_waves:
        unit, stratum, arm = (seen.assignments[name][wave.rows] for name in ("unit", "stratum", "arm"))
        cell = stratum.astype(np.int64) * arms + arm
        rows = Cells.of(seen.outcomes.value[wave.rows])
        if seen.design.roster.cluster:
            leaders, index = seen.leaders(unit)
            cell = cell[np.searchsorted(unit, leaders)]
            rows = rows.cluster_means(index, len(leaders))
        past = study.engine.beliefs.remember(past, Cells.tabulate(cell, shape, rows))
    return past


def history(study: Study, seen: Study) -> History:
    """Every assignment that `study` has made, with the outcomes of the waves that were closed in `seen`."""
    rows = study.rows_of(study.waves)
    closed = seen.rows_of(seen.closed_waves)
    outcome = np.full(study.assignment_count, np.nan)
    outcome[closed] = seen.outcomes.value[closed]
    return History(
        unit=study.assignments["unit"][rows],
        wave=np.repeat(np.arange(len(study.waves)), [wave.size for wave in study.waves]),
        arm=study.assignments["arm"][rows].astype(np.int64),
        outcome=outcome[rows] * study.design.outcome.sign,
        propensity=np.concatenate([np.empty(0), *map(study.propensity, study.waves)]),
        codes=study.codes[rows],
        codebook=study.codebook,
        notes=[wave.drawn.notes for wave in study.waves],
    )


def own_past(study: Study, members: Ints) -> Codes:
    """The members' earlier outcomes and number of contacts, as covariates."""
    rows = study.rows_of(study.waves)
    closed = np.repeat([bool(wave.closing) for wave in study.waves], [wave.size for wave in study.waves])
    known = np.where(closed, study.outcomes.value[rows], np.nan)
    return earlier_codes(members, study.assignments["unit"][rows], known)


def open_arms(study: Study) -> Bools:
    """(stratum, arm): which arms each stratum's units can be given."""
    return np.array([~np.isin(study.design.arms, stratum.barred) for stratum in study.strata])
