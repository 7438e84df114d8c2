"""Designs whose rule gives each unit chances of its own, and which learn who should get which arm."""

from typing import TYPE_CHECKING

from fieldwave.design.model import Design
from fieldwave.tasks.kinds.base import Kind

if TYPE_CHECKING:
    from fieldwave.planning.request import PlanRequest
    from fieldwave.reports.results.plan import Plan


class Contextual(Kind):
    def tests_targeting(self, design: Design) -> bool:
        return True

    def plan(self, design: Design, request: "PlanRequest") -> "Plan":
        from fieldwave.planning.contextual import plan_contextual

        return plan_contextual(design, request)
