"""Does targeting help? A learned policy against the best single arm, on rows that chose neither."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.holdout import Holdout
from fieldwave.design.errors import InputError
from fieldwave.methods.inference.usable import with_recent_waves_held_back
from fieldwave.methods.policies.learn import LearnedPolicy
from fieldwave.reports import wording
from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block, Bullets, Figure, Heading, Note, Table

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
    departs: bool  # whether the policy gives any tested unit another arm than the best single one
    fragile: bool  # whether a handful of units carry the answer

    @classmethod
    def of(cls, case: Case) -> Self | None:
        asked = case.request.targeting
        if asked is None:
            return None
        if not case.request.all_waves:
            asked = replace(asked, log=with_recent_waves_held_back(asked.log))
        heard = np.unique(asked.log.wave[asked.log.outcome.n > 0])
        if not asked.codebook or (len(heard) < 2 and case.study is None):
            raise InputError(
                "Targeting needs covariates, and two or more waves with outcomes: "
                "earlier ones to learn from and later ones to test on."
            )
        if not len(heard):
            return None
        holdout = Holdout(case.request, asked)
        policy = holdout.policy()
        trial = holdout.trial(policy)
        prioritising, conditional_effects = holdout.ranking()
        return cls(
            learned=holdout.described(policy),
            targeting=trial.table,
            prioritising=prioritising,
            conditional_effects=conditional_effects,
            about=case.about,
            reference=case.reference,
            level=case.request.level,
            departs=trial.departs,
            fragile=trial.fragile,
        )

    @property
    def policy(self) -> dict[str, Any]:
        return asdict(self.learned)

    def sentences(self) -> list[str]:
        difference = self.targeting.iloc[OVER_BEST_ARM]
        if not difference["n"]:
            return ["The learned policy is not tested: the later waves lack outcomes for the arms that it needs."]
        if not self.departs:
            return ["The learned policy gives everyone the best single arm, so there is no sign that targeting helps."]
        if np.isnan(difference["se"]):
            return ["The learned policy is not tested: the outcomes of the later waves do not vary."]
        helps = difference["ci_high"] < 0 if self.about.lower else difference["ci_low"] > 0
        answer = "Targeting helps" if helps else "The data do not show that targeting helps"
        amount = wording.amount(difference, self.about, self.level)
        return [
            f"{answer}: on data that chose neither, the learned policy differs from the best single arm by {amount}."
        ]

    def warnings(self) -> list[str]:
        if not self.fragile:
            return []
        return [
            f"A handful of {self.about.noun}s carry the learned policy's difference from the best single arm, so its "
            "interval is wide and the estimate alone means little."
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
        if not learned.tested_units:
            return
        yield Heading("Targeted policy against best single arm", level=3)
        yield Table(self.targeting)
        yield Note(
            f"From the {learned.tested_units:,} outcomes of {learned.tested_on}{phase}; earlier waves chose both the "
            "policy and the arm. Values are adaptively weighted AIPW (Zhan, Hadad, Hirshberg and Athey 2021)."
        )
        if self.about.cluster:
            yield Note(
                f"Values are per {self.about.cluster}. The policy reads its members' median of each number, and the "
                "level of each category that more of them have than any other."
            )
        if self.prioritising is None:
            return
        yield Heading("If not everyone can be treated", level=3)
        yield Figure(
            figures.prioritising(self.prioritising),
            f"{self.about.noun.capitalize()}s are ranked by the effect that earlier waves predict for their best "
            f"arm against “{self.reference}”, and the change in the outcome is measured on later waves, "
            f"with {wording.percent(self.level)} intervals.",
        )
        yield Table(self.prioritising[self.prioritising["budget"].isna()], ["budget"])
        yield Note(
            "RATE is the area under the TOC curve (Yadlowsky et al. 2025). It is zero if the ranking is no better "
            "than chance."
        )
