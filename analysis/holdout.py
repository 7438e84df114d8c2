"""A policy is learned on a log's early waves and tested on its later ones. Waves count for their outcomes."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.analysis.request import Request, TargetingRequest
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.covariates import features
from fieldwave.methods.policies import effects, prioritising
from fieldwave.methods.policies.learn import LearnedPolicy, Policy, learn_policy, rules_in_words
from fieldwave.methods.policies.valuation import informative_rows, policy_value, scored, weights_by_wave

LEARNING_SHARE = 0.6  # the first waves that hold about this much of the outcomes choose the policy
BUDGETS = np.arange(1, 11) / 10


class Trial(NamedTuple):
    table: pd.DataFrame
    departs: bool  # whether the policy gives any tested unit another arm than the best single one
    fragile: bool  # whether a handful of units carry its lead over that arm


def _last_early_wave(wave: Ints) -> int:
    """Given the wave of each outcome. The last wave with outcomes is a later one, unless there is no other."""
    waves, counts = np.unique(wave, return_counts=True)
    if not len(waves):
        return -1
    so_far = counts.cumsum()[: max(len(waves) - 1, 1)]
    return int(waves[np.abs(so_far - LEARNING_SHARE * len(wave)).argmin()])


class Holdout:
    """A log's rows with outcomes, in three parts.

    Attributes:
        early: The rows that choose the policy and the ranking.
        later: The other rows before any evaluation phase. They test the ranking.
        tested: The rows that test the policy: the evaluation phase if there is one, or else `later`.
    """

    def __init__(self, request: Request, asked: TargetingRequest) -> None:
        self.request = request
        self.asked = asked
        self.log = asked.log
        rows = scored(asked.log)
        learning = rows.wave < (asked.evaluation.first_wave if asked.evaluation else len(asked.log.waves))
        early = rows.wave <= _last_early_wave(rows.wave[learning])
        self.early = rows.where(early)
        self.later = rows.where(learning & ~early)
        self.tested = rows.where(~learning) if asked.evaluation else self.later

    def policy(self) -> Policy:
        asked, early = self.asked, self.early
        if asked.evaluation:
            return asked.evaluation.policy
        order = np.argsort(early.wave, kind="stable")
        scores = self.request.about.sign * early.response[:, None] * early.learning_scores()
        codes = asked.codes[early.row[order]]
        return learn_policy(asked.codebook, codes, scores[order], early.wave[order], self._candidates(), asked.min_leaf)

    def _candidates(self) -> Ints:
        """The arms with early outcomes that the later waves could still give to anyone, if there are such."""
        tried = np.unique(self.early.arm)
        later = self.later
        if not len(later.row):
            return tried
        if later.vectors is None:
            still_open = self.log.arm[self.log.wave == later.wave.max()]
        else:
            still_open = np.flatnonzero((later.vectors > 0).all(0))
        testable = np.intersect1d(tried, still_open)
        return testable if len(testable) else tried

    def described(self, policy: Policy) -> LearnedPolicy:
        names = [self.log.waves[wave] for wave in np.unique(self.tested.wave)]
        tested_on = "no wave"
        if names:
            tested_on = f"waves {names[0]} to {names[-1]}" if len(names) > 1 else f"wave {names[0]}"
        return LearnedPolicy(
            tree=policy.tree,
            best_arm=policy.best_arm,
            rules=rules_in_words(self.asked.codebook, policy.tree, self.log.arms, {}),
            arms=self.log.arms,
            codebook=self.asked.codebook,
            tested_on=tested_on,
            tested_units=len(self.tested.row),
            evaluation_phase=self.asked.evaluation is not None,
            cluster=self.request.about.cluster,
        )

    def trial(self, policy: Policy) -> Trial:
        """The values of the policy and of the best single arm, and the policy's lead over that and the reference."""
        arms, asked = self.log.arms, self.asked
        codes = asked.codes[self.tested.row]
        each_arm = np.eye(len(arms))
        targeted = each_arm[policy.assign(asked.codebook, codes)]
        single = np.broadcast_to(each_arm[policy.best_arm], targeted.shape)
        reference = self.request.reference

        @cache
        def replayed(wave: int) -> Floats:
            assert asked.replay is not None
            return asked.replay(wave, codes).astype(np.float32)

        replay = replayed if asked.replay and not asked.evaluation else None
        contrasts = (targeted, single, targeted - single, targeted - each_arm[reference])
        own, of_single, lead, over_reference = (policy_value(self.tested, each, replay) for each in contrasts)
        question = self.request.overall
        rows = [
            {"policy": "Targeted policy"} | own.row(question, tested=False),
            {"policy": f"Best single arm, {arms[policy.best_arm]}"} | of_single.row(question, tested=False),
            {"policy": "Targeted less best single arm"} | lead.row(question, tested=True),
            {"policy": f"Targeted less {arms[reference]}"} | over_reference.row(question, tested=True),
        ]
        return Trial(pd.DataFrame(rows), bool((targeted != single).any()), lead.measured.fragile)

    def ranking(self) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
        """What ranking by predicted effects gains on the later waves, and those effects for every unit of the log."""
        arms, later = self.log.arms, self.later
        reference = self.request.reference
        competing = np.setdiff1d(self._candidates(), [reference])
        if not len(later.row) or not len(competing):
            return None, None
        predicted = self._predicted_effects()
        merit = self.request.about.sign * predicted[later.row][:, competing]
        each_arm = np.eye(len(arms))
        contrast = each_arm[competing[merit.argmax(1)]] - each_arm[reference]
        rows = informative_rows(later, contrast)
        if not rows.any():
            return None, None

        later, contrast = later.where(rows), contrast[rows]
        weight = weights_by_wave(later, contrast)
        found = prioritising.curves(later.evidence(contrast), merit[rows].max(1), weight, BUDGETS, binary=later.binary)
        if later.binary:
            predicted = np.clip(predicted, -1, 1)
        by_row = pd.DataFrame(predicted[self.asked.clusters.index], columns=arms).drop(columns=arms[reference])
        return self._curves_table(found), by_row.add_prefix("effect_")

    def _curves_table(self, curves: prioritising.Curves) -> pd.DataFrame:
        labels = [(name, budget) for name in ("Qini", "TOC") for budget in BUDGETS]
        labels += [("RATE (AUTOC)", np.nan), ("RATE (Qini)", np.nan)]
        rows = [each.row(self.request.overall) for each in (*curves.qini, *curves.toc, *curves.rate)]
        return pd.DataFrame(labels, columns=["measure", "budget"]).join(pd.DataFrame(rows))

    def _predicted_effects(self) -> Floats:
        """(row of the log, arm), learned on the early waves."""
        asked, early = self.asked, self.early
        x = features(asked.codebook, asked.codes, fitted_on=asked.codes[early.row])
        reference = self.request.reference
        if asked.learner == "forest":
            return effects.forest_effects(x[early.row], early, reference, x)
        return effects.linear_effects(x[early.row], early.learning_scores(), early.response, reference, x)
