"""What a kind of design decides. `status` imports every kind, so they import pandas and the analysis only when used."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fieldwave.design.model import Design
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.covariates import Codes, features
from fieldwave.methods.inference.estimates import Estimators
from fieldwave.methods.inference.usable import usable
from fieldwave.methods.policies.model import require_fittable
from fieldwave.methods.stopping import beats_control, leader_is_clear
from fieldwave.study.history import running_statistics
from fieldwave.study.log import study_log
from fieldwave.study.state import Study, Wave

if TYPE_CHECKING:
    import pandas as pd

    from fieldwave.analysis.request import Request
    from fieldwave.planning.request import PlanRequest
    from fieldwave.reports.results.plan import Plan
    from fieldwave.reports.results.report import Report


class Kind:
    """Waves whose units share their chances, and arms that are compared with a reference.

    Another kind overrides what differs. The audit calls these same methods on the ledger as it stood, so they must
    depend on their arguments alone.
    """

    reports_every_wave = False  # rather than only at the end

    def pool(self, study: Study) -> Ints:
        """The units that the next wave is drawn from, in ascending order. They must be among `study.free_units`."""
        return study.free_units

    def listed(self, study: Study, wave: Wave) -> Bools:
        """Which of the wave's assignments are on its lists."""
        return np.ones(wave.size, bool)

    def more_lists(self, study: Study, wave: Wave, everyone: "pd.DataFrame") -> "dict[str, pd.DataFrame]":
        """Further CSV files for the outbox, by name. `everyone` is indexed by each row's place in the wave."""
        return {}

    def more_data(self, study: Study) -> dict[str, Any]:
        """Further columns for reports/data.csv, with a value for each assignment of the waves that count."""
        return {}

    def tests_targeting(self, design: Design) -> bool:
        return design.analysis.targeting

    def check_covariates(self, study: Study, codes: Codes) -> None:
        """Refuse a roster whose covariates would stop a later wave or the report. They cannot change by then."""
        if self.tests_targeting(study.design):
            require_model_fits(study, codes)

    def cannot_amend(self, study: Study, keys: list[str]) -> str | None:
        """Why these keys of the design cannot change once a wave is out, if they cannot."""
        return None

    def reason_to_stop(self, study: Study) -> str | None:
        """Asked once a wave has closed. The reason names no arm, because blinded staff may read it."""
        design = study.design
        if not design.stop or len(study.closed_waves) < design.stop.after:
            return None
        if leader_is_clear(study.engine, running_statistics(study, study)):
            return f"an arm's probability of being best has reached {design.stop.prob_best}"
        estimators = Estimators(usable(study_log(study, study.closed_waves)).log, design.reference_index)
        if estimators.default and np.any(beats_control(design, estimators.statistic)):
            return "an arm's confidence sequence shows that it beats the control"
        return None

    def analyse(self, study: Study, request: "Request") -> "Report":
        """The report on the closed waves, without its section on changes and the audit."""
        from fieldwave.analysis.own_study import compare_arms

        return compare_arms(study, request, targeting=self.tests_targeting(study.design))

    def plan(self, design: Design, request: "PlanRequest") -> "Plan":
        from fieldwave.methods import rules
        from fieldwave.planning.contextual import plan_contextual
        from fieldwave.planning.shared_rules import plan_shared

        if any(map(rules.is_contextual, request.compare)):
            return plan_contextual(design, request)
        return plan_shared(design, request)


def require_model_fits(study: Study, codes: Codes) -> None:
    """The outcome model has an intercept, the roster's columns, and two for each covariate of a unit's own past."""
    from_roster = features(study.roster_covariates, codes[:1], fitted_on=codes).shape[1]
    own_past = 2 * (len(study.codebook) - len(study.roster_covariates))
    require_fittable(len(study.design.arms), 1 + from_roster + own_past)
