"""The checks that the planners which work from past data share: those of contextual rules and of rollouts."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.planning.request import PlanRequest
from fieldwave.storage.tables.readers import FileOrFrame


def require_pilot_alone(request: PlanRequest) -> FileOrFrame:
    """The request's pilot. A request that lacks one, states a truth of its own or asks for a search is refused."""
    unusable = [
        request.truth,
        request.spread,
        request.sd,
        request.drift,
        request.delay,
        np.any(request.missing),
        request.strata_shifts,
        request.cluster_size,
        request.aim,
        request.power,
    ]
    if request.pilot is None or any(unusable):
        raise InputError(
            Phrase(
                "This rule is planned from past data alone: give ",
                Option("pilot"),
                ", and no other truth, aim or power.",
            )
        )
    return request.pilot


def require_affordable(design: Design, replicates: int, most_units: float) -> None:
    """These planners simulate unit by unit, so `most_units` limits the units of all replicates together."""
    units = sum(design.waves.sizes)
    if replicates * units > most_units:
        raise InputError(f"At this design's size the limit is {most_units // units:,.0f} replicates.")
