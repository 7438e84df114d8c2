"""experiment.yaml as a validated model. docs/configuration.md describes every key."""

from itertools import product
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from fieldwave.design.base import Condition, Duration, Listed, Name, Names, Settings
from fieldwave.design.calendar import Schedule
from fieldwave.design.exchange import Lists, Notify, OutcomeMapping, Source, plain_file
from fieldwave.design.messages import first_that_applies, suggest

MAX_ARMS = 500
MAX_WAVES = 2000
MAX_UNITS = 50_000_000
MAX_STRATA = 5000
MAX_COVARIATES = 100


class Waves(Settings):
    count: int = Field(ge=1, le=MAX_WAVES)
    size: Annotated[list[Annotated[int, Field(ge=1, le=MAX_UNITS)]], Listed, Field(min_length=1)]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if len(self.size) not in (1, self.count):
            raise ValueError(f"size lists {len(self.size)} waves but count is {self.count}")
        return self

    @property
    def sizes(self) -> list[int]:
        return self.size * (self.count // len(self.size))


class Repeat(Settings):
    """The roster is a panel whose units may be contacted again."""

    heading = "roster.repeat"

    rest: int = Field(0, ge=0)
    max_contacts: int = Field(MAX_WAVES, ge=1)


def _typed(covariates: Any) -> Any:
    names = [covariates] if isinstance(covariates, str) else covariates
    return dict.fromkeys(map(str, names), "auto") if isinstance(names, list) else names


Covariates = Annotated[
    dict[Name, Literal["auto", "numeric", "categorical"] | list[Name]],
    BeforeValidator(_typed),
    Field(max_length=MAX_COVARIATES),
]


class Roster(Settings):
    heading = "roster"

    file: Name = "roster.csv"
    id: Name = "id"
    eligible: dict[Name, Condition] = Field(default_factory=dict)
    contacts: Names | None = None
    shared: Literal["person", "household", "separate"] | None = None
    opt_outs: Name | None = None
    top_ups: bool = False
    covariates: Covariates = Field(default_factory=dict)
    strata: Names = Field(default_factory=list)
    cluster: Name | None = None
    unavailable: Name | None = None
    repeat: Repeat | None = None

    @property
    def clustered(self) -> bool:
        """Whether groups of units are randomized: the declared clusters, or else households."""
        return bool(self.cluster) or self.shared == "household"

    @property
    def noun(self) -> str:
        """What is randomized, in the singular."""
        if self.cluster:
            return "cluster"
        return "household" if self.clustered else "unit"


class Outcome(Settings):
    heading = "outcome"

    column: Name = "outcome"
    sum: dict[Name, float] = Field(default_factory=dict)
    type: Literal["binary", "continuous"]
    better: Literal["higher", "lower"] = "higher"
    min: float | None = None
    max: float | None = None
    missing_codes: Annotated[list[float], Listed] = Field(default_factory=list)
    real_codes: Annotated[list[float], Listed] = Field(default_factory=list)
    secondary: Names = Field(default_factory=list)
    window: Duration | None = None
    silence: Literal["pending", "zero", "missing"] = "pending"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.silence != "pending" and self.window is None:
            raise ValueError(f"silence: {self.silence} needs a window that says how long people have to respond")
        if self.sum and self.type == "binary":
            raise ValueError("a weighted sum is not binary; write type: continuous")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("min must be below max")
        return self

    @property
    def sign(self) -> int:
        """The outcome times this is better when higher."""
        return -1 if self.better == "lower" else 1

    @property
    def parts(self) -> dict[str, float]:
        """The columns that add up to the outcome, with their weights."""
        return self.sum or {self.column: 1.0}


class Prior(Settings):
    """What a pilot showed about an arm, counted as `n` earlier units."""

    mean: float
    n: float = Field(gt=0, le=MAX_UNITS)


class Rule(Settings):
    """The engine's settings. Any other key is a parameter of the rule, checked by the rule's own model."""

    heading = "rule"

    model_config = ConfigDict(extra="allow")
    kind: str | None = None
    beliefs: Literal["wave_effects", "pooled"] = "wave_effects"
    burn_in: int = Field(1, ge=0)
    floor: float | None = Field(None, ge=0)
    floor_total: float = Field(0.1, gt=0, le=1)
    floor_decay: float = Field(0, ge=0, lt=1)
    control_share: float | None = Field(None, gt=0, lt=1)
    discount: float = Field(1, gt=0, le=1)
    prior: dict[Name, Prior] = Field(default_factory=dict)
    costs: dict[Name, float] = Field(default_factory=dict)
    by_stratum: bool = False
    pooling: float = Field(50, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return {"kind": data} if isinstance(data, str) else data

    @property
    def own_keys(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class DefaultRule(Settings):
    """The rule of a design that names none, by the arms that it would steer."""

    heading = "default_rule"

    with_control: str = "control_augmented"
    two_arms: str = "thompson"
    more_arms: str = "exploration"


class Stop(Settings):
    """A stopping rule, declared in advance."""

    heading = "stop"

    prob_best: float | None = Field(None, gt=0.5, lt=1)
    beats_control: bool = False
    after: int = Field(2, ge=1)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.prob_best is None and not self.beats_control:
            raise ValueError("give prob_best or beats_control")
        return self


class Analysis(Settings):
    heading = "analysis"

    level: float = Field(0.95, ge=0.5, le=0.9999)
    margin: float = 0
    subgroups: Names = Field(default_factory=list)
    targeting: bool = False
    learner: Literal["linear", "forest"] = "linear"


class Limit(Settings):
    """The most units (or clusters) that some arms take together in one wave.

    A bare number limits the arm that it is listed under.
    """

    heading = "capacity"

    arms: Names = Field(default_factory=list)
    limit: int = Field(ge=1)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"limit": data}


class Design(Settings):
    heading = "design"

    name: Name
    simulated: bool = False
    arms: Names = Field(min_length=2, max_length=MAX_ARMS)
    factors: dict[Name, Names] = Field(default_factory=dict)
    control: Name | None = None
    retired: Names = Field(default_factory=list)
    waves: Waves
    roster: Roster = Field(default_factory=Roster)
    outcome: Outcome
    rule: Rule = Field(default_factory=Rule)
    draw: Literal["fixed", "independent"] = "fixed"
    capacity: dict[Name, Limit] = Field(default_factory=dict)
    schedule: Schedule | None = None
    stop: Stop | None = None
    analysis: Analysis = Field(default_factory=Analysis)
    export: OutcomeMapping = Field(default_factory=plain_file)
    lists: Lists = Field(default_factory=Lists)
    # These two are operational, so the ledger leaves them out and they may change freely.
    sources: list[Source] = Field(default_factory=list, exclude=True)
    notify: list[Notify] = Field(default_factory=list, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _arms_from_factors(cls, data: Any) -> Any:
        factors = data.get("factors") if isinstance(data, dict) else None
        if not factors or not isinstance(factors, dict):
            return data
        if not all(isinstance(levels, list) and len(levels) > 1 for levels in factors.values()):
            raise ValueError("factors: each factor needs a list of two or more levels")
        if (cells := prod(map(len, factors.values()))) > MAX_ARMS:
            raise ValueError(f"factors: they give {cells:,} arms; the limit is {MAX_ARMS}")
        arms = ["-".join(map(str, levels)) for levels in product(*factors.values())]
        if data.get("arms", arms) != arms:
            raise ValueError("give either arms or factors")
        return data | {"arms": arms}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if len({arm.strip().casefold() for arm in self.arms}) < len(self.arms):
            raise ValueError("arms: a name is repeated (names that differ only in case count as the same)")
        named = {"control": [self.control] if self.control else [], "retired": self.retired}
        named["capacity"] = [arm for name, limit in self.capacity.items() for arm in limit.arms or [name]]
        for key, arms in (named | {"rule.prior": list(self.rule.prior), "rule.costs": list(self.rule.costs)}).items():
            for arm in arms:
                if arm not in self.arms:
                    raise ValueError(f"{key}: '{arm}' is not an arm. {suggest(arm, self.arms)}")
        if conflict := first_that_applies(self._conflicts()):
            raise ValueError(conflict)
        return self

    def _conflicts(self) -> list[tuple[object, str]]:
        rule, export, roster = self.rule, self.export, self.roster
        shared = [arm for limit in self.capacity.values() for arm in limit.arms]
        return [
            (len(set(shared)) < len(shared), "capacity: an arm can share only one limit with others"),
            (self.capacity and self.draw == "independent", "capacity: independent draws cannot respect a limit"),
            (roster.unavailable and rule.control_share, "rule.control_share: cannot be combined with unavailable"),
            (self.capacity and rule.control_share, "rule.control_share: cannot be combined with capacity"),
            (roster.unavailable and self.analysis.targeting, "analysis.targeting: cannot be combined with unavailable"),
            (set(self.analysis.subgroups) - set(roster.covariates), "analysis.subgroups: list them as covariates too"),
            (
                self.analysis.targeting and not roster.covariates,
                "analysis.targeting: name covariates under roster first",
            ),
            (len(self.active) < 2, "retired: at least two arms must remain"),
            (self.control in self.retired, "retired: the control cannot be retired"),
            (rule.control_share and not self.control, "rule.control_share: name a control first"),
            (self.stop and self.stop.beats_control and not self.control, "stop.beats_control: name a control first"),
            (rule.by_stratum and not self.roster.strata, "rule.by_stratum: name the strata under roster first"),
            (len({source.name for source in self.sources}) < len(self.sources), "sources: a name is repeated"),
            (
                self.outcome.type == "binary" and any(not 0 <= prior.mean <= 1 for prior in rule.prior.values()),
                "rule.prior: the mean of a binary outcome lies between 0 and 1",
            ),
            (
                export.responders_only and self.outcome.silence == "pending",
                "outcome.silence: this export lists responders only, so say what silence means: "
                "add silence: zero (or missing) and a window, such as window: 7d",
            ),
            (
                self.outcome.sum and (export.values or export.require),
                "outcome.sum: a weighted sum cannot be combined with export.values or export.require",
            ),
        ]

    @property
    def active(self) -> list[str]:
        return [arm for arm in self.arms if arm not in self.retired]

    @property
    def steered(self) -> list[str]:
        """The arms that the rule sees. A control with a fixed share is not among them."""
        return [arm for arm in self.active if not (self.rule.control_share and arm == self.control)]

    @property
    def active_indices(self) -> list[int]:
        return [index for index, arm in enumerate(self.arms) if arm not in self.retired]

    @property
    def reference(self) -> str:
        return self.control or self.arms[0]

    @property
    def reference_index(self) -> int:
        return self.arms.index(self.reference)

    @property
    def match_column(self) -> str:
        """The roster's column that outcome files name a unit by."""
        return self.export.match or self.roster.id

    @property
    def matches_by_address(self) -> bool:
        """Whether outcome files name a unit by something other than its id as it stands."""
        return bool(self.export.match) or self.export.kind != "text"

    @property
    def export_id_column(self) -> str:
        return self.export.id or self.match_column

    @property
    def binary(self) -> bool:
        """Whether what is randomized has a 0/1 outcome. A cluster's outcome is its members' mean."""
        return self.outcome.type == "binary" and not self.roster.clustered


# The parts whose defaults a study keeps.
RECORDED = (
    Design,
    Roster,
    Repeat,
    Outcome,
    Rule,
    DefaultRule,
    Stop,
    Analysis,
    Limit,
    Schedule,
    OutcomeMapping,
    Lists,
    Condition,
)
