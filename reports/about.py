"""What a report says about where its data came from."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class About:
    """What a report says about where its data came from."""

    title: str
    outcome: str
    binary: bool
    lower: bool
    unit: str = "units"
    cluster: str = ""  # "cluster" or "household", if those were randomized
    simulated: bool = False
    covariates: list[str] = field(default_factory=list)
    design: str = ""  # a sentence on how arms were assigned
    sequential: str = ""  # why intervals are confidence sequences, if they all are
    ledger: str | None = None

    @property
    def noun(self) -> str:
        """What was randomized, in the singular."""
        return self.cluster or "unit"

    @property
    def sign(self) -> int:
        return -1 if self.lower else 1
