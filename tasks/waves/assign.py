"""Draw a wave. The audit replays these same steps on the ledger as it stood."""

from typing import NamedTuple

import numpy as np

from fieldwave.design.exchange import plain_file
from fieldwave.methods.arrays import Ints
from fieldwave.methods.covariates import UNKNOWN, Codes
from fieldwave.methods.draw.arms import draw_arms, sample_members
from fieldwave.methods.draw.keys import wave_key
from fieldwave.methods.policies.cohorts import Cohort, Notes
from fieldwave.storage.ledger.entries import WaveDrawn
from fieldwave.storage.tables.covariates import encode
from fieldwave.study.history import history, open_arms, own_past, running_statistics
from fieldwave.study.people import read_people
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.waves.due import pool_of


class Propensities(NamedTuple):
    """Members of one profile share a row of weights."""

    profile: Ints
    weights: Ints
    notes: Notes


class Draft(NamedTuple):
    """A wave on its way from members to a committed entry."""

    number: int
    key: bytes
    members: Ints
    codes: Codes
    saw: int  # the last entry whose outcomes steer it
    step: int  # which of the design's waves its probabilities are for


def choose_members(study: Study, key: bytes) -> Ints:
    """A random sample of the pool: of its units, or of its clusters with all their eligible units."""
    pool = pool_of(study)
    leaders, index = study.leaders(pool)
    chosen = sample_members(key, leaders, study.design.waves.sizes[len(study.waves)])
    return pool[np.isin(leaders, chosen)[index]] if study.design.roster.cluster else chosen


def propensities(study: Study, members: Ints, codes: Codes, saw: int, step: int) -> Propensities:
    """The weights for the design's `step`-th wave, from the outcomes in the ledger up to entry `saw`."""
    engine = study.engine
    seen = study if saw == len(study.ledger.entries) else study.before(saw + 1)
    stratum = study.units["stratum"][members].astype(np.int64)
    if engine.contextual:
        cohort = Cohort(members, codes, stratum, open_arms(study))
        return Propensities(*engine.contextual_weights(history(study, seen), cohort, step))
    leaders, _ = study.leaders(members)
    sizes = np.bincount(study.units["stratum"][leaders], minlength=len(study.strata))
    weights = engine.weights(running_statistics(study, seen), step, sizes, open_arms(study))
    return Propensities(stratum, weights, Notes())


def choose_arms(study: Study, key: bytes, members: Ints, profile: Ints, weights: Ints) -> Ints:
    """Each member's arm. In a cluster, everyone follows its leader."""
    leaders, index = study.leaders(members)
    if len(leaders) < len(members):
        profile = profile[np.searchsorted(members, leaders)]
    fixed = study.design.draw == "fixed"
    return draw_arms(key, leaders, profile, weights, fixed=fixed, capacity=study.engine.capacity)[index]


def draw_members(session: Session, *, reuse: bool) -> Draft:
    """With `reuse`, the wave takes the last one's probabilities."""
    study = session.study
    number = len(study.all_waves) + 1
    key = wave_key(session.secret, number)
    members = choose_members(study, key)
    codes = np.empty((len(members), 0), np.int8)
    if study.roster_covariates:
        codes = encode(read_people(session, members), study.roster_covariates)
    if study.codebook != study.roster_covariates:
        codes = np.hstack([codes, own_past(study, members)])
    if reuse:
        last = study.waves[-1].drawn
        return Draft(number, key, members, codes, last.saw, last.step)
    return Draft(number, key, members, codes, saw=len(study.ledger.entries), step=len(study.waves) + 1)


def update_posteriors(session: Session, draft: Draft) -> Propensities:
    return propensities(session.study, draft.members, draft.codes, draft.saw, draft.step)


def assign_arms(session: Session, draft: Draft, found: Propensities) -> list[str]:
    """Draw the arms and commit the wave, in one transaction. Returns remarks for the user."""
    study = session.study
    profile, weights, notes = found
    arm = choose_arms(study, draft.key, draft.members, profile, weights)
    mean_weights = np.bincount(profile, minlength=len(weights)) @ weights // len(profile)
    body = WaveDrawn(
        wave=draft.number,
        step=draft.step,
        saw=draft.saw,
        rule=study.engine.kind,
        version=study.engine.rule.VERSION,
        arms=dict(zip(study.design.arms, mean_weights.tolist(), strict=True)),
        notes=notes,
    )
    stratum = study.units["stratum"][draft.members]
    weight_profile, weight_arm = np.indices(weights.shape).reshape(2, -1)
    session.append(
        body,
        assignments={"unit": draft.members, "arm": arm, "stratum": stratum, "profile": profile},
        weights={"profile": weight_profile, "arm": weight_arm, "weight": weights.ravel()},
        covariates={"code": draft.codes.ravel()},
    )
    session.commit()
    return _remarks(study, draft)


def _remarks(study: Study, draft: Draft) -> list[str]:
    """`study` is as it stood before the wave."""
    remarks = []
    if draft.step <= len(study.waves):
        remarks.append("Outcomes are overdue, so this wave reuses the last wave's probabilities.")
    for covariate, unknown in zip(study.roster_covariates, (draft.codes == UNKNOWN).sum(0), strict=False):
        if unknown:
            remarks.append(f"'{covariate.name}' is blank, rare or new for {unknown:,} members.")
    design = study.design
    from_a_tool = design.export.model_dump() != plain_file(study.defaults).model_dump()
    if draft.number == 1 and design.roster.repeat and from_a_tool and not design.export.time:
        remarks.append("Units are contacted again, so each export needs a column 'wave', or set export.time and amend.")
    return remarks
