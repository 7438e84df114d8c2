"""A cluster's outcome and covariates, against the same worked out one cluster at a time."""

import math
import statistics

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldwave.methods.clusters import Clusters
from fieldwave.methods.covariates import UNKNOWN, Covariate

CODEBOOK = [Covariate.ordinal("age", list("abcd")), Covariate.categorical("town", dict.fromkeys("abcd", 9))]
CODE = st.integers(UNKNOWN, 3)


def slowly(members):
    _, ages, towns, outcomes = zip(*members, strict=True)
    ages = [age for age in ages if age != UNKNOWN]
    commonest = statistics.multimode(town for town in towns if town != UNKNOWN)
    outcomes = [outcome for outcome in outcomes if not math.isnan(outcome)]
    return (
        math.floor(statistics.median(ages)) if ages else UNKNOWN,
        commonest[0] if len(commonest) == 1 else UNKNOWN,
        statistics.mean(outcomes) if outcomes else np.nan,
    )


@given(st.lists(st.tuples(st.integers(0, 5), CODE, CODE, st.sampled_from([0, 1, 2.5, np.nan])), min_size=1))
def test_a_cluster_has_its_members_median_commonest_level_and_mean(rows):
    table = np.array(rows, float)
    clusters = Clusters.of(table[:, 0].astype(int))
    found = np.column_stack([clusters.codes(CODEBOOK, table[:, 1:3].astype(np.int8)), clusters.means(table[:, 3])])
    labels = sorted({row[0] for row in rows})
    np.testing.assert_allclose(found, [slowly([row for row in rows if row[0] == label]) for label in labels])
