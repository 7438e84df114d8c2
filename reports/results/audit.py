"""The result of an audit."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from fieldwave.design.messages import counted
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.reports.results.document import Document
from fieldwave.reports.results.registration import Registration

SEVERITIES = ["fault", "warning", "note"]  # the gravest first


@dataclass(frozen=True)
class Audit(Document):
    """What an audit checked and found.

    Attributes:
        ok: False if any finding is a fault.
        verdict: The same, as a sentence.
        findings: A row for each finding, the gravest first: check, severity, wave and message.
        checks: A row for each check that was made: check, meaning and result.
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
    def of(cls, subject: str, checks: dict[str, str], found: list[Finding], by_wave: pd.DataFrame) -> Self:
        """`checks` has the meaning of each check that was made."""
        ranked = sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
        faults = [finding for finding in found if finding.severity == "fault"]
        verdict = f"Passed: none of {len(checks)} checks found a fault."
        if faults:
            failed = ", ".join(dict.fromkeys(finding.check for finding in faults))
            verdict = f"Failed: {counted(len(faults), 'fault')}, in {failed}."
        worst = {finding.check: finding.severity for finding in reversed(ranked) if finding.severity != "note"}
        results = [worst.get(name, "passed") for name in checks]
        return cls(
            ok=not faults,
            verdict=verdict,
            findings=pd.DataFrame(ranked, columns=Finding._fields, dtype=object),
            checks=pd.DataFrame({"check": list(checks), "meaning": list(checks.values()), "result": results}),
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

    def __repr__(self) -> str:
        return f"<fieldwave.Audit: {self.verdict}>"
