"""What an audit of a study did check. A check passes only in the waves for which it says that it was made."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from fieldwave.methods.diagnostics.findings import Finding
from fieldwave.reports.results.audit import NOT_CHECKED, Gap
from fieldwave.tasks.audit.findings import Made

WHOLE_STUDY = ("chain", "design")  # checks that need no wave
CUT_SHORT = "An earlier fault stopped it"
WHY_NOT = {
    "manifests": "No manifest is at hand",
    "delivery": "The ledger has no file that says which arm was sent",
    "lists": "No list is in the outbox",
    "outcomes": "No outcome file could be compared",
}
NAMED_WAVES = 10


class Coverage:
    """`waves` are all that were drawn. The `void` ones never went out, so they leave no gap."""

    def __init__(self, remarks: Sequence[Finding | Made], waves: Sequence[int], void: Collection[int | None]) -> None:
        self.waves = waves
        self.void = void
        self.findings = [remark for remark in remarks if isinstance(remark, Finding)]
        self._faults = self._places("fault")
        self._warnings = self._places("warning")
        self._made = self._faults | {(remark.check, remark.wave) for remark in remarks if isinstance(remark, Made)}

    def _places(self, severity: str) -> set[tuple[str, object]]:
        return {(finding.check, finding.wave) for finding in self.findings if finding.severity == severity}

    def by_wave(self, checks: Iterable[str]) -> pd.DataFrame:
        table = pd.DataFrame({"wave": self.waves})
        for check in checks:
            if check != "design":  # which belongs to no wave
                table[check] = [self._result(check, wave) for wave in self.waves]
        return table

    def _result(self, check: str, wave: int) -> str:
        if (check, wave) in self._faults:
            return "fault"
        if (check, wave) not in self._made:
            return NOT_CHECKED
        return "warning" if (check, wave) in self._warnings else "passed"

    def gaps(self, checks: Iterable[str]) -> dict[str, Gap]:
        """For each check that was not made, or not for every wave."""
        return {check: gap for check in checks if (gap := self._gap(check))}

    def _gap(self, check: str) -> Gap | None:
        why = WHY_NOT.get(check, CUT_SHORT)
        if not any(name == check for name, _ in self._made):
            return Gap(f"{why}." if self.waves or check in WHOLE_STUDY else "No wave has been issued.")
        lacking = [wave for wave in self.waves if wave not in self.void and (check, wave) not in self._made]
        if check in WHOLE_STUDY or not lacking:
            return None
        return Gap(f"{_named(lacking)}: {why[0].lower()}{why[1:]}.", partial=True)


def _named(waves: list[int]) -> str:
    listed = ", ".join(map(str, waves[:NAMED_WAVES]))
    if len(waves) > NAMED_WAVES:
        listed += f" and {len(waves) - NAMED_WAVES:,} more"
    return f"Waves {listed}" if len(waves) > 1 else f"Wave {listed}"
