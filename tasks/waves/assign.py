"""Draw a wave. The audit replays these same steps on the ledger as it stood."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from fieldwave.methods.arrays import Ints
from fieldwave.methods.covariates import UNKNOWN, Codes
from fieldwave.methods.draw.arms import draw_arms, sample_members
from fieldwave.methods.draw.keys import wave_key
from fieldwave.methods.engine import Engine
from fieldwave.methods.policies.cohorts import Cohort, Notes
from fieldwave.storage.people import identities
from fieldwave.storage.tables.covariates import encode
from fieldwave.study.history import history, open_arms, own_past
from fieldwave.study.session import Session
from fieldwave.study.state import Study


class Propensities(NamedTuple):
    """Members of one profile share a row of weights. `notes` is what the rule wants remembered."""

    profile: Ints
    weights: Ints
    notes: Notes


def choose_members(study: Study, key: bytes) -> Ints:
    """A random sample of the pool: of its units, or of its clusters with all their eligible units."""
    leaders, index = study.leaders(study.pool)
    chosen = sample_members(key, leaders, study.design.waves.sizes[len(study.waves)])
    return study.pool[np.isin(leaders, chosen)[index]] if study.design.roster.cluster else chosen


def propensities(study: Study, members: Ints, codes: Codes, saw: int, step: int) -> Propensities:
    """The weights for the design's `step`-th wave, from the outcomes in the ledger up to entry `saw`."""
    engine = Engine(study.design)
    seen = study if saw == len(study.ledger.entries) else study.before(saw + 1)
    stratum = study.units["stratum"][members].astype(np.int64)
    if engine.contextual:
        return Propensities(
            *engine.contextual_weights(history(study, seen), Cohort(members, codes, stratum, open_arms(study)), step)
        )
    sizes = np.bincount(study.units["stratum"][study.leaders(members)[0]], minlength=len(study.strata))
    past = seen.running_statistics(engine, len(sizes))
    return Propensities(stratum, engine.weights(past, step, sizes, open_arms(study)), Notes())


def choose_arms(study: Study, key: bytes, members: Ints, profile: Ints, weights: Ints) -> Ints:
    leaders, index = study.leaders(members)
    own = profile if len(leaders) == len(members) else profile[np.searchsorted(members, leaders)]
    fixed = study.design.draw == "fixed"
    capacity = Engine(study.design).capacity
    return draw_arms(key, leaders, own, weights, fixed=fixed, capacity=capacity)[index]


class Draft:
    """A wave on its way from members to a committed entry."""

    def __init__(self, session: Session, *, reuse: bool) -> None:
        study = session.study
        self.number = len(study.all_waves) + 1
        self.key = wave_key(session.secret, self.number)
        self.members = choose_members(study, self.key)
        self.codes = np.empty((len(self.members), 0), np.int8)
        if study.roster_covariates:
            self.codes = encode(identities.read_people(session.folder, self.members), study.roster_covariates)
        if study.codebook != study.roster_covariates:
            self.codes = np.hstack([self.codes, own_past(study, self.members)])
        last = study.waves[-1].entry.body if reuse else {}
        self.saw = last.get("saw", len(study.ledger.entries))
        self.step = last.get("step", len(study.waves) + 1)


def draw_members(session: Session, *, reuse: bool) -> Draft:
    return Draft(session, reuse=reuse)


def update_posteriors(session: Session, draft: Draft) -> Propensities:
    return propensities(session.study, draft.members, draft.codes, draft.saw, draft.step)


def assign_arms(session: Session, draft: Draft, found: Propensities) -> list[str]:
    """Draw the arms and commit the wave, in one transaction."""
    study, engine = session.study, Engine(session.design)
    profile, weights, notes = found
    arm = choose_arms(study, draft.key, draft.members, profile, weights)
    shares = np.bincount(profile, minlength=len(weights)) @ weights // len(profile)
    body = {
        "wave": draft.number,
        "step": draft.step,
        "saw": draft.saw,
        "rule": engine.kind,
        "version": engine.rule.VERSION,
        "arms": dict(zip(study.design.arms, shares.tolist(), strict=True)),
        "notes": {name: note for name, note in asdict(notes).items() if note is not None},
    }
    row, column = np.indices(weights.shape).reshape(2, -1)
    session.append(
        "wave",
        body,
        assignments={
            "unit": draft.members,
            "arm": arm,
            "stratum": study.units["stratum"][draft.members],
            "profile": profile,
        },
        weights={"profile": row, "arm": column, "weight": weights.ravel()},
        covariates={"code": draft.codes.ravel()},
    )
    session.commit()
    gaps = zip(study.roster_covariates, (draft.codes == UNKNOWN).sum(0), strict=False)
    remarks = [f"'{each.name}' is blank, rare or new for {count:,} members." for each, count in gaps if count]
    if draft.step <= len(study.waves):
        remarks.insert(0, "Outcomes are overdue, so this wave reuses the last wave's probabilities.")
    design = study.design
    if draft.number == 1 and design.roster.repeat and design.export and not design.export.time:
        remarks.append("Units are contacted again, so each export needs a column 'wave', or set export.time and amend.")
    return remarks
