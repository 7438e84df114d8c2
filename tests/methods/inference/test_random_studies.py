"""The shipped conclusion in a few random studies, and in unequal waves. benchmarks/random_studies.py runs 200."""

import numpy as np
import pytest

from fieldwave.methods.inference.batched import Pairs
from fieldwave.methods.inference.statistic import Question
from fieldwave.methods.inference.verdict import BETTER, verdicts
from fieldwave.methods.simulation.studies import Truth, simulate
from tests.support.simulations import random_studies
from tests.support.simulations.bounds import nominal
from tests.support.simulations.studies import design

pytestmark = pytest.mark.slow

STUDIES = [random_studies.draw(seed) for seed in range(500, 800)]
PILOTS = [300] * 4 + [5000] * 2


def test_the_generator_spans_what_it_says():
    assert {len(study.effects) for study in STUDIES} >= {2, 3, 10, 20}
    assert max(len(study.effects) for study in STUDIES) in range(36, 41)
    assert (min(len(study.level) for study in STUDIES), max(len(study.level) for study in STUDIES) > 90) == (1, True)
    assert max(max(study.design.waves.sizes) / min(study.design.waves.sizes) for study in STUDIES) > 40
    assert {study.design.rule.kind for study in STUDIES} == set(random_studies.RULES)
    assert {study.outcome for study in STUDIES} == set(random_studies.OUTCOMES)
    assert {study.structure for study in STUDIES} == set(random_studies.STRUCTURES)


def test_studies_that_need_no_rows_cover_and_seldom_call_an_equal_arm_better():
    studies = [study for study in STUDIES if study.by_cells][:25]
    assert [str(study) for study in studies if random_studies.score(study).falls_short] == []
    assert np.mean([random_studies.score(study, equal_arms=True).better for study in studies]) <= 0.03


@pytest.mark.parametrize("structure", random_studies.STRUCTURES)
def test_a_study_of_each_structure_covers(structure):
    by_rows = (study for study in STUDIES if study.structure == structure and not study.by_cells)
    found = random_studies.score(next(study for study in by_rows if len(study.effects) <= 4))
    assert not found.too_thin
    assert not found.falls_short


def pairs(plan, truth):
    return Pairs(simulate(plan, truth, 4000, np.random.default_rng(0)).tally, 0)


def coverage(statistic):
    found = statistic.infer(Question())
    return ((found.ci_low <= 0) & (found.ci_high >= 0))[:, 1].mean()


def test_pilots_at_another_rate_cover_where_the_published_form_does_not():
    truth = Truth(np.full(6, 0.04), drift=np.array([0.16] * 4 + [0] * 2))
    found = pairs(design(6, 6, PILOTS, "control_augmented"), truth)
    assert coverage(found.bols()) == nominal(4000)
    assert coverage(found.bols_pooled()) < 0.9
    assert (verdicts(found.bols(), 0, 1, Question()).verdict == BETTER).any(-1).mean() <= 0.03


def test_pilots_with_another_spread_cover():
    truth = Truth(np.zeros(2), widening=np.array([2.0] * 4 + [1] * 2))
    assert coverage(pairs(design(2, 6, PILOTS, outcome="continuous"), truth).bols()) == nominal(4000)


def test_small_pilots_cost_a_large_wave_no_power():
    """A plain trial of 10,800 units has a power of 0.83 for this effect."""
    found = pairs(design(2, 9, [100] * 8 + [10_000], "uniform"), Truth(np.array([0.2, 0.2229])))
    assert (found.bols().infer(Question()).ci_low[:, 1] > 0).mean() == pytest.approx(0.83, abs=0.02)
    assert (found.bols_pooled().infer(Question()).ci_low[:, 1] > 0).mean() < 0.5


def test_adjusting_for_covariates_makes_no_arm_without_events_better():
    study = random_studies.draw(10_151)
    assert (study.structure, round(study.base, 2)) == ("covariates", 0.03)
    assert random_studies.score(study, equal_arms=True).better <= 0.03


def test_skewed_counts_whose_level_falls_make_no_equal_arm_better():
    study = random_studies.draw(10_073)
    assert (study.outcome, study.level.min() < 0.25) == ("count", True)
    assert random_studies.score(study, equal_arms=True).better <= 0.025 + 2 * np.sqrt(0.025 * 0.975 / 400)
