"""Does targeting help? A learned policy against the best single arm, on rows that chose neither."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.request import TargetingRequest
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Bools, Floats
from fieldwave.methods.covariates import features
from fieldwave.methods.inference.log import THIN
from fieldwave.methods.policies import effects, value
from fieldwave.methods.policies.learn import LearnedPolicy, Policy, learn_policy, rules_in_words
from fieldwave.methods.policies.valuation import policy_value, propensity_vectors, scored, value_row
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Bullets, Figure, Heading, Note, Table

LEARNING_SHARE = 0.6  # without an evaluation phase, the first waves that hold about this much choose the policy
BUDGETS = np.arange(1, 11) / 10
OVER_BEST_ARM = 2  # the row of the table that answers the question


@dataclass(frozen=True)
class Targeting(Computed):
    fields = ("policy", "targeting", "prioritising", "conditional_effects")
    csv_only = ("conditional_effects",)

    learned: LearnedPolicy
    targeting: pd.DataFrame
    prioritising: pd.DataFrame | None
    conditional_effects: pd.DataFrame | None
    about: About
    reference: str
    level: float

    @classmethod
    def of(cls, case: Case) -> Self | None:
        if case.request.targeting is None:
            return None
        split = _Split(case, case.request.targeting)
        policy = split.policy()
        prioritising, conditional_effects = split.ranking()
        return cls(
            learned=split.described(policy),
            targeting=split.test(policy),
            prioritising=prioritising,
            conditional_effects=conditional_effects,
            about=case.about,
            reference=case.reference,
            level=case.request.level,
        )

    @property
    def policy(self) -> dict[str, Any]:
        return asdict(self.learned)

    def sentences(self) -> list[str]:
        difference = self.targeting.iloc[OVER_BEST_ARM]
        if np.isnan(difference["estimate"]):
            return ["The learned policy is not tested: the later waves lack outcomes for the arms that it needs."]
        if not difference["se"] > 0:
            return ["The learned policy gives everyone the best single arm, so there is no sign that targeting helps."]
        helps = difference["ci_high"] < 0 if self.about.lower else difference["ci_low"] > 0
        answer = "Targeting helps" if helps else "The data do not show that targeting helps"
        amount = wording.amount(difference, self.about, self.level)
        return [
            f"{answer}: on data that chose neither, the learned policy differs from the best single arm by {amount}."
        ]

    def headline(self) -> list[pd.DataFrame]:
        return [self.targeting]

    def blocks(self) -> Iterator[Block]:
        from fieldwave.reports.figures import policy as figures

        learned = self.learned
        phase = ", the evaluation phase" if learned.evaluation_phase else ""
        yield Heading("Who should get which arm")
        yield Figure(
            figures.tree(learned),
            Markup("The learned policy. <code>fieldwave apply</code> applies it to a new roster."),
        )
        yield Bullets(learned.rules)
        yield Heading("Targeted policy against best single arm", level=3)
        yield Table(self.targeting)
        yield Note(
            f"From the {learned.tested_units:,} units of {learned.tested_on}{phase}; earlier waves chose both the "
            "policy and the arm. Values are adaptively weighted AIPW (Zhan, Hadad, Hirshberg and Athey 2021)."
        )
        if self.prioritising is None:
            return
        yield Heading("If not everyone can be treated", level=3)
        yield Figure(
            figures.prioritising(self.prioritising),
            "People are ranked by the effect that earlier waves predict for their best arm against "
            f"“{self.reference}”, and the gain is measured on later waves, "
            f"with {wording.percent(self.level)} intervals.",
        )
        yield Table(self.prioritising[self.prioritising["budget"].isna()], ["budget"])
        yield Note(
            "RATE is the area under the TOC curve (Yadlowsky et al. 2025). It is zero if the ranking is no better "
            "than chance."
        )


class _Split:
    """The log's early waves, to learn from, and its later ones, to test on."""

    def __init__(self, case: Case, asked: TargetingRequest) -> None:
        log = asked.log
        if len(log.waves) < 2 or not asked.codebook:
            raise InputError(
                "Targeting needs covariates, and two or more waves: "
                "earlier ones to learn from and later ones to test on."
            )
        self.request = case.request
        self.asked = asked
        self.log = log
        self.learning_waves = asked.evaluation.first_wave if asked.evaluation else len(log.waves)
        so_far = np.bincount(log.wave).cumsum()
        wanted = LEARNING_SHARE * so_far[self.learning_waves - 1]
        self.early_waves = int(np.abs(so_far[: max(self.learning_waves - 1, 1)] - wanted).argmin()) + 1
        self.early = log.wave < self.early_waves
        self.tested = log.wave >= (self.learning_waves if asked.evaluation else self.early_waves)
        self.early_scores = scored(log, self.early, honest=False)

    def policy(self) -> Policy:
        asked = self.asked
        if asked.evaluation:
            return asked.evaluation.policy
        vectors = propensity_vectors(self.log, self.tested)
        testable = self.log.tally.assigned[-1].sum(0) > 0 if vectors is None else (vectors > 0).all(0)
        order = np.argsort(self.early_scores.wave, kind="stable")
        return learn_policy(
            asked.codebook,
            asked.codes[self.early][order],
            self.request.about.sign * self.early_scores.scores[order],
            self.early_scores.wave[order],
            np.flatnonzero(testable),
            asked.min_leaf,
        )

    def described(self, policy: Policy) -> LearnedPolicy:
        log = self.log
        waves = np.unique(log.wave[self.tested])
        first, last = log.waves[waves[0]], log.waves[waves[-1]]
        return LearnedPolicy(
            tree=policy.tree,
            best_arm=policy.best_arm,
            rules=rules_in_words(self.asked.codebook, policy.tree, log.arms, {}),
            arms=log.arms,
            codebook=self.asked.codebook,
            tested_on=f"waves {first} to {last}" if len(waves) > 1 else f"wave {first}",
            tested_units=int(self.tested.sum()),
            evaluation_phase=self.asked.evaluation is not None,
        )

    def test(self, policy: Policy) -> pd.DataFrame:
        """The values of the policy and of the best single arm, and the policy's lead over that and the reference."""
        log, asked = self.log, self.asked
        codes = asked.codes[self.tested]
        each_arm = np.eye(len(log.arms))
        targeted = each_arm[policy.assign(asked.codebook, codes)]
        single = np.broadcast_to(each_arm[policy.best_arm], targeted.shape)
        reference = self.request.reference
        scores = scored(log, self.tested)
        replayed = None
        if asked.replay and not asked.evaluation:
            replayed = [asked.replay(int(wave), codes).astype(np.float32) for wave in np.unique(log.wave[self.tested])]

        def row(name: str, contrast: Floats, *, tested: bool) -> dict[str, Any]:
            found = policy_value(scores, contrast, replayed)
            return {"policy": name} | value_row(found, self.request.overall, tested=tested)

        return pd.DataFrame(
            [
                row("Targeted policy", targeted, tested=False),
                row(f"Best single arm, {log.arms[policy.best_arm]}", single, tested=False),
                row("Targeted less best single arm", targeted - single, tested=True),
                row(f"Targeted less {log.arms[reference]}", targeted - each_arm[reference], tested=True),
            ]
        )

    def ranking(self) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
        """What ranking by predicted effects gains on the later learning waves, and those effects for every row."""
        log = self.log
        reference = self.request.reference
        later = self._later_reported_rows()
        if not later.any():
            return None, None
        scores = scored(log, later)
        predicted = self._predicted_effects()
        competing = np.arange(len(log.arms)) != reference
        if scores.vectors is not None:
            competing &= (scores.vectors > 0).all(0)
        if not competing.any():
            return None, None

        merit = np.where(competing, self.request.about.sign * predicted[later], -np.inf)
        each_arm = np.eye(len(log.arms))
        contrast = each_arm[merit.argmax(1)] - each_arm[reference]
        difficulty = None if scores.vectors is None else value.difficulty(contrast, scores.vectors)
        effect = np.einsum("ik,ik->i", contrast, scores.scores)
        weight = value.wave_weights(scores.wave, difficulty)
        curves = value.prioritising(effect, merit.max(1), scores.wave, weight, BUDGETS)
        labels: dict[str, dict[str, Any]] = {
            "qini": {"measure": "Qini", "budget": BUDGETS},
            "toc": {"measure": "TOC", "budget": BUDGETS},
            "rate": {"measure": ["RATE (AUTOC)", "RATE (Qini)"], "budget": np.nan},
        }
        parts = [pd.DataFrame(labels[name] | curves[name].infer(self.request.overall)._asdict()) for name in labels]
        table = pd.concat(parts, ignore_index=True).drop(columns=["z", "waves_used"])
        by_row = pd.DataFrame(predicted, columns=log.arms).drop(columns=log.arms[reference])
        return table, by_row.add_prefix("effect_")

    def _later_reported_rows(self) -> Bools:
        """A wave counts as reported if each of its arms has an outcome, or too few units to expect one."""
        log = self.log
        reported = ((log.tally.cells.n.sum(1) > 0) | (log.tally.assigned.sum(1) < THIN)).all(1)
        return np.asarray(~self.early & (log.wave < self.learning_waves) & reported[log.wave])

    def _predicted_effects(self) -> Floats:
        """(row, arm), learned on the early waves."""
        x = features(self.asked.codebook, self.asked.codes)
        reference = self.request.reference
        if self.asked.learner == "forest":
            early = self.log.subset(self.early)
            return effects.forest_effects(
                x[self.early], early.arm, early.outcome, self.early_scores.vectors, reference, x
            )
        return effects.linear_effects(x[self.early], self.early_scores.scores, reference, x)
