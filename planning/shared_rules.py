"""Plans for the rules that give everyone the same shares, simulated on sufficient statistics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.messages import those_that_apply
from fieldwave.design.model import Design
from fieldwave.methods.engine import Engine
from fieldwave.methods.simulation import search
from fieldwave.methods.simulation.performance import Sums, mean_and_error, split
from fieldwave.methods.simulation.studies import Truth
from fieldwave.planning.jobs import Progress, Runner, on_all_cores, run_all
from fieldwave.planning.tables import (
    design_table,
    estimator_table,
    null_densities,
    power_curves,
    recommendation,
    size_table,
    units_needed,
)
from fieldwave.reports.results.plan import Plan, to_paste

MAX_CELLS = 2e10  # replicates × waves × strata × arms, over all designs: a few hours on one core
SCREENING, FINALISTS = 500, 4
USUAL_POWER = 0.8
SCALES = 2.0 ** np.arange(-3, 4.1, 0.5)


def plan_design(
    design: Design,
    truth: Truth,
    compare: Sequence[str] = (),
    *,
    aim: str | None = None,
    power: float | None = None,
    replicates: int = 2000,
    seed: int = 0,
    runner: Runner = on_all_cores,
    progress: Progress = lambda done, total: None,
) -> Plan:
    """`aim` searches for a better design than those named, and `power` for the size that reaches it."""
    purpose = aim or ("prove" if design.control else "best")

    def simulate(designs: Iterable[Design], world: Truth, runs: int, stage: int) -> list[Sums]:
        return run_all([split(each, world, runs, seed, stage) for each in designs], runner, progress)

    designs = _named_designs(design, compare, searching=bool(aim))
    screened = [designs[0], *search.candidates(design)] if aim else []
    simulated = 2 * (len(designs) + (FINALISTS if aim else 0) + (len(SCALES) if power else 0))
    _require_affordable(design, truth, replicates * simulated + SCREENING * len(screened))
    if aim:  # the finalists are simulated afresh, so that luck in the screening does not flatter them
        order = _best_first(design, simulate(screened, truth, min(SCREENING * 2, replicates), 0), purpose)
        designs += [screened[index] for index in order if index][:FINALISTS]
    named = {search.label(each, design): each for each in designs}
    results = simulate(named.values(), truth, replicates, 1)
    nulls = simulate(map(_without_margin, named.values()), _null(design, truth), replicates, 2)
    best = list(named)[_best_first(design, results, purpose)[0]]
    table = design_table(named, results)

    scales = SCALES if power else SCALES[2:11:2]
    scaled = [(name, _scaled(named[name], scale)) for name in dict.fromkeys(["uniform", best]) for scale in scales]
    reached = simulate([each for _, each in scaled], truth, replicates if power else min(replicates, SCREENING), 3)
    curves = power_curves(scaled, reached)
    needed = units_needed(curves, power or USUAL_POWER)
    sizes = size_table(needed, power or USUAL_POWER)
    chosen = named[best]
    if power and np.isfinite(needed[best]):
        chosen = _scaled(chosen, needed[best] / sum(chosen.waves.sizes))
    warnings = [
        (design.roster.covariates, "Covariates are not simulated, so the real intervals should be shorter than these."),
        (not power and sizes["units_needed"].isna().any(), "To search a wider range of sizes, give --power 0.8."),
    ]
    return Plan(
        name=design.name,
        replicates=replicates,
        truth="",
        summary=recommendation(table.set_index("design"), best, purpose, sizes, curves),
        warnings=those_that_apply(warnings),
        recommended=best,
        yaml=to_paste(chosen),
        designs=table,
        estimators=estimator_table(list(named), results, nulls),
        power_curves=curves,
        sample_sizes=sizes,
        target_power=power,
        statistics=null_densities(list(named), nulls),
    )


def _named_designs(design: Design, compare: Sequence[str], *, searching: bool) -> list[Design]:
    """A plain trial first. Unless rules are named or searched for, the usual ones follow the user's own."""
    own = Engine(design).kind
    usual = ["thompson", "exploration", "control_augmented"] if design.control else ["thompson", "exploration"]
    kinds = compare or ([own] if searching else [own, *usual])
    others = [design if kind == own else search.variant(design, {"kind": kind}) for kind in kinds]
    return [search.variant(design, {"kind": "uniform"}), *others]


def _best_first(design: Design, results: list[Sums], aim: str) -> list[int]:
    scores, errors = np.array([[mean_and_error(sums[name]) for name in search.AIMS.values()] for sums in results]).T
    scores[list(search.AIMS).index("help")] *= design.outcome.sign
    return search.ranked(scores.T, errors.T, list(search.AIMS).index(aim))


def _scaled(design: Design, scale: float) -> Design:
    return search.variant(design, design.recorded().get("rule", {}), scale=scale)


def _without_margin(design: Design) -> Design:
    return design.model_copy(update={"analysis": design.analysis.model_copy(update={"margin": 0})})


def _require_affordable(design: Design, truth: Truth, studies: int) -> None:
    cells = design.waves.count * truth.means.size * (truth.noise[0].shape[-1] / 5 if truth.noise else 1)
    cells *= design.waves.count if design.stop else 1
    if cells * studies > MAX_CELLS:
        raise InputError(
            f"That is {studies:,} simulated studies, "
            f"and at this design's size the limit is {MAX_CELLS / cells:,.0f}. Ask for fewer replicates."
        )


def _null(design: Design, truth: Truth) -> Truth:
    """Every arm like the reference."""
    like = [design.reference_index] * len(design.arms)
    return replace(
        truth,
        means=truth.means[..., like],
        spread=0,
        noise=truth.noise and (truth.noise[0][like], truth.noise[1][like]),
    )
