"""The checks that the planners which work from past data share: those of contextual rules and of rollouts."""

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.planning.request import PlanRequest
from fieldwave.storage.tables.readers import FileOrFrame

OTHER_TRUTHS = ("truth", "spread", "sd", "drift", "delay", "missing", "strata_shifts", "cluster_size", "icc")


def require_pilot_alone(request: PlanRequest) -> FileOrFrame:
    """The request's pilot. A request that lacks one, states a truth of its own or asks for a search is refused."""
    how = Phrase(
        "This rule is planned from past data alone: give ", Option("pilot"), ", and no other truth, aim or power."
    )
    request.refuse([*OTHER_TRUTHS, "aim", "power"], how)
    if request.pilot is None:
        raise InputError(how)
    return request.pilot


def require_affordable(design: Design, replicates: int, most_units: float) -> None:
    """These planners simulate unit by unit, so `most_units` limits the units of all replicates together."""
    units = sum(design.waves.sizes)
    if replicates * units > most_units:
        raise InputError(f"At this design's size the limit is {most_units // units:,.0f} replicates.")
