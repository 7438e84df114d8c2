"""The headline interval and the verdict, over random studies. Seeds below 20,000 are for development, and not used."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measuring import markdown, shown
from tests.support.simulations.random_studies import OUTCOMES, STRUCTURES, draw, score

FIRST_SEED = 20_000


def both_scores(seed, runs):
    with threadpool_limits(1):
        return score(draw(seed), runs), score(draw(seed), runs, equal_arms=True)


def summary(name, scores):
    """`scores` has, for each study, its score and that with equal arms."""
    stated = [own for own, _ in scores if not own.too_thin]
    coverage = np.quantile([each.coverage for each in stated], [0, 0.1, 0.5, 0.9]) if stated else [np.nan] * 4
    better = [equal.better for _, equal in scores]
    counts = [len(scores), len(scores) - len(stated), sum(each.falls_short for each in stated)]
    return [name, *map(str, counts), *shown([*coverage, np.mean(better), max(better)])]


def main(studies=200, runs=1000):
    seeds = range(FIRST_SEED, FIRST_SEED + studies)
    with ProcessPoolExecutor(2) as pool:
        scores = list(pool.map(both_scores, seeds, [runs] * studies))
    drawn = [draw(seed) for seed in seeds]
    arms = np.array([len(study.effects) for study in drawn])
    power = np.array([own.better for own, _ in scores])
    groups = {
        "All": arms > 0,
        "2 arms": arms == 2,
        "3 to 9 arms": (arms > 2) & (arms < 10),
        "10 to 40 arms": arms >= 10,
        "A winner in under half of the runs": power < 0.5,
        "A winner in half or more": power >= 0.5,
        **{name.capitalize(): [study.outcome == name for study in drawn] for name in OUTCOMES},
        **{name.capitalize(): [study.structure == name for study in drawn] for name in STRUCTURES},
    }
    rows = [
        summary(name, [scores[each] for each in np.flatnonzero(chosen)])
        for name, chosen in groups.items()
        if any(chosen)
    ]
    header = ["Studies", "Number", "Too thin", "Fall short", "Least coverage", "10th percentile", "Median", "90th"]
    yield "random-studies", markdown([*header, "Equal arms: “better”", "Its highest"], rows)

    stated = [(own, study) for (own, _), study in zip(scores, drawn, strict=True) if not own.too_thin]
    worst = sorted(stated, key=lambda pair: pair[0].coverage)[:5]
    rows = [[str(study), str(study.seed), f"{own.runs:,}", *shown([own.coverage, own.thin])] for own, study in worst]
    yield "worst-studies", markdown(["Study", "Seed", "Runs", "Coverage", "Runs called thin"], rows)
