"""Does targeting help? A learned policy against the best single arm, on rows that chose neither."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldwave.analysis.infer import Request
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.covariates import Codes, Covariate, features
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.log import THIN, Log
from fieldwave.methods.policies import effects, value
from fieldwave.methods.policies.cohorts import cohort_of
from fieldwave.methods.policies.learn import MIN_LEAF, Policy, learn_policy, rules_in_words
from fieldwave.methods.policies.valuation import Scored, policy_value, propensity_vectors, scored, value_row
from fieldwave.reports import wording
from fieldwave.reports.results.analysis import Result
from fieldwave.study.history import history
from fieldwave.study.log import study_log
from fieldwave.study.state import Study

LEARNING_SHARE = 0.6  # without an evaluation phase, the first waves that hold about this much choose the policy
BUDGETS = np.arange(1, 11) / 10
Replay = Callable[[int, Codes], Floats]  # a wave's position, and covariates: what its rule would have given them


def with_targeting(
    result: Result,
    log: Log,
    request: Request,
    codebook: list[Covariate],
    codes: Codes,
    learner: str = "linear",
    *,
    replay: Replay | None = None,
    frozen: tuple[Policy, int] | None = None,
    min_leaf: int = MIN_LEAF,
) -> Result:
    """`frozen` is the policy of an evaluation phase, with the position of that phase's first wave."""
    if len(log.waves) < 2 or not codebook:
        raise InputError(
            "Targeting needs covariates, and two or more waves: earlier ones to learn from and later ones to test on."
        )
    sign = request.about.sign
    sizes = np.bincount(log.wave).cumsum()
    learning = frozen[1] if frozen else len(log.waves)
    split = int(np.abs(sizes[: max(learning - 1, 1)] - LEARNING_SHARE * sizes[learning - 1]).argmin()) + 1
    train = log.wave < split
    test = log.wave >= (frozen[1] if frozen else split)
    early = scored(log, train, honest=False)
    if frozen:
        policy = frozen[0]
    else:
        last = propensity_vectors(log, test)
        possible = np.flatnonzero(log.tally.assigned[-1].sum(0) > 0 if last is None else (last > 0).all(0))
        order = np.argsort(early.wave, kind="stable")
        policy = learn_policy(
            codebook, codes[train][order], sign * early.scores[order], early.wave[order], possible, min_leaf
        )
    data = scored(log, test)
    each = np.eye(len(log.arms))
    question = replace(request.overall, margin=0)
    targeted = each[policy.assign(codebook, codes[test])]
    rows = []
    single, base = (np.broadcast_to(each[arm], targeted.shape) for arm in (policy.best_arm, request.reference))
    contrasts = {
        "Targeted policy": targeted,
        f"Best single arm, {log.arms[policy.best_arm]}": single,
        "Targeted less best single arm": targeted - single,
        f"Targeted less {log.arms[request.reference]}": targeted - base,
    }
    waves = np.unique(log.wave[test])
    replayed = [replay(int(wave), codes[test]).astype(np.float32) for wave in waves] if replay and not frozen else None
    for name, contrast in contrasts.items():
        rows.append(
            {"policy": name} | value_row(policy_value(data, contrast, replayed), question, tested=" less " in name)
        )
    described = policy.recorded() | {
        "rules": rules_in_words(codebook, policy.tree, log.arms, {}),
        "arms": log.arms,
        "codebook": [covariate.recorded() for covariate in codebook],
        "tested_on": (
            f"wave{'s' * (len(waves) > 1)} {' to '.join(dict.fromkeys([log.waves[waves[0]], log.waves[waves[-1]]]))}"
        ),
        "tested_units": int(test.sum()),
        "evaluation_phase": bool(frozen),
    }
    table = pd.DataFrame(rows)
    result = replace(
        result,
        policy=described,
        targeting=table,
        summary=[wording.targeting(table.iloc[2], request.about, request.level), *result.summary],
    )
    reported = ((log.tally.cells.n.sum(1) > 0) | (log.tally.assigned.sum(1) < THIN)).all(1)
    later = (log.wave >= split) & (log.wave < learning) & reported[log.wave]
    return (
        _with_effects(result, log, request, features(codebook, codes), early, train, later, learner)
        if later.any()
        else result
    )


def _with_effects(
    result: Result, log: Log, request: Request, x: Floats, early: Scored, train: Bools, test: Bools, learner: str
) -> Result:
    """Conditional effects learned on the early waves, and what ranking by them gains on the later ones."""
    base = request.reference
    sign = request.about.sign
    data = scored(log, test)
    if learner == "forest":
        predicted = effects.forest_effects(x[train], log.arm[train], log.subset(train).outcome, early.vectors, base, x)
    else:
        predicted = effects.linear_effects(x[train], early.scores, base, x)
    competing = (np.arange(len(log.arms)) != base) & (True if data.vectors is None else (data.vectors > 0).all(0))
    if not competing.any():
        return result
    merit = np.where(competing, sign * predicted[test], -np.inf)
    each = np.eye(len(log.arms))
    contrast = each[merit.argmax(1)] - each[base]
    weight = value.wave_weights(data.wave, None if data.vectors is None else value.difficulty(contrast, data.vectors))
    curves = value.prioritising(np.einsum("ik,ik->i", contrast, data.scores), merit.max(1), data.wave, weight, BUDGETS)
    labels = {"qini": ("Qini", BUDGETS), "toc": ("TOC", BUDGETS), "rate": (["RATE (AUTOC)", "RATE (Qini)"], np.nan)}
    parts = [
        pd.DataFrame({"measure": measure, "budget": budget} | curves[name].infer(request.overall)._asdict())
        for name, (measure, budget) in labels.items()
    ]
    by_unit = pd.DataFrame(predicted, columns=log.arms).drop(columns=log.arms[base]).add_prefix("effect_")
    return replace(
        result,
        prioritising=pd.concat(parts, ignore_index=True).drop(columns=["z", "waves_used"]),
        conditional_effects=by_unit,
    )


def with_study_targeting(result: Result, study: Study, request: Request) -> Result:
    waves, engine = study.closed_waves, Engine(study.design)
    if len(waves) < 2:
        return replace(result, warnings=[*result.warnings, "Targeting is tested once two waves are complete."])
    evaluated = [
        (place, wave.entry.body["notes"]["evaluation"])
        for place, wave in enumerate(waves)
        if "evaluation" in wave.entry.body["notes"]
    ]

    def replay(place: int, codes: Codes) -> Floats:
        entry = waves[place].entry
        then, seen = (study.before(seq) for seq in (entry.seq, entry.body["saw"] + 1))
        cohort = cohort_of(codes, len(study.design.arms))
        profile, weights, _ = Engine(then.design).contextual_weights(history(then, seen), cohort, entry.body["step"])
        return np.asarray(weights[profile] / TOTAL)

    if evaluated:
        result = replace(
            result,
            warnings=[
                *result.warnings,
                "The evaluation phase is in the targeting table only, not in the arms' estimates.",
            ],
        )
    return with_targeting(
        result,
        study_log(study, waves),
        request,
        study.codebook,
        study.codes[study.rows_of(waves)],
        study.design.analysis.learner,
        replay=replay if engine.contextual and not engine.capacity else None,
        frozen=(Policy.read(evaluated[0][1]), evaluated[0][0]) if evaluated and evaluated[0][0] else None,
        min_leaf=getattr(engine.parameters, "min_leaf", MIN_LEAF),
    )
