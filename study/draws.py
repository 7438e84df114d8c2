"""What was randomized in some waves. A draw is one unit's place in one wave or, with clusters, one cluster's."""

import numpy as np

from fieldwave.design.messages import counted
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.clusters import Clusters
from fieldwave.methods.covariates import Codes
from fieldwave.study.state import Study, Wave


class Draws:
    """Every array has a value for each draw, in the order of the waves.

    Attributes:
        rows: The waves' assignments.
        clusters: Which of `rows` belong to each draw.
        wave: The position of the draw's wave, from 0.
    """

    def __init__(self, study: Study, waves: list[Wave]) -> None:
        self.study = study
        self.waves = waves
        self.rows = study.rows_of(waves)
        wave = np.repeat(np.arange(len(waves)), [wave.size for wave in waves])
        self.clusters = Clusters()
        if study.design.roster.clustered:
            cluster = study.cluster_of[study.assignments["unit"][self.rows]]
            self.clusters = Clusters.of(wave * study.unit_count + cluster)
        self.wave = wave[self.clusters.first]

    def __len__(self) -> int:
        return len(self.wave)

    def column(self, name: str) -> Ints:
        """A column of the assignments, as the draw's first member has it."""
        return np.asarray(self.study.assignments[name][self.rows[self.clusters.first]], np.int64)

    @property
    def who(self) -> Ints:
        """The unit or the cluster, by a number that is the same in every wave."""
        return subjects(self.study, self.column("unit"))

    @property
    def propensity(self) -> Floats:
        of_rows = np.concatenate([np.empty(0), *map(self.study.propensity, self.waves)])
        return of_rows[self.clusters.first]

    @property
    def codes(self) -> Codes:
        return self.clusters.codes(self.study.codebook, self.study.codes[self.rows])

    def means(self, values: Floats) -> Floats:
        """From a value for every assignment of the study: the mean of each draw's members that have one."""
        return self.clusters.means(values[self.rows])


def subjects(study: Study, units: Ints) -> Ints:
    """Whom each unit's past belongs to: its cluster, or else the unit itself."""
    return study.cluster_of[units] if study.design.roster.clustered else units


def clusters_among(study: Study, units: Ints) -> Clusters:
    """How these units of one wave are gathered."""
    return Clusters.of(study.cluster_of[units]) if study.design.roster.clustered else Clusters()


def headcount(study: Study, units: Ints) -> str:
    """Such as "80 units" or "80 units in 60 households"."""
    roster = study.design.roster
    people = counted(len(units), "unit")
    if not roster.clustered:
        return people
    leaders, _ = study.leaders(units)
    return f"{people} in {counted(len(leaders), roster.noun)}"
