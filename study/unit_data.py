"""An experiment's rows, for the user's own analysis."""

import numpy as np
import pandas as pd

from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.study.state import Study


def unit_data(study: Study) -> pd.DataFrame:
    """One row an assignment, under the unit's number in the ledger. Covariates appear as their bins' means."""
    rows, design = study.rows_of(study.waves), study.design
    unit, (outcome, pending) = study.assignments["unit"][rows], study.outcomes
    columns = {
        "unit": unit,
        "wave": np.repeat([wave.number for wave in study.waves], [wave.size for wave in study.waves]),
        "arm": pd.array(design.arms, dtype="str").take(study.assignments["arm"][rows]),
        "propensity": np.concatenate([study.propensity(wave) for wave in study.waves]),
        "outcome": outcome[rows],
        "state": pd.array(["observed", "missing", "pending"], dtype="str").take(
            np.isnan(outcome[rows]) * 1 + pending[rows]
        ),
    }
    if len(study.strata) > 1:
        columns["stratum"] = study.assignments["stratum"][rows]
    if design.rule.kind == "rollout":
        columns["treated"] = (columns["arm"] != design.reference) * 1
    if design.roster.cluster:
        columns["cluster"] = pd.factorize(study.units["cluster"][unit])[0]
    others = {
        name: study.measure(index).value[rows]
        for index, name in enumerate(study.measures)
        if index or design.outcome.sum
    }
    others |= {each.name: each.shown(codes) for each, codes in zip(study.codebook, study.codes[rows].T, strict=True)}
    if Engine(design).contextual and len(design.arms) <= 20:
        vectors = np.vstack([study.weights(wave)[study.assignments["profile"][wave.rows]] for wave in study.waves])
        others |= {f"p_{arm}": vectors[:, index] / TOTAL for index, arm in enumerate(design.arms)}
    return pd.DataFrame(columns | {f"{name}_" if name in columns else name: values for name, values in others.items()})
