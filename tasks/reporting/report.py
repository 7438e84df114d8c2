"""The analysis of an experiment's own ledger."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fieldwave.analysis.infer import Request, infer
from fieldwave.analysis.options import check_question
from fieldwave.analysis.panel import estimate_panel
from fieldwave.analysis.sections.subgroups import subgroup_rows
from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted, first_that_applies, suggest, those_that_apply
from fieldwave.methods.engine import Engine
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.panel.adaptive import panel_of
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.analysis import Result
from fieldwave.reports.results.panel import PanelResult
from fieldwave.storage.files import write_bytes
from fieldwave.storage.tables import writers
from fieldwave.study.decide import decide
from fieldwave.study.history import history
from fieldwave.study.log import study_log
from fieldwave.study.session import Session
from fieldwave.study.state import ELIGIBLE, OPTED_OUT, Study
from fieldwave.study.unit_data import unit_data
from fieldwave.tasks.audit.run import audit_session

if TYPE_CHECKING:
    from fieldwave.reports.results.panel import PanelResult


def report(
    folder: str | Path, *, reference: str | None = None, level: float | None = None, margin: float | None = None
) -> "Result | PanelResult":
    """Analyse the closed waves, and write the report, its tables and the data into the folder's reports/."""
    session = Session(folder)
    session.verify()
    result = estimate(session, reference, level, margin)
    publish(session, result)
    return result


def estimate(
    session: Session, reference: str | None = None, level: float | None = None, margin: float | None = None
) -> "Result | PanelResult":
    study = session.study
    design = session.design
    engine = Engine(session.design)
    if not study.closed_waves:
        raise InputError(f"{session.folder.root} has no complete wave to analyse yet. `fieldwave status` says why.")
    level = design.analysis.level if level is None else level
    margin = design.analysis.margin if margin is None else margin
    check_question(level, margin)
    if (reference := reference or design.reference) not in design.arms:
        raise InputError(f"'{reference}' is not an arm. {suggest(reference, design.arms)}")
    audit = audit_session(session)
    record: dict[str, Any] = {"changes": _changes(study), "audit": audit.to_dict(), "ledger_hash": study.head}
    about = About(
        title=design.name,
        outcome=wording.weighted_sum(design.outcome.sum) or design.outcome.column,
        binary=design.outcome.type == "binary",
        lower=design.outcome.better == "lower",
        unit="clusters" if design.roster.cluster else "contacts" if design.roster.repeat else "units",
        simulated=design.simulated,
        covariates=[each.name for each in study.codebook],
        design=_described(study, engine),
        sequential=_why_sequential(session),
        ledger=study.head,
    )
    if engine.kind == "rollout":
        return replace(analyze_rollout(study, about, level), **record)
    waves = [wave for wave in study.closed_waves if not wave.entry.body["notes"].get("evaluation")]
    log = study_log(study, waves)
    first = len(study.measures) - len(design.outcome.secondary)
    levels = list(product(*design.factors.values()))
    request = Request(
        about,
        design.arms.index(reference),
        level,
        margin,
        [design.arms.index(arm) for arm in _retired_on_results(study)],
        design.waves.count,
        design.rule.floor_decay,
        {name: [arm[place] for arm in levels] for place, name in enumerate(design.factors)},
        {
            name: study_log(study, waves, study.measure(first + i).value)
            for i, name in enumerate(design.outcome.secondary)
        },
        subgroup_rows(study.codebook, study.codes[study.rows_of(waves)], design.analysis.subgroups),
        _warnings(session, audit.ok),
    )
    result = replace(infer(log, request), flow=_flow(study), **record)
    if engine.kind == "targeted":
        from fieldwave.analysis.sections.slots import with_deployment

        return with_deployment(result, study, log, request)
    if engine.contextual or design.analysis.targeting:
        from fieldwave.analysis.sections.targeting import with_study_targeting

        return with_study_targeting(result, study, request)
    return result


def _why_sequential(session: Session) -> str:
    study = session.study
    amendments = [entry.body for entry in study.ledger.of_kind("design") if entry.body.get("informed")]
    reasons = [
        (decide(study, session.now).action != "finish", "the study is still running"),
        (study.design.stop, "the study has a stopping rule"),
        (study.stopped and study.stopped.body["informed"], "the study was stopped after results were seen"),
        (
            any(key.startswith("waves") for body in amendments for key in body["edits"]),
            "the study's size was changed after results were seen",
        ),
    ]
    return first_that_applies(reasons)


def _retired_on_results(study: Study) -> set[str]:
    edits = [
        entry.body["edits"].get("retired") for entry in study.ledger.of_kind("design") if entry.body.get("informed")
    ]
    return {arm for edit in edits if edit for arm in set(edit[0]) ^ set(edit[1])}


def _described(study: Study, engine: Engine) -> str:
    design = study.design
    rules = " and then ".join(dict.fromkeys(f"“{wave.entry.body['rule']}”" for wave in study.waves))
    drawn = "Clusters" if design.roster.cluster else "Units"
    parts = [f"{drawn} were sampled from the roster and assigned to {len(design.arms)} arms by the rule {rules}"]
    if engine.kind not in ("uniform", "rollout"):
        floor = study.floor(study.waves[-1])
        parts.append(f"after {counted(design.rule.burn_in, 'burn-in wave')}, with a floor of {floor:.3g}")
    if design.roster.strata:
        parts.append(f"within strata of {', '.join(design.roster.strata)}")
    if design.capacity:
        parts.append("under limits on capacity")
    return ", ".join(parts) + "."


def _warnings(session: Session, audited: bool) -> list[str]:
    study, roster = session.study, session.design.roster
    warnings = [
        (not audited, "The audit found faults. Do not rely on these results until they are explained."),
        (study.open_waves, f"The analysis leaves out {counted(len(study.open_waves), 'open wave')}."),
        (
            roster.unavailable,
            "Some units cannot be given some arms. Each contrast describes the units that could have had "
            "either of its two arms, and each value those that could have had that arm.",
        ),
        (
            roster.repeat,
            "Units were contacted repeatedly. Estimates describe one more contact of this roster's units, "
            "given their earlier contacts.",
        ),
        (roster.cluster, "Estimates are of the mean over clusters, each counted once whatever its size."),
    ]
    return those_that_apply(warnings)


def _flow(study: Study) -> dict[str, int]:
    rows = study.rows_of(study.waves)
    standing = study.units["standing"]
    outcome, pending = study.outcomes.value[rows], study.outcomes.pending[rows]
    drawn = study.times_listed > 0
    return {
        "roster": len(standing),
        "ineligible": int((~drawn & (standing != ELIGIBLE) & (standing < OPTED_OUT)).sum()),
        "opted_out": int((~drawn & (standing >= OPTED_OUT)).sum()),
        "not_drawn": int((~drawn & (standing == ELIGIBLE)).sum()),
        "assigned": len(rows),
        "observed": int((~np.isnan(outcome)).sum()),
        "pending": int(pending.sum()),
        "missing": int((np.isnan(outcome) & ~pending).sum()),
    }


def _changes(study: Study) -> pd.DataFrame | None:
    rows = []
    for entry in study.ledger.entries:
        body, what = entry.body, None
        if entry.kind == "file" and (body["changed"] or body["correction"]):
            what = (
                f"{body['rows']['outcomes']['count'] if body['correction'] else body['changed']:,} outcomes corrected"
            )
        elif entry.kind == "erase":
            what = "one person's identifying data erased; any outcomes are kept"
        elif body.get("reason"):
            edits = "; ".join(f"{key}: {old} → {new}" for key, (old, new) in body.get("edits", {}).items())
            what = edits or (f"{entry.kind} wave {body['wave']}" if "wave" in body else entry.kind)
        if what:
            issued = sum(wave.entry.seq < entry.seq for wave in study.all_waves)
            rows.append({"date": entry.at[:10], "after_wave": issued, "change": what, "reason": body.get("reason", "")})
    return pd.DataFrame(rows) if rows else None


def publish(session: Session, result: "Result | PanelResult") -> Path:
    save_unit_data(session.study, session.folder.reports)
    return result.save(session.folder.reports)


def analyze_rollout(study: Study, about: About, level: float) -> PanelResult:
    design = study.design
    settings = Engine(study.design).parameters
    panel = panel_of(history(study, study), design.reference_index)
    panel = panel._replace(outcome=panel.outcome * about.sign)
    # Stopping on precision looks at no effect, so it needs the split sample but no confidence sequence.
    planned_stop = study.stopped is not None and study.stopped.body.get("planned") and not study.open_waves
    about = replace(about, sequential="") if planned_stop else about
    periods = [str(wave.number) for wave in study.waves]
    return estimate_panel(
        panel, periods, settings.lags, Question(level, 0, bool(about.sequential)), about, split=bool(settings.target_se)
    )


LARGEST_STATA = 2_000_000  # rows; beyond that the data come as Parquet and CSV only


def save_unit_data(study: Study, folder: Path) -> None:
    data = unit_data(study)
    write_bytes(folder / "data.parquet", writers.to_parquet(data))
    write_bytes(folder / "data.csv", writers.to_csv(data))
    if len(data) <= LARGEST_STATA:
        write_bytes(folder / "data.dta", writers.to_stata(data))
