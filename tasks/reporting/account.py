"""What a report says about how the study was run."""

from datetime import datetime
from itertools import pairwise

import pandas as pd

from fieldwave.design.messages import counted, those_that_apply
from fieldwave.methods import rules
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.results.audit import Audit
from fieldwave.reports.results.mending import repairs
from fieldwave.storage.ledger.chain import Entry
from fieldwave.storage.ledger.entries import (
    Body,
    Change,
    DesignSet,
    Erased,
    FileRead,
    ListsWritten,
    Mended,
    WaveClosed,
    WaveVoided,
)
from fieldwave.study.state import Study
from fieldwave.tasks.waves.due import what_is_due


def about(study: Study, now: datetime) -> About:
    design = study.design
    roster = design.roster
    unit = f"{roster.noun}s"
    if roster.repeat:
        unit = f"{roster.noun} contacts" if roster.clustered else "contacts"
    return About(
        title=design.name,
        outcome=wording.weighted_sum(design.outcome.sum) or design.outcome.column,
        binary=design.outcome.type == "binary",
        lower=design.outcome.better == "lower",
        unit=unit,
        cluster=roster.noun if roster.clustered else "",
        simulated=design.simulated,
        covariates=[covariate.name for covariate in study.codebook],
        design=_assignment(study),
        sequential=_why_sequential(study, now),
        ledger=study.head,
    )


def _assignment(study: Study) -> str:
    design = study.design
    used = " and then ".join(dict.fromkeys(f"“{wave.drawn.rule}”" for wave in study.waves))
    drawn = f"{design.roster.noun.capitalize()}s"
    parts = [f"{drawn} were sampled from the roster and assigned to {len(design.arms)} arms by the rule {used}"]
    if study.engine.kind != "uniform" and not rules.follows_panel(study.engine.kind):
        floor = study.floor(study.waves[-1])
        parts.append(f"after {counted(design.rule.burn_in, 'burn-in wave')}, with a floor of {floor:.3g}")
    if design.roster.strata:
        parts.append(f"within strata of {', '.join(design.roster.strata)}")
    if design.capacity:
        parts.append("under limits on capacity")
    sentence = ", ".join(parts) + "."
    if design.roster.clustered:
        sentence += f" A {design.roster.noun}'s members share one arm, and its outcome is their mean."
    return sentence


def _informed_amendments(study: Study) -> list[DesignSet]:
    """Those made after outcomes had come in."""
    return [amendment for amendment in study.ledger.bodies(DesignSet) if amendment.informed]


def _why_sequential(study: Study, now: datetime) -> str:
    """Why every interval must be a confidence sequence; empty if they need not be."""
    if what_is_due(study, now).action != "finish":
        return "the study is still running"
    if study.design.stop:
        return "the study has a stopping rule"
    if study.stopped and study.stopped.informed:
        return "the study was stopped after results were seen"
    if any({"waves.count", "waves.size"} & amendment.edits.keys() for amendment in _informed_amendments(study)):
        return "the study's size was changed after results were seen"
    return ""


def retired_on_results(study: Study) -> list[int]:
    """The arms that were retired, or brought back, after outcomes had come in."""
    moved = set()
    for amendment in _informed_amendments(study):
        before, after = amendment.edits.get("retired", ([], []))
        moved |= set(before) ^ set(after)
    return [index for index, arm in enumerate(study.design.arms) if arm in moved]


def warnings(study: Study, audit: Audit) -> list[str]:
    roster = study.design.roster
    units = f"{roster.noun}s"
    cases = [
        (not audit.ok, "The audit found faults. Do not rely on these results until they are explained."),
        (study.open_waves, f"The analysis leaves out {counted(len(study.open_waves), 'open wave')}."),
        (
            roster.unavailable,
            f"Some {units} cannot be given some arms. Each contrast describes the {units} that could have had "
            "either of its two arms, and each value those that could have had that arm.",
        ),
        (
            roster.repeat,
            f"{units.capitalize()} were contacted repeatedly. Estimates describe one more contact of this roster's "
            f"{units}, given their earlier contacts.",
        ),
    ]
    return those_that_apply(cases)


def changes(study: Study) -> pd.DataFrame | None:
    """A row for each amendment, correction and other departure from the plain course of the study."""
    rows = []
    for before, entry in pairwise(study.ledger.entries):
        if (change := _change(entry)) and not _is_another_id(before, entry):
            issued = sum(wave.entry.seq < entry.seq for wave in study.all_waves)
            reason = entry.body.reason if isinstance(entry.body, Change | ListsWritten) else ""
            date = study.clock.latest(entry)
            rows.append({"date": f"{date:%Y-%m-%d}", "after_wave": issued, "change": change, "reason": reason})
    return pd.DataFrame(rows) if rows else None


def _is_another_id(before: Entry[Body], entry: Entry[Body]) -> bool:
    """One erasure has an entry for each of the person's ids."""
    first, second = before.body, entry.body
    if not (isinstance(first, Erased) and isinstance(second, Erased)):
        return False
    return bool(first.contacts or first.names) and (first.contacts, first.names) == (second.contacts, second.names)


def _change(entry: Entry[Body]) -> str | None:
    match entry.body:
        case FileRead(correction=True):
            return f"{entry.rows['outcomes']['count']:,} outcomes corrected"
        case FileRead(changed=changed) if changed:
            return f"{changed:,} outcomes corrected"
        case Erased():
            return "one person's identifying data erased; any outcomes are kept"
        case Change(reason="") | ListsWritten(reason=""):
            return None
        case Mended():
            return f"mend: {'; '.join(repairs(entry.body))}"
        case DesignSet(edits=edits):
            return "; ".join(f"{key}: {old} → {new}" for key, (old, new) in edits.items())
        case WaveClosed(wave=wave) | WaveVoided(wave=wave) | ListsWritten(wave=wave):
            return f"{entry.kind} wave {wave}"
        case Change():
            return entry.kind
    return None
