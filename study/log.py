"""An experiment's own waves, as a Log."""

from dataclasses import replace

import numpy as np

from fieldwave.methods import rules
from fieldwave.methods.arrays import Floats
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import features
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.inference.log import Log
from fieldwave.study.state import Study, Wave


def study_log(study: Study, waves: list[Wave], outcome: Floats | None = None) -> Log:
    """`outcome`, for every assignment, replaces the primary one. Strata that shared their propensities are pooled."""
    rows = study.rows_of(waves)
    sizes = [wave.size for wave in waves]
    wave = np.repeat(np.arange(len(waves)), sizes)
    arm = study.assignments["arm"][rows].astype(np.int64)
    log = Log(
        study.design.arms,
        [str(each.number) for each in waves],
        wave,
        arm,
        Cells.of((study.outcomes.value if outcome is None else outcome)[rows]),
        np.ones(len(rows)),
        propensity=np.concatenate([study.propensity(each) for each in waves]),
        covariates=features(study.codebook, study.codes[rows]) if study.codebook else None,
    )
    vectors = [study.weights(each) / TOTAL for each in waves]
    profile = study.assignments["profile"][rows].astype(np.int64)
    if all((each == each[0]).all() for each in vectors):
        log = replace(log, table=np.array([each[:1] for each in vectors]))
    elif rules.is_contextual(waves[-1].entry.body["rule"]):
        offsets = np.cumsum([0, *map(len, vectors)])
        log = replace(log, vectors=np.vstack(vectors), profile=profile + offsets[wave])
    else:
        strata = int(profile.max()) + 1
        table = np.array([np.pad(each[:strata], ((0, max(strata - len(each), 0)), (0, 0))) for each in vectors])
        log = replace(log, stratum=profile, table=table)
    if not study.design.roster.cluster:
        return log
    _, first, cluster = np.unique(
        study.units["cluster"][study.assignments["unit"][rows]], return_index=True, return_inverse=True
    )
    return log.by_cluster(cluster, first)
