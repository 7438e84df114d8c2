"""Simulated studies of households. The product's own steps draw and analyse them, on a ledger that stays in memory."""

from datetime import UTC, datetime
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from fieldwave.analysis.case import Case
from fieldwave.analysis.request import Request, subgroups_of
from fieldwave.analysis.sections.subgroups import Subgroups
from fieldwave.analysis.slot_gains import SlotGains
from fieldwave.design.defaults import Defaults
from fieldwave.design.model import Design
from fieldwave.methods.covariates import Covariate
from fieldwave.methods.policies.gains import Rival
from fieldwave.methods.resolution import defaults_to_keep, resolve, tests_leader
from fieldwave.reports.about import About
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.entries import DesignSet, RosterRead, Stratum, WaveClosed
from fieldwave.study.draws import Draws
from fieldwave.study.history import own_past
from fieldwave.study.log import study_log
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.waves import assign

ARMS = ["a", "b", "c"]
CODEBOOK = [Covariate.ordinal("trait", ["low", "high"])]
UNEQUAL = (0.5, 0.2, 0.1, 0.05, 0.05, 0, 0, 0.1)  # the shares of households with 1, 2, ... members
NEARLY_SINGLE = (0.95, 0.05)
ALIKE = 0.7  # the chance that a household's members share one wave's luck


class Scenario(NamedTuple):
    households: int
    waves: int
    size: int
    rule: dict
    roster: dict
    capacity: dict | None = None
    outcome: str = "binary"
    sizes: tuple = UNEQUAL
    base: float = 0.4
    swing: float = 1.0  # scales the drift, the households' lasting levels, and how their effects differ
    effects: tuple = (0, 0.03, 0.08)


REPEAT = {"repeat": {}}
RESTING = {"repeat": {"rest": 1, "max_contacts": 3}}
TRAIT = {"covariates": ["trait"]}
THOMPSON = {"kind": "thompson"}
TARGETED = {"kind": "targeted"}
LIMITS = {"b": 60, "c": 70}

SCENARIOS = {
    "Capacity": Scenario(750, 5, 150, THOMPSON, {}, LIMITS),
    "Repeat, everyone in every wave": Scenario(150, 5, 150, THOMPSON, REPEAT),
    "Repeat with rest, capacity, by stratum": Scenario(
        330, 5, 150, THOMPSON | {"by_stratum": True}, RESTING | TRAIT | {"strata": ["area"]}, LIMITS
    ),
    "Repeat, 95% of households have one member": Scenario(150, 5, 150, THOMPSON, REPEAT, sizes=NEARLY_SINGLE),
    "Repeat, 30 households, continuous": Scenario(30, 5, 30, THOMPSON, REPEAT, outcome="continuous"),
    "`targeted`, repeat, capacity, unavailable": Scenario(
        200, 5, 150, TARGETED, REPEAT | TRAIT | {"unavailable": "never"}, LIMITS
    ),
    "`linear_thompson`, repeat": Scenario(200, 5, 150, {"kind": "linear_thompson"}, REPEAT | TRAIT),
}

SINGLES = {
    "Thompson, rates 0.20 to 0.28": Scenario(3000, 5, 600, THOMPSON, {}, None, "binary", NEARLY_SINGLE, 0.2, 0.3),
    "The same, with pooled beliefs": Scenario(
        3000, 5, 600, THOMPSON | {"beliefs": "pooled"}, {}, None, "binary", NEARLY_SINGLE, 0.2, 0.3
    ),
    "Thompson, rates 0.02 to 0.05": Scenario(
        3000, 5, 600, THOMPSON, {}, None, "binary", NEARLY_SINGLE, 0.02, 0.03, (0, 0.01, 0.03)
    ),
    "`targeted`, repeat": Scenario(600, 5, 600, TARGETED, REPEAT | TRAIT, None, "binary", NEARLY_SINGLE),
}


class InMemory(Session):
    def __init__(self, design):
        self.now = datetime(2026, 3, 2, tzinfo=UTC)
        self.ledger = Ledger([])
        self.labels = SimpleNamespace(restored=lambda covariate: covariate)
        self._study = Study(self.ledger)
        self.append(DesignSet(design=resolve(design, Defaults()), defaults=defaults_to_keep(design, Defaults())))

    def commit(self):
        """There is no folder to save to."""


class Village:
    """People in households. Large households, and people with the trait, gain more from the arms.

    Attributes:
        home: Each person's household.
        effect: (person, arm), against the first arm.
        barred: The people whose household cannot have the last arm. Large households are more often such.
    """

    def __init__(self, scenario, random, *, equal_arms):
        sizes = 1 + random.choice(len(scenario.sizes), scenario.households, p=scenario.sizes)
        self.home = home = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
        usual_trait = random.integers(2, size=len(sizes))
        self.trait = usual_trait[home] ^ (random.random(len(home)) < 0.2)
        self.level = scenario.swing * random.uniform(-0.15, 0.15, len(sizes))[home]
        taste = random.uniform(-0.04, 0.04, len(sizes)) + 0.08 * (sizes > 2)
        gain = scenario.swing * (taste[home] + 0.2 * (self.trait - 0.5))
        self.effect = (not equal_arms) * (np.array(scenario.effects) + np.outer(gain, [0, -0.5, 1]))
        self.barred = np.zeros(len(home), bool)
        if "unavailable" in scenario.roster:
            self.barred = (random.random(len(sizes)) > 0.9**sizes)[home]
        self.stratum = home % 2 if "strata" in scenario.roster else self.barred * 1

    def mean(self, values, among=True):
        """Over households, of the mean of their members that are `among`."""
        counts = np.broadcast_to(among, self.home.shape) * 1.0
        members = np.bincount(self.home, counts)
        return np.mean(np.bincount(self.home, values * counts)[members > 0] / members[members > 0])


def _design(scenario, size, *, clustered):
    settings = {
        "name": "simulated",
        "arms": ARMS,
        "control": "a",
        "waves": {"count": scenario.waves, "size": size},
        "roster": scenario.roster | {"shared": "household" if clustered else "separate"},
        "outcome": {"type": scenario.outcome},
        "rule": scenario.rule,
        "capacity": scenario.capacity or {},
    }
    return Design.model_validate(settings)


def _enrol(session, village):
    roster = session.design.roster
    unit = np.arange(len(village.home))
    strata = [Stratum(tag="0", barred=[]), Stratum(tag="1", barred=ARMS[-1:] if roster.unavailable else [])]
    body = RosterRead(
        fingerprint="",
        strata=strata[: village.stratum.max() + 1],
        added=len(unit),
        sha256="",
        people="",
        contact_columns=[],
        needs_contact=False,
        set_aside=[],
        codebook=CODEBOOK if roster.covariates else [],
    )
    columns = {"unit": unit, "tag": unit, "address": unit, "standing": 0 * unit}
    session.append(body, roster=columns | {"stratum": village.stratum, "cluster": village.home})


def _outcomes(scenario, village, wave, members, arm, random):
    drift = 0.1 * scenario.swing * (2 * wave / (scenario.waves - 1) - 1)
    mean = scenario.base + drift + village.level[members] + village.effect[members, arm]
    home = village.home[members]
    together = (random.random(scenario.households) < ALIKE)[home]
    luck = np.where(together, random.random(scenario.households)[home], random.random(len(members)))
    return 1.0 * (luck < mean) if scenario.outcome == "binary" else mean + 0.5 * (luck - 0.5)


def fielded(scenario, village, random, *, clustered=True):
    """The finished study. Without clusters its waves hold as many people as the households' do on average."""
    size = scenario.size if clustered else scenario.size * len(village.home) // scenario.households
    session = InMemory(_design(scenario, size, clustered=clustered))
    _enrol(session, village)
    for wave in range(scenario.waves):
        study = session.study
        key = random.bytes(32)
        members = assign.choose_members(study, key)
        codes = village.trait[members, None][:, : len(study.roster_covariates)].astype(np.int8)
        if study.design.roster.repeat:
            codes = np.hstack([codes, own_past(study, members)])
        draft = assign.Draft(wave + 1, key, members, codes, len(study.ledger.entries), wave + 1)
        assign.assign_arms(session, draft, assign.update_posteriors(session, draft))
        rows = session.study.rows_of(session.study.waves[-1:])
        value = _outcomes(scenario, village, wave, members, session.study.assignments["arm"][rows], random)
        outcomes = {"assignment": rows, "value": value} | dict.fromkeys(["measure", "time", "event"], 0 * rows)
        session.append(WaveClosed(wave=wave + 1, silence="missing", silent=0), outcomes=outcomes)
    return session.study


def analysed(study):
    design = study.design
    draws = Draws(study, study.waves)
    outcome = study.outcomes.value[draws.rows]
    request = Request(
        about=About("simulated", "outcome", binary=design.outcome.type == "binary", lower=False),
        reference=0,
        test_leader=tests_leader(design),
        subgroups=subgroups_of(study.codebook, study.codes[draws.rows], ["trait"], outcome, draws.clusters),
    )
    return Case(study_log(study, study.waves), request, study)


def _holds(statistic, case, truth):
    found = statistic.infer(case.question)
    return found.ci_low[-1] <= truth <= found.ci_high[-1]


def _gain_holds(study, case, village):
    """Whether the interval of the targeted slots' gain over random ones holds the true gain per household."""
    gains = SlotGains(study, case.request)
    truths = []
    for place in gains.compared:
        wave = study.waves[place]
        calls = gains.calls[place]
        unit = study.assignments["unit"][wave.rows]
        true_gain = np.zeros(len(village.home))
        lead = (calls.policy - calls.random)[study.assignments["profile"][wave.rows]]
        true_gain[unit] = (lead * village.effect[unit]).sum(1)
        truths.append(village.mean(true_gain, np.isin(np.arange(len(true_gain)), unit)))
    row = gains.overall[Rival.RANDOM].row(case.request.overall)
    return row["ci_low"] <= np.mean(truths) <= row["ci_high"]


class Coverage(NamedTuple):
    """Of the last arm against the first. NaN where the design has no such estimate."""

    household: float
    person: float
    subgroup: float
    slots: float  # of the gain over random slots


def coverage(scenario, runs, seed):
    def one(random):
        village = Village(scenario, random, equal_arms=False)
        study = fielded(scenario, village, random)
        case = analysed(study)
        effect = village.effect[:, -1]
        household = _holds(case.estimators.statistic, case, village.mean(effect, ~village.barred))
        person = _holds(case.estimators.over_people(), case, effect[~village.barred].mean())
        subgroup = slots = np.nan
        if section := Subgroups.of(case):
            row = section.subgroups.iloc[-1]
            subgroup = row.ci_low <= village.mean(effect, ~village.barred & (village.trait == 1)) <= row.ci_high
        if study.engine.kind == "targeted":
            slots = _gain_holds(study, case, village)
        return household, person, subgroup, slots

    return Coverage(*np.mean([one(np.random.default_rng([seed, run])) for run in range(runs)], 0))


def false_better(scenario, runs, seed):
    """How often the verdict is "better" when all arms are equal."""

    def verdict(random):
        return analysed(fielded(scenario, Village(scenario, random, equal_arms=True), random)).verdict

    return np.mean([verdict(np.random.default_rng([seed, run])) == "better" for run in range(runs)])


class Quality(NamedTuple):
    power: float  # how often the verdict is "better"
    gain: float  # the participants' true mean outcome, less that under the first arm


def quality(scenario, runs, seed, *, clustered):
    def one(random):
        village = Village(scenario, random, equal_arms=False)
        study = fielded(scenario, village, random, clustered=clustered)
        gain = village.effect[study.assignments["unit"], study.assignments["arm"]].mean()
        return analysed(study).verdict == "better", gain

    return Quality(*np.mean([one(np.random.default_rng([seed, run])) for run in range(runs)], 0))
