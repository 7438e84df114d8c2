"""A study's past, in the forms that rules read."""

import numpy as np

from fieldwave.methods.arrays import Bools, Floats, Ints
from fieldwave.methods.beliefs import Past
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import Codes, earlier_codes
from fieldwave.methods.policies.cohorts import History
from fieldwave.study.draws import Draws, subjects
from fieldwave.study.state import Study


def running_statistics(study: Study, seen: Study) -> Past:
    """Statistics of the waves that were closed in `seen`, discounted as `study`'s rule says.

    They are of what was randomized: units, or the means of clusters.
    """
    arms = len(study.design.arms)
    shape = (len(study.strata), arms)
    past = study.engine.beliefs.nothing(len(study.strata))
    for wave in seen.closed_waves:
        draws = Draws(seen, [wave])
        cell = draws.column("stratum") * arms + draws.column("arm")
        rows = Cells.of(draws.means(seen.outcomes.value))
        past = study.engine.beliefs.remember(past, Cells.tabulate(cell, shape, rows))
    return past


def history(study: Study, seen: Study) -> History:
    """Every draw that `study` has made, with the outcomes of the waves that were closed in `seen`."""
    draws = Draws(study, study.waves)
    return History(
        unit=draws.who,
        wave=draws.wave,
        arm=draws.column("arm"),
        outcome=draws.means(_closed_outcomes(study, seen)) * study.design.outcome.sign,
        propensity=draws.propensity,
        codes=draws.codes,
        codebook=study.codebook,
        notes=[wave.drawn.notes for wave in study.waves],
    )


def _closed_outcomes(study: Study, seen: Study) -> Floats:
    """For each of `study`'s assignments. NaN unless its wave was closed in `seen`."""
    closed = seen.rows_of(seen.closed_waves)
    outcome = np.full(study.assignment_count, np.nan)
    outcome[closed] = seen.outcomes.value[closed]
    return outcome


def own_past(study: Study, members: Ints) -> Codes:
    """The members' earlier outcomes and number of contacts, as covariates. In a cluster they are the cluster's."""
    draws = Draws(study, study.waves)
    return earlier_codes(subjects(study, members), draws.who, draws.means(_closed_outcomes(study, study)))


def open_arms(study: Study) -> Bools:
    """(stratum, arm): which arms each stratum's units can be given."""
    return np.array([~np.isin(study.design.arms, stratum.barred) for stratum in study.strata])
