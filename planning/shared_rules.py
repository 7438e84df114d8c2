"""Plans for the rules that give everyone the same shares, simulated on sufficient statistics."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.design.phrases import Option, Phrase
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.performance import Sums, mean_and_error, split
from fieldwave.methods.simulation.studies import Noise, Truth
from fieldwave.planning import tables
from fieldwave.planning.request import PlanRequest
from fieldwave.planning.truth import state_truth
from fieldwave.reports.plan_wording import recommendation
from fieldwave.reports.results.plan import Plan, to_paste

REPLICATES = 2000  # unless the request says
MAX_CELLS = 2e10  # replicates × waves × strata × arms, over all designs: a few hours on one core
ROUGH_REPLICATES = 500  # for a power curve that was not asked for; a search screens each candidate with twice as many
FINALISTS = 4  # candidates that a search keeps
USUAL_POWER = 0.8
SCALES = 2.0 ** np.arange(-3, 4.1, 0.5)  # multiples of the design's size at which power is found, if it was asked for
ROUGH_SCALES = SCALES[2:11:2]


class Stage(IntEnum):
    """Each stage of a plan has random numbers of its own."""

    SCREENING = 0
    COMPARISON = 1
    NULL = 2
    POWER = 3


def plan_shared(design: Design, request: PlanRequest) -> Plan:
    """Compare the design with a plain trial and other rules, and recommend the best for the request's aim.

    An aim also searches for a better design than those named, and a power for the size that reaches it.
    """
    request.refuse(["effect"], "It is for rollouts only. Here the arms' true means give the effects.")
    truth, description = state_truth(design, request)
    noun = design.roster.noun
    if not request.cluster_size:  # a household with one outcome is simulated as a person is
        design = design.model_copy(update={"roster": design.roster.model_copy(update={"shared": None})})
    replicates = request.replicates or REPLICATES
    aim = request.aim or ("prove" if design.control else "best")
    designs = _designs_to_compare(design, truth, request, replicates)
    names = list(designs)
    results = _simulate(designs.values(), truth, request, replicates, Stage.COMPARISON)
    without_margin = map(_without_margin, designs.values())
    nulls = _simulate(without_margin, _null(design, truth), request, replicates, Stage.NULL)
    best = names[_best_first(design, results, aim)[0]]
    table = tables.design_table(designs, results)

    power = request.power or USUAL_POWER
    plain_and_best = {name: designs[name] for name in ("uniform", best)}
    curves = _power_curves(plain_and_best, truth, request, replicates)
    needed = tables.units_needed(curves, power)
    sizes = tables.size_table(needed, power)
    chosen = designs[best]
    if request.power and np.isfinite(needed[best]):
        chosen = _scaled(chosen, needed[best] / sum(chosen.waves.sizes))
    return Plan(
        name=design.name,
        replicates=replicates,
        truth=description,
        summary=recommendation(table, best, aim, sizes, curves, noun),
        warnings=_warnings(design, request, sizes),
        recommended=best,
        yaml=to_paste(chosen),
        designs=table,
        estimators=tables.estimator_table(names, results, nulls),
        power_curves=curves,
        sample_sizes=sizes,
        target_power=request.power,
        statistics=tables.null_densities(names, nulls),
    )


def _simulate(
    designs: Iterable[Design], truth: Truth, request: PlanRequest, replicates: int, stage: Stage
) -> list[Sums]:
    return request.simulate([split(design, truth, replicates, request.seed, stage.value) for design in designs])


def _designs_to_compare(design: Design, truth: Truth, request: PlanRequest, replicates: int) -> dict[str, Design]:
    """By their labels: a plain trial, the named rules, and the finalists of a search. Too much work is refused."""
    plain = search.variant(design, {"kind": "uniform"})
    designs = [plain, *_named_designs(design, request)]
    screened = [plain, *search.candidates(design)] if request.aim else []
    _require_affordable(design, truth, _study_count(request, replicates, len(designs), len(screened)))
    if request.aim:  # the finalists are simulated afresh, so that luck in the screening does not flatter them
        results = _simulate(screened, truth, request, min(2 * ROUGH_REPLICATES, replicates), Stage.SCREENING)
        ranked = [screened[index] for index in _best_first(design, results, request.aim)]
        designs += [each for each in ranked if each is not plain][:FINALISTS]
    return {search.label(each, design): each for each in designs}


def _named_designs(design: Design, request: PlanRequest) -> list[Design]:
    """Unless rules are named or searched for, the usual ones follow the user's own."""
    own = Engine(design).kind
    if request.compare:
        kinds = list(request.compare)
    elif request.aim:
        kinds = [own]
    else:
        kinds = [own, "thompson", "exploration"]
        if design.control:
            kinds.append("control_augmented")
    return [design if kind == own else search.variant(design, {"kind": kind}) for kind in kinds]


def _best_first(design: Design, results: list[Sums], aim: str) -> list[int]:
    """The positions of `results`, from the best design for the aim to the worst. The first is the plain trial's."""
    aims = list(search.AIMS)
    scores = np.empty((len(results), len(aims)))
    errors = np.empty_like(scores)
    for row, sums in enumerate(results):
        for column, measure in enumerate(search.AIMS.values()):
            scores[row, column], errors[row, column] = mean_and_error(sums[measure])
    scores[:, aims.index("help")] *= design.outcome.sign
    return search.ranked(scores, errors, aims.index(aim))


def _power_curves(designs: dict[str, Design], truth: Truth, request: PlanRequest, replicates: int) -> pd.DataFrame:
    """Each design's power at several sizes: roughly, unless the request asks for a power."""
    scales = SCALES
    if not request.power:
        scales = ROUGH_SCALES
        replicates = min(replicates, ROUGH_REPLICATES)
    points = []
    for name, design in designs.items():
        points += [tables.Resized(name, _scaled(design, scale)) for scale in scales]
    results = _simulate([point.design for point in points], truth, request, replicates, Stage.POWER)
    return tables.power_curves(points, results)


def _warnings(design: Design, request: PlanRequest, sizes: pd.DataFrame) -> list[str]:
    warnings = []
    if design.roster.covariates:
        warnings.append("Covariates are not simulated, so the real intervals should be shorter than these.")
    if not request.power and sizes["units_needed"].isna().any():
        warnings.append(Phrase("To search a wider range of sizes, give ", Option("power", USUAL_POWER), "."))
    return warnings


def _scaled(design: Design, scale: float) -> Design:
    return search.variant(design, search.chosen(design), scale=scale)


def _without_margin(design: Design) -> Design:
    analysis = design.analysis.model_copy(update={"margin": 0})
    return design.model_copy(update={"analysis": analysis})


def _study_count(request: PlanRequest, replicates: int, named: int, screened: int) -> int:
    """About how many studies the plan simulates, given how many designs are named and how many a search screens."""
    designs = named
    if request.aim:
        designs += FINALISTS
    if request.power:
        designs += len(SCALES)
    # Twice: each design runs under the truth and the null, and each scale for the plain trial and the best design.
    return 2 * designs * replicates + ROUGH_REPLICATES * screened


def _require_affordable(design: Design, truth: Truth, studies: int) -> None:
    cells: float = design.waves.count * truth.means.size
    if truth.noise:
        cells *= truth.noise.points / 5
    if design.stop:  # every look goes over the waves so far
        cells *= design.waves.count
    if cells * studies > MAX_CELLS:
        limit = MAX_CELLS / cells
        raise InputError(
            f"That is {studies:,} simulated studies, and at this design's size the limit is {limit:,.0f}.",
            "Ask for fewer replicates.",
        )


def _null(design: Design, truth: Truth) -> Truth:
    """The truth in which every arm is like the reference."""
    reference = [design.reference_index] * len(design.arms)
    noise = truth.noise
    if noise:
        noise = Noise(noise.values[reference], noise.chances[reference])
    return replace(truth, means=truth.means[..., reference], spread=0, noise=noise)
