"""What a targeted schedule earned in each wave, how it used its slots, and what more room or other weights would do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldwave.analysis.infer import Request
from fieldwave.methods.arrays import Floats, ratio
from fieldwave.methods.draw.capacity import UNLIMITED, Capacity
from fieldwave.methods.draw.weights import TOTAL
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.adjust import predictions
from fieldwave.methods.inference.log import Log
from fieldwave.methods.policies.cohorts import Cohort
from fieldwave.methods.policies.forecast import forecast
from fieldwave.methods.policies.value import gain_scores, weighted_value
from fieldwave.methods.rules import targeted
from fieldwave.reports import wording
from fieldwave.reports.results.analysis import Result
from fieldwave.study.history import history, open_arms
from fieldwave.study.state import Study

SAMPLE = 5000  # members on whom other capacities and weights are tried
ROOMS = (1, 1.25, 1.5, 2, 3)
WEIGHTS = (1 / 3, 2 / 3, 1, 1.5, 3)


def with_deployment(result: Result, study: Study, log: Log, request: Request) -> Result:
    """`log` holds the closed waves."""
    waves, sign = study.closed_waves, request.about.sign
    rows, scores = [], []
    net = np.where(log.outcome.n > 0, log.outcome.mean - (0 if log.covariates is None else predictions(log)), np.nan)
    for place, wave in enumerate(waves):
        if (predicted := wave.entry.body["notes"].get("predicted_gain")) is not None:
            floor = study.floor(wave)
            profile, arm = (study.assignments[name][wave.rows] for name in ("profile", "arm"))
            scores.append(gain_scores(study.weights(wave) / TOTAL, profile, arm, net[log.wave == place], floor))
            rows.append({"wave": str(wave.number), "predicted": sign * predicted} | _measured(scores[-1:], request))
    if any(map(len, scores)):
        overall = np.average([row["predicted"] for row in rows], weights=[len(each) for each in scores])
        rows.append({"wave": "all", "predicted": overall} | _measured(scores, request, together=True))
        line = (
            f"Calling each unit in its targeted slot changed “{request.about.outcome}” by "
            f"{wording.amount(rows[-1], request.about, request.level)} against slots drawn at random."
        )
        result = replace(
            result, summary=[line, "Among single slots: " + result.summary[0][0].lower() + result.summary[0][1:]]
        )
    columns = ["wave", "predicted", "estimate", "se", "ci_low", "ci_high"]
    result = replace(result, deployment=pd.DataFrame(rows, columns=columns), slots=_slots(study))
    return _with_alternatives(result, study, sign) if log.outcome.n.any() else result


def _measured(scores: list[Floats], request: Request, *, together: bool = False) -> dict[str, float]:
    if not any(map(len, scores)):
        return dict.fromkeys(("estimate", "se", "ci_low", "ci_high"), np.nan)
    wave = np.repeat(np.arange(len(scores)), [len(each) for each in scores])
    question = request.overall if together else replace(request.overall, anytime=False)
    found = weighted_value(np.concatenate(scores), wave, np.ones(len(wave))).infer(question)
    return {name: float(getattr(found, name)[0]) for name in ("estimate", "se", "ci_low", "ci_high")}


def _slots(study: Study) -> pd.DataFrame:
    capacity = Capacity.of(study.design)
    used = np.bincount(study.assignments["arm"][study.waves[-1].rows], minlength=len(study.design.arms))
    shared = capacity.shared[capacity.group]
    limit = np.minimum(capacity.own, shared)
    load = np.where(capacity.own <= shared, used, capacity.by_group(used * 1.0)[capacity.group])
    limit = np.where(limit < UNLIMITED, limit, np.nan)
    return pd.DataFrame(
        {"slot": study.design.arms, "calls": used, "limit": pd.array(limit, dtype="Int64"), "share": load / limit}
    )


def _with_alternatives(result: Result, study: Study, sign: int) -> Result:
    """The model's predictions for a sample of the last wave's members, from all outcomes so far."""
    design = study.design
    wave = study.waves[-1]
    engine = Engine(study.design)
    rows = np.arange(wave.rows.start, wave.rows.stop)[:: -(-wave.size // SAMPLE)]
    usable = open_arms(study) & np.isin(design.arms, design.active)
    cohort = Cohort(
        study.assignments["unit"][rows], study.codes[rows], study.assignments["stratum"][rows].astype(np.int64), usable
    )
    expected = forecast(history(study, study), cohort, design, engine.parameters.half_life)
    groups = engine.parameters.group_weights
    floor = study.floor(wave)

    def gains(room: float, weight: Floats) -> Floats:
        found = targeted.best_slots(
            expected * weight[:, None], cohort, Capacity.of(design).scaled(room * len(rows) / wave.size), floor
        )
        return sign * targeted.gains(expected, found, cohort)

    own = targeted.priorities(study.codebook, cohort.codes, groups)
    if design.capacity:
        result = replace(
            result,
            capacity_curve=pd.DataFrame({"capacity": ROOMS, "predicted": [gains(room, own).mean() for room in ROOMS]}),
        )
    trade = []
    for name, levels in groups.items():
        for level, chosen in levels.items():
            member = targeted.priorities(study.codebook, cohort.codes, {name: {level: 2.0}}) > 1
            for weight in sorted({*WEIGHTS, chosen}):
                gain = gains(1, own * np.where(member, weight / chosen, 1))
                means = {
                    "group_gain": float(ratio(gain @ member, member.sum(), np.nan)),
                    "others_gain": float(ratio(gain @ ~member, (~member).sum(), np.nan)),
                }
                trade.append({"group": f"{name}: {level}", "weight": weight, "in_use": weight == chosen} | means)
    return replace(result, equity=pd.DataFrame(trade) if trade else None)
