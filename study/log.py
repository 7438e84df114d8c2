"""An experiment's own waves, as a Log."""

from dataclasses import replace

import numpy as np

from fieldwave.methods import rules
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.cells import Cells
from fieldwave.methods.covariates import features
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.inference.log import Log
from fieldwave.study.draws import Draws
from fieldwave.study.state import Study, Wave


def study_log(study: Study, waves: list[Wave], outcome: Floats | None = None) -> Log:
    """A row for each draw. `outcome`, for every assignment, replaces the primary one."""
    if outcome is None:
        outcome = study.outcomes.value
    rows = study.rows_of(waves)
    codes = study.codes[rows]
    log = Log(
        arms=study.design.arms,
        waves=[str(wave.number) for wave in waves],
        wave=np.repeat(np.arange(len(waves)), [wave.size for wave in waves]),
        arm=study.assignments["arm"][rows].astype(np.int64),
        outcome=Cells.of(outcome[rows]),
        assigned=np.ones(len(rows)),
        propensity=np.concatenate([study.propensity(wave) for wave in waves]),
        covariates=features(study.codebook, codes, codes[~np.isnan(outcome[rows])]) if study.codebook else None,
    )
    log = _with_every_propensity(log, study, waves, study.assignments["profile"][rows].astype(np.int64))
    if not study.design.roster.clustered:
        return log
    clusters = Draws(study, waves).clusters
    return log.by_cluster(np.asarray(clusters.index), np.asarray(clusters.first))


def _with_every_propensity(log: Log, study: Study, waves: list[Wave], profile: Ints) -> Log:
    """By wave, by unit, or by wave and stratum. Strata that shared their propensities are pooled."""
    vectors = [study.weights(wave) / TOTAL for wave in waves]
    if all((each == each[0]).all() for each in vectors):
        return replace(log, table=np.array([each[:1] for each in vectors]))
    if rules.is_contextual(waves[-1].drawn.rule):
        offsets = np.cumsum([0, *map(len, vectors)])
        return replace(log, vectors=np.vstack(vectors), profile=profile + offsets[log.wave])
    strata = int(profile.max()) + 1
    table = np.zeros((len(waves), strata, len(log.arms)))  # an early wave lacks the strata that came later
    for place, each in enumerate(vectors):
        table[place, : len(each)] = each[:strata]
    return replace(log, stratum=profile, table=table)
