"""A study's past, as contextual rules read it."""

import numpy as np
from pydantic import TypeAdapter

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.covariates import Codes, earlier_codes
from fieldwave.methods.policies.cohorts import History, Notes
from fieldwave.study.state import Study


def history(study: Study, seen: Study) -> History:
    """Every assignment that `study` has made, with the outcomes of the waves that were closed in `seen`."""
    rows = study.rows_of(study.waves)
    closed = seen.rows_of(seen.closed_waves)
    outcome = np.full(len(study.assignments["unit"]), np.nan)
    outcome[closed] = seen.outcomes.value[closed]
    return History(
        unit=study.assignments["unit"][rows],
        wave=np.repeat(np.arange(len(study.waves)), [wave.size for wave in study.waves]),
        arm=study.assignments["arm"][rows].astype(np.int64),
        outcome=outcome[rows] * study.design.outcome.sign,
        propensity=np.concatenate([np.empty(0), *map(study.propensity, study.waves)]),
        codes=study.codes[rows],
        codebook=study.codebook,
        notes=[TypeAdapter(Notes).validate_python(wave.entry.body["notes"]) for wave in study.waves],
    )


def own_past(study: Study, members: Ints) -> Codes:
    rows = study.rows_of(study.waves)
    closed = np.repeat([bool(w.closing) for w in study.waves], [w.size for w in study.waves])
    return earlier_codes(members, study.assignments["unit"][rows], np.where(closed, study.outcomes.value[rows], np.nan))


def open_arms(study: Study) -> Bools:
    """(stratum, arm): which arms each stratum's units can be given."""
    return np.array([[arm not in stratum["barred"] for arm in study.design.arms] for stratum in study.strata])
