"""What a user asks of a plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.simulation.performance import Sums
from fieldwave.methods.simulation.search import AIMS
from fieldwave.planning.jobs import Progress, Runner, Work, no_progress, on_all_cores, run_all
from fieldwave.storage.tables.readers import FileOrFrame


@dataclass(frozen=True, kw_only=True)
class PlanRequest:
    """The options of `fieldwave.plan`, which describes each.

    Creating one checks the ranges that hold for every design. Each planner checks the rest, and has its own number of
    replicates to use where `replicates` is None.
    """

    # What the field is assumed to do
    truth: Sequence[float] | None = None
    spread: float = 0.0
    sd: float | None = None
    pilot: FileOrFrame | None = None
    effect: float | None = None
    drift: float = 0.0
    delay: int = 0
    missing: float | Sequence[float] = 0.0
    strata_shifts: Sequence[float] = ()
    cluster_size: int | None = None
    icc: float = 0.0
    # What is asked
    compare: Sequence[str] = ()
    aim: str | None = None
    power: float | None = None
    # How it is simulated
    replicates: int | None = None
    seed: int = 0
    runner: Runner = on_all_cores
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        replicates_in_range = self.replicates is None or 2 <= self.replicates <= 10**7
        if not replicates_in_range or self.seed < 0:
            raise InputError("replicates must be from 2 to 10,000,000, and the seed cannot be negative.")
        power_in_range = self.power is None or 0.1 <= self.power <= 0.99
        if self.aim not in (None, *AIMS) or not power_in_range:
            raise InputError(f"aim is one of {', '.join(AIMS)}, and power is between 0.1 and 0.99.")

    def refuse(self, names: Collection[str], why: str) -> None:
        """Raise for the first of these options that is not at its default. `why` is a sentence."""
        for option in fields(self):
            if option.name in names and not _is_default(getattr(self, option.name), option.default):
                raise InputError(Phrase(Option(option.name), " has no use in this plan."), why)

    def simulate(self, batches: Sequence[Sequence[Work]]) -> list[Sums]:
        """The merged results of each batch of jobs, run by this request's runner."""
        return run_all(batches, self.runner, self.progress)


def _is_default(value: object, default: object) -> bool:
    """An empty list is as good as an empty tuple, and a list of one as good as its item."""
    if default is not None and isinstance(value, Sequence):
        return list(value) == [default] or tuple(value) == default
    return value == default
