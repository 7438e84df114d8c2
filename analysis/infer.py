"""From a log to a Result: the same for a live experiment and for anyone's file."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.analysis.sections.arms import arm_table, diagnose, published_totals, wave_table
from fieldwave.methods.arrays import Bools, ratio
from fieldwave.methods.inference import attrition, batched, winner
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.factorial import effect_coefficients
from fieldwave.methods.inference.log import THIN, Log
from fieldwave.methods.inference.statistic import Inference, Normal, Question, holm
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.analysis import Result


@dataclass(frozen=True)
class Request:
    about: About
    reference: int
    level: float = 0.95
    margin: float = 0.0
    retired: list[int] = field(default_factory=list)  # arms dropped after results were seen
    horizon: int | None = None
    decay: float | None = None
    factors: dict[str, list[str]] = field(default_factory=dict)  # each factor's level in every arm
    secondary: dict[str, Log] = field(default_factory=dict)
    subgroups: dict[str, Bools] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def question(self, arms: int) -> Question:
        dropped = np.isin(np.arange(arms), self.retired)
        return Question(self.level, self.margin, dropped | dropped[self.reference] | bool(self.about.sequential))

    @property
    def overall(self) -> Question:
        """For an estimate that involves every arm."""
        return Question(self.level, 0, bool(self.about.sequential or self.retired))


def infer(log: Log, request: Request) -> Result:
    estimators = Estimators(log, request.reference, request.horizon, request.decay)
    tally = estimators.tally
    about = request.about
    question = request.question(len(log.arms))
    method = estimators.default
    statistics = estimators.contrasts()
    contrasts = pd.concat(
        [_contrast_table(log, request, name, each, question) for name, each in statistics.items()], ignore_index=True
    )
    values = pd.concat(
        [_frame(each.infer(question), arm=log.arms, method=name) for name, each in estimators.values().items()],
        ignore_index=True,
    )
    arms = arm_table(log, about)
    best = _winner(estimators, statistics[method], request, arms) if method else None
    gains = _gains(estimators, request) if estimators.batched and best else None
    diagnostics = diagnose(estimators)
    missing = _attrition(log, request)
    return Result(
        n=int(tally.totals.n.sum()),
        waves=len(log.waves),
        reference=log.arms[request.reference],
        level=request.level,
        margin=request.margin,
        method=method,
        summary=wording.summary(about, log.arms[request.reference], request.level, best, gains, len(log.arms) - 1),
        warnings=[*request.warnings, *estimators.withheld, *_warnings(estimators, request, diagnostics, missing)],
        arms=arms,
        values=values[["arm", "method", "estimate", "se", "ci_low", "ci_high"]],
        contrasts=contrasts,
        about=about,
        by_wave=wave_table(estimators, statistics, about),
        winner=best,
        gains=gains,
        diagnostics=diagnostics,
        attrition=missing,
        effects=_effects(estimators, request) if request.factors and estimators.batched else None,
        secondary=_others(request, "outcome", request.secondary),
        subgroups=_others(request, "subgroup", {name: log.subset(rows) for name, rows in request.subgroups.items()}),
        replication=published_totals(log, about),
    )


def _frame(inference: Inference, **labels: Any) -> pd.DataFrame:
    return pd.DataFrame(labels | inference._asdict()).astype({"waves_used": int})


def _contrast_table(log: Log, request: Request, method: str, statistic: Normal, question: Question) -> pd.DataFrame:
    table = _frame(statistic.infer(question), arm=log.arms, method=method).assign(anytime=question.anytime)
    table = table.drop(index=request.reference)
    table.insert(6, "p_adjusted", holm(table["p"].to_numpy()))
    return table


def _winner(estimators: Estimators, statistic: Normal, request: Request, arms: pd.DataFrame) -> dict[str, Any] | None:
    """The best arm other than the reference, with an estimate and interval that allow for the pick."""
    log = estimators.log
    question = request.question(len(log.arms))
    index, picked = winner.best_treatment(
        estimators.tally, statistic, request.reference, request.about.sign, question, within_waves=estimators.batched
    )
    if (arm := int(index[0])) < 0:
        return None
    found = {name: float(values[0]) for name, values in picked._asdict().items()}
    return {
        "arm": log.arms[arm],
        **found,
        "prob_best": arms["prob_best"][arm],
        "measured": float(statistic.estimate[arm]),
    }


def _gains(estimators: Estimators, request: Request) -> pd.DataFrame:
    tally, sign = estimators.tally, request.about.sign
    equal, alone, index = winner.gains(tally, sign, request.overall)
    rows = [
        {"against": against, "arm": arm} | {name: float(getattr(found, name)[0]) for name in winner.Picked._fields}
        for against, arm, found in (
            ("equal shares", None, equal),
            ("best arm alone", estimators.log.arms[index[0]], alone),
        )
    ]
    return pd.DataFrame(rows).assign(total=lambda table: table["estimate"] * tally.totals.n.sum())


def _attrition(log: Log, request: Request) -> pd.DataFrame | None:
    assigned = log.tally.assigned.sum((0, 1))
    observed = log.tally.totals.n
    if (assigned == observed).all():
        return None
    estimators = Estimators(attrition.missingness(log), request.reference)
    p = np.full(len(log.arms), np.nan)
    if estimators.default:
        p = estimators.contrast(estimators.default).infer(replace(request.question(len(p)), margin=0)).p
        p[request.reference] = np.nan
    whole_rows = log.binary or log.outcome.n.max() <= 1
    bounds = (
        attrition.lee_bounds(log, request.reference)
        if estimators.batched and whole_rows
        else np.full((len(p), 2), np.nan)
    )
    counts = {
        "assigned": assigned.astype(int),
        "missing": (assigned - observed).astype(int),
        "rate": 1 - ratio(observed, assigned, np.nan),
    }
    return pd.DataFrame(
        {"arm": log.arms} | counts | {"p_adjusted": holm(p), "lee_low": bounds[:, 0], "lee_high": bounds[:, 1]}
    )


def _effects(estimators: Estimators, request: Request) -> pd.DataFrame:
    names, coefficients = effect_coefficients(request.factors)
    table = _frame(batched.combination(estimators.tally, coefficients).infer(request.overall), effect=names)
    table.insert(1, "kind", np.where(np.abs(coefficients).sum(0) > 3, "interaction", "main"))
    table.insert(6, "p_adjusted", table.groupby("kind")["p"].transform(lambda p: holm(p.to_numpy())))
    return table


def _others(request: Request, label: str, logs: dict[str, Log]) -> pd.DataFrame | None:
    """Default contrasts for further outcomes or subgroups, with p-values adjusted across the whole table."""
    tables = []
    for name, log in logs.items():
        estimators = Estimators(log, request.reference)
        if method := estimators.default:
            question = replace(request.question(len(log.arms)), margin=0)
            tables.append(_contrast_table(log, request, method, estimators.contrast(method), question))
            tables[-1].insert(0, label, name)
    return pd.concat(tables, ignore_index=True).assign(p_adjusted=lambda t: holm(t["p"].to_numpy())) if tables else None


def _warnings(
    estimators: Estimators, request: Request, diagnostics: dict[str, Any], missing: pd.DataFrame | None
) -> Iterator[str]:
    log, totals = estimators.log, estimators.tally.totals

    def named(arms: Any) -> str:
        names = [f"“{log.arms[arm]}”" for arm in arms]
        return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

    if request.about.sequential:
        yield wording.why_sequences(request.about)
    elif request.retired:
        yield (
            f"{named(request.retired)} stopped being assigned, perhaps on its results, "
            "so its intervals are confidence sequences."
        )
    if (few := np.flatnonzero(totals.n < THIN)).size:
        yield f"Fewer than {THIN} outcomes in {named(few)}."
    if not totals.pooled(0).m2:
        yield "The outcome never varies, so the arms cannot be told apart."
    if estimators.batched and (fewer := np.flatnonzero(estimators.pairs.used.sum(0) < len(log.waves))).size:
        yield (
            f"Some waves lack outcomes for {named(fewer)} or the reference. "
            "Contrasts use the other waves (see waves_used)."
        )
    if log.binary and (rare := np.flatnonzero(totals.n * np.minimum(totals.mean, 1 - totals.mean) < THIN)).size:
        yield f"Fewer than {THIN} events (or non-events) in {named(rare)}: intervals rest on very little."
    if request.factors and not estimators.batched:
        yield "Factorial effects are left out, as they rest on BOLS."
    if diagnostics["drift_p"] is not None and diagnostics["drift_p"] < 0.01:
        yield (
            "The outcome's level drifts between waves, which biases OLS, "
            "the arms' means and the probability of being best. BOLS and AW-AIPW contrasts are not affected."
        )
    if missing is not None and missing["p_adjusted"].min() < 1 - request.level:
        yield "Outcomes are missing more often in some arms than in others. Read the contrasts with their Lee bounds."
