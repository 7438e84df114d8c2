"""The results of an analysis, as tables."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldwave.design.messages import counted
from fieldwave.methods.diagnostics.findings import Finding


def jsonable(value: Any) -> Any:
    """Plain data for strict JSON: tables become lists of records, and NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return jsonable(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


class Document:
    """A dataclass of results that can be JSON, an HTML report and files. Fields hidden from repr stay out of JSON."""

    page = template = ""  # the names of its files and of its template

    def to_dict(self) -> dict[str, Any]:
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}  # type: ignore[arg-type]
        return dict(jsonable({name: value for name, value in shown.items() if value is not None}))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in found.items() if isinstance(value, pd.DataFrame)}

    def to_html(self) -> str:
        """A self-contained page."""
        from fieldwave.reports.pages import render

        return render(self)

    def save(self, folder: str | Path) -> Path:
        """Write the page, its JSON and its tables (CSV, Markdown, LaTeX) into `folder`, and return the page's path."""
        from fieldwave.reports.pages import save

        return save(self, Path(folder))

    def _repr_html_(self) -> str:
        from html import escape

        return f'<iframe sandbox style="width:100%;height:48em;border:0" srcdoc="{escape(self.to_html())}"></iframe>'


@dataclass(frozen=True)
class About:
    """What a report says about where its data came from."""

    title: str
    outcome: str
    binary: bool
    lower: bool
    unit: str = "units"
    simulated: bool = False
    covariates: list[str] = field(default_factory=list)
    design: str = ""  # a sentence on how arms were assigned
    sequential: str = ""  # why intervals are confidence sequences, if they all are
    ledger: str | None = None

    @property
    def sign(self) -> int:
        return -1 if self.lower else 1


@dataclass(frozen=True)
class Result(Document):
    """Estimates from an adaptive experiment. docs/python.md describes each table."""

    page = template = "report"

    n: int
    waves: int
    reference: str
    level: float
    margin: float
    method: str | None
    summary: list[str]
    warnings: list[str]
    arms: pd.DataFrame
    values: pd.DataFrame
    contrasts: pd.DataFrame
    about: About = field(repr=False)
    by_wave: pd.DataFrame = field(repr=False)
    winner: dict[str, Any] | None = None
    gains: pd.DataFrame | None = None
    diagnostics: dict[str, Any] | None = None
    attrition: pd.DataFrame | None = None
    effects: pd.DataFrame | None = None
    secondary: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    replication: dict[str, float] | None = None
    flow: dict[str, int] | None = None
    changes: pd.DataFrame | None = None
    audit: dict[str, Any] | None = None
    ledger_hash: str | None = None
    policy: dict[str, Any] | None = None
    targeting: pd.DataFrame | None = None
    prioritising: pd.DataFrame | None = None
    conditional_effects: pd.DataFrame | None = field(default=None, repr=False)
    deployment: pd.DataFrame | None = None
    slots: pd.DataFrame | None = None
    capacity_curve: pd.DataFrame | None = None
    equity: pd.DataFrame | None = None

    def headline(self) -> list[pd.DataFrame]:
        """The tables that a terminal shows."""
        main = self.contrasts[self.contrasts["method"].isin(["ols", "bols", "bols_pooled", "aw_aipw", self.method])]
        shown = [self.arms, main, self.effects, self.targeting, self.deployment]
        return [table.drop(columns="anytime", errors="ignore") for table in shown if table is not None]

    def __repr__(self) -> str:
        return "\n".join([f"<fieldwave.Result: {self.n:,} {self.about.unit}, {self.waves} waves>", *self.summary])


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
