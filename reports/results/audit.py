"""The result of an audit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pandas as pd

from fieldwave.design.messages import counted
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.reports.results.document import Document
from fieldwave.reports.results.registration import Registration

SEVERITIES = ["fault", "warning", "note"]  # the gravest first
NOT_CHECKED = "not checked"
PARTLY_CHECKED = "partly checked"


class Gap(NamedTuple):
    """Why a check was not made or, if `partial`, was made for some waves only."""

    why: str
    partial: bool = False


@dataclass(frozen=True)
class Audit(Document):
    """What an audit checked and found.

    Attributes:
        ok: False if any finding is a fault.
        verdict: The same, as a sentence.
        findings: A row for each finding, the gravest first: check, severity, wave and message.
        checks: A row for each check: check, meaning, result and gap. The result is "passed", "warning", "fault",
            "partly checked" or "not checked", and the gap says what could not be checked.
        subject: The name of the folder or file.
        by_wave: Each wave's results or, for a foreign log, its counts.
        registration: For one of our own studies, the hashes to hold against the pre-registration.
        ledger_hash: For one of our own studies, the head of its ledger.
    """

    page = template = "audit"

    ok: bool
    verdict: str
    findings: pd.DataFrame
    checks: pd.DataFrame
    subject: str
    by_wave: pd.DataFrame = field(repr=False)
    registration: Registration | None = None
    ledger_hash: str | None = None

    @classmethod
    def of(
        cls, subject: str, checks: dict[str, str], found: list[Finding], by_wave: pd.DataFrame, gaps: Mapping[str, Gap]
    ) -> Self:
        """`checks` has the meaning of each check, and `gaps` has those that were not made in full."""
        ranked = sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
        faults = [finding for finding in found if finding.severity == "fault"]
        worst = {finding.check: finding.severity for finding in reversed(ranked) if finding.severity != "note"}
        gaps = {name: gap for name, gap in gaps.items() if gap.partial or worst.get(name) != "fault"}
        table = pd.DataFrame({"check": list(checks), "meaning": list(checks.values())})
        table["result"] = [_result(worst.get(name), gaps.get(name)) for name in checks]
        table["gap"] = [gaps[name].why if name in gaps else "" for name in checks]
        return cls(
            ok=not faults,
            verdict=_verdict(table, faults),
            findings=pd.DataFrame(ranked, columns=Finding._fields, dtype=object),
            checks=table,
            subject=subject,
            by_wave=by_wave,
        )

    def finding_lines(self) -> list[str]:
        """A sentence for each finding."""
        lines = []
        for check, severity, wave, message in self.findings.itertuples(index=False):
            place = "" if wave is None else f", wave {wave}"
            lines.append(f"{severity.capitalize()}{place} ({check}): {message}")
        return lines

    def gap_lines(self) -> list[str]:
        """A sentence for each check that was not made, or not for every wave."""
        lines = []
        for check, result, gap in self.checks[["check", "result", "gap"]].itertuples(index=False):
            if gap:
                extent = NOT_CHECKED if result == NOT_CHECKED else PARTLY_CHECKED
                lines.append(f"{extent.capitalize()} ({check}): {gap}")
        return lines

    def __repr__(self) -> str:
        return f"<fieldwave.Audit: {self.verdict}>"


def _result(severity: str | None, gap: Gap | None) -> str:
    """`severity` is that of the check's gravest finding."""
    if gap and not gap.partial:
        return NOT_CHECKED
    if severity:
        return severity
    return PARTLY_CHECKED if gap else "passed"


def _verdict(checks: pd.DataFrame, faults: list[Finding]) -> str:
    made = checks["result"] != NOT_CHECKED
    sentences = [f"Passed: none of {counted(int(made.sum()), 'check')} found a fault."]
    if faults:
        failed = ", ".join(dict.fromkeys(finding.check for finding in faults))
        sentences = [f"Failed: {counted(len(faults), 'fault')}, in {failed}."]
    partly = made & (checks["gap"] != "")
    for extent, rows in ((PARTLY_CHECKED, partly), (NOT_CHECKED, ~made)):
        if rows.any():
            sentences.append(f"{extent.capitalize()}: {', '.join(checks['check'][rows])}.")
    return " ".join(sentences)
