"""The result of an audit."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from fieldwave.design.messages import counted
from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.reports.results.document import Document


@dataclass(frozen=True)
class Audit(Document):
    """What an audit checked and found. Only a fault makes `ok` false."""

    page = template = "audit"

    ok: bool
    verdict: str
    findings: pd.DataFrame  # check, severity, wave, message
    checks: pd.DataFrame  # check, meaning, result
    subject: str
    by_wave: pd.DataFrame = field(repr=False)
    registration: dict[str, str] | None = None
    ledger_hash: str | None = None

    @classmethod
    def of(cls, subject: str, checks: dict[str, str], found: list[Finding], by_wave: pd.DataFrame, **more: Any) -> Self:
        ranked = sorted(found, key=lambda finding: ["fault", "warning", "note"].index(finding.severity))
        faults = [finding for finding in found if finding.severity == "fault"]
        verdict = f"Passed: none of {len(checks)} checks found a fault."
        if faults:
            failed = ", ".join(dict.fromkeys(finding.check for finding in faults))
            verdict = f"Failed: {counted(len(faults), 'fault')}, in {failed}."
        worst = {finding.check: finding.severity for finding in reversed(ranked) if finding.severity != "note"}
        table = pd.DataFrame(
            {
                "check": list(checks),
                "meaning": list(checks.values()),
                "result": [worst.get(name, "passed") for name in checks],
            }
        )
        return cls(
            not faults,
            verdict,
            pd.DataFrame(ranked, columns=Finding._fields, dtype=object),
            table,
            subject,
            by_wave,
            **more,
        )

    def __repr__(self) -> str:
        return f"<fieldwave.Audit: {self.verdict}>"
