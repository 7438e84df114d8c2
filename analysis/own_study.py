"""One of our own studies, as a case to analyse."""

from dataclasses import replace
from itertools import product

import numpy as np

from fieldwave.analysis.case import Case
from fieldwave.analysis.infer import infer
from fieldwave.analysis.request import Evaluation, Request, TargetingRequest, subgroups_of
from fieldwave.methods.arrays import Floats
from fieldwave.methods.covariates import Codes
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.policies.cohorts import cohort_of
from fieldwave.methods.policies.learn import MIN_LEAF
from fieldwave.methods.resolution import tests_leader
from fieldwave.reports.results.analysis import Result
from fieldwave.study.draws import Draws
from fieldwave.study.history import history
from fieldwave.study.log import study_log
from fieldwave.study.secondary import secondary_outcomes
from fieldwave.study.state import Study


def compare_arms(study: Study, request: Request, *, targeting: bool) -> Result:
    """Analyse the closed waves, with whatever the design declares. `targeting` also learns and tests a policy."""
    design = study.design
    waves = [wave for wave in study.closed_waves if not wave.drawn.notes.evaluation]
    combinations = list(product(*design.factors.values()))
    draws = Draws(study, waves)
    codes = study.codes[draws.rows]
    outcome = study.outcomes.value[draws.rows]
    testable = targeting and len(study.closed_waves) >= 2
    request = replace(
        request,
        test_leader=tests_leader(study.before_wave_one.design),
        horizon=design.waves.count,
        decay=design.rule.floor_decay,
        factors={name: [levels[place] for levels in combinations] for place, name in enumerate(design.factors)},
        secondary={name: study_log(study, waves, values) for name, values in secondary_outcomes(study).items()},
        subgroups=subgroups_of(study.codebook, codes, design.analysis.subgroups, outcome, draws.clusters),
        targeting=_targeting(study) if testable else None,
    )
    result = infer(Case(study_log(study, waves), request, study))
    warnings = list(result.warnings)
    if targeting and not testable:
        warnings.append("Targeting is tested once two waves are complete.")
    if testable and len(waves) < len(study.closed_waves):
        warnings.append("The evaluation phase is in the targeting table only, not in the arms' estimates.")
    return replace(result, warnings=warnings)


def _targeting(study: Study) -> TargetingRequest:
    waves = study.closed_waves
    engine = study.engine
    draws = Draws(study, waves)

    def replay(place: int, codes: Codes) -> Floats:
        wave = waves[place]
        then = study.before(wave.entry.seq)
        past = history(then, study.before(wave.drawn.saw + 1))
        cohort = cohort_of(codes, len(study.design.arms))
        profile, weights, _ = then.engine.contextual_weights(past, cohort, wave.drawn.step)
        return np.asarray(weights[profile] / TOTAL)

    return TargetingRequest(
        log=study_log(study, waves),
        codebook=study.codebook,
        codes=draws.codes,
        learner=study.design.analysis.learner,
        min_leaf=getattr(engine.parameters, "min_leaf", MIN_LEAF),
        replay=replay if engine.contextual and not engine.capacity else None,
        evaluation=_evaluation(study),
        clusters=draws.clusters,
    )


def _evaluation(study: Study) -> Evaluation | None:
    """The evaluation phase, if one has closed waves both in it and before it."""
    for place, wave in enumerate(study.closed_waves):
        if policy := wave.drawn.notes.evaluation:
            return Evaluation(policy, place) if place else None
    return None
