"""Calls in the slot that suits each unit. The report measures that policy's gain after every wave."""

from fieldwave.design.model import Design
from fieldwave.methods.covariates import Codes
from fieldwave.methods.rules.targeted import priorities
from fieldwave.study.state import Study
from fieldwave.tasks.kinds.base import require_model_fits
from fieldwave.tasks.kinds.contextual import Contextual


class Targeted(Contextual):
    reports_every_wave = True

    def tests_targeting(self, design: Design) -> bool:
        return False

    def check_covariates(self, study: Study, codes: Codes) -> None:
        priorities(study.codebook, study.codes[:0], study.engine.parameters.group_weights)  # every group must exist
        require_model_fits(study, codes)
