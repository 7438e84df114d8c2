"""Batch-scheduled adaptive field experiments. Names are imported on first use, so that start-up stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fieldwave.methods.panel.adaptive import rollout_fractions as rollout_fractions
    from fieldwave.reports.panel import PanelResult as PanelResult
    from fieldwave.tasks.panel import analyze_panel as analyze_panel
    from fieldwave.tasks.policy import PolicyTree as PolicyTree
    from fieldwave.tasks.policy import apply_policy as apply_policy
    from fieldwave.tasks.policy import evaluate_policy as evaluate_policy
    from fieldwave.tasks.policy import policy_tree as policy_tree
    from fieldwave.reports.plan import Plan as Plan
    from fieldwave.flows.plan import plan_on_dask as plan_on_dask
    from fieldwave.tasks.plan import plan as plan
    from fieldwave.design.errors import InputError as InputError
    from fieldwave.flows.demo import demo as demo
    from fieldwave.flows.serve import serve as serve
    from fieldwave.flows.run import Run as Run
    from fieldwave.flows.run import run as run
    from fieldwave.reports.result import Audit as Audit
    from fieldwave.reports.result import Result as Result
    from fieldwave.tasks.analyze import analyze as analyze
    from fieldwave.tasks.audit import audit as audit
    from fieldwave.tasks.audit import bundle as bundle
    from fieldwave.tasks.audit_log import audit_log as audit_log
    from fieldwave.tasks.changes import amend as amend
    from fieldwave.tasks.changes import close as close
    from fieldwave.tasks.changes import export as export
    from fieldwave.tasks.changes import finish as finish
    from fieldwave.tasks.changes import pause as pause
    from fieldwave.tasks.changes import register as register
    from fieldwave.tasks.changes import resume as resume
    from fieldwave.tasks.changes import void as void
    from fieldwave.tasks.create import init as init
    from fieldwave.tasks.erase import erase as erase
    from fieldwave.tasks.ingest import check as check
    from fieldwave.tasks.report import report as report
    from fieldwave.tasks.status import Status as Status
    from fieldwave.tasks.status import status as status

_NAMES = {
    "methods.panel.adaptive": "rollout_fractions",
    "reports.panel": "PanelResult",
    "tasks.panel": "analyze_panel",
    "tasks.policy": "PolicyTree apply_policy evaluate_policy policy_tree",
    "reports.plan": "Plan",
    "flows.plan": "plan_on_dask",
    "tasks.plan": "plan",
    "design.errors": "InputError",
    "flows.demo": "demo",
    "flows.serve": "serve",
    "flows.run": "Run run",
    "reports.result": "Audit Result",
    "tasks.analyze": "analyze",
    "tasks.audit": "audit bundle",
    "tasks.audit_log": "audit_log",
    "tasks.changes": "amend close export finish pause register resume void",
    "tasks.create": "init",
    "tasks.erase": "erase",
    "tasks.ingest": "check",
    "tasks.report": "report",
    "tasks.status": "Status status",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __dir__() -> list[str]:
    return sorted(_MODULES)


if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'fieldwave' has no attribute '{name}'")
        return getattr(import_module(f"fieldwave.{_MODULES[name]}"), name)
