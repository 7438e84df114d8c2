"""An experiment's rows, for the user's own analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.methods.draw.weights import TOTAL
from fieldwave.study.draws import Draws
from fieldwave.study.secondary import secondary_outcomes
from fieldwave.study.state import Study

MOST_PROPENSITY_COLUMNS = 20


def unit_data(study: Study, more: dict[str, Any]) -> pd.DataFrame:
    """One row an assignment, under the unit's number in the ledger. `more` holds further columns about the design."""
    design = study.design
    rows = study.rows_of(study.waves)
    unit = study.assignments["unit"][rows]
    outcome = study.outcomes.value[rows]
    state = np.select([study.outcomes.pending[rows], np.isnan(outcome)], [2, 1], 0)
    columns = {
        "unit": unit,
        "wave": np.repeat([wave.number for wave in study.waves], [wave.size for wave in study.waves]),
        "arm": pd.array(design.arms, dtype="str").take(study.assignments["arm"][rows]),
        "propensity": np.concatenate([study.propensity(wave) for wave in study.waves]),
        "outcome": outcome,
        "state": pd.array(["observed", "missing", "pending"], dtype="str").take(state),
    }
    if len(study.strata) > 1:
        columns["stratum"] = study.assignments["stratum"][rows]
    columns |= more
    if design.roster.clustered:  # `cluster` is what was randomized, so a cluster that returns has a new number
        columns["cluster"] = pd.factorize(np.asarray(Draws(study, study.waves).clusters.index))[0]
        if design.roster.repeat:
            columns["roster_cluster"] = pd.factorize(study.cluster_of[unit])[0]
    for name, values in _named_by_user(study):
        while name in columns:
            name += "_"
        columns[name] = values
    return pd.DataFrame(columns)


def _named_by_user(study: Study) -> Iterator[tuple[str, Any]]:
    """Further outcomes, covariates as their bins' means and, under a contextual rule, each arm's propensity."""
    design = study.design
    rows = study.rows_of(study.waves)
    for index, name in enumerate(design.outcome.sum):
        yield name, study.part(index).value[rows]
    for name, values in secondary_outcomes(study).items():
        if name not in design.outcome.sum:
            yield name, values[rows]
    for covariate, codes in zip(study.codebook, study.codes[rows].T, strict=True):
        yield covariate.name, covariate.shown(codes)
    if study.engine.contextual and len(design.arms) <= MOST_PROPENSITY_COLUMNS:
        weights = np.vstack([study.weights(wave)[study.assignments["profile"][wave.rows]] for wave in study.waves])
        for index, arm in enumerate(design.arms):
            yield f"p_{arm}", weights[:, index] / TOTAL
