"""Declared subgroups, as masks over rows."""

from collections.abc import Sequence

import numpy as np

from fieldwave.methods.arrays import Bools
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate


def subgroup_rows(codebook: list[Covariate], codes: Codes, names: Sequence[str]) -> dict[str, Bools]:
    """One subgroup for each level; a numeric covariate is split near its median."""
    groups: dict[str, Bools] = {}
    for column, covariate in zip(codes.T, codebook, strict=True):
        if covariate.name not in names:
            continue
        if covariate.levels:
            groups |= {f"{covariate.name}: {level}": column == code for code, level in enumerate(covariate.levels)}
        elif covariate.cuts and (known := column != UNKNOWN).any():
            middle = min(int(np.median(column[known])), len(covariate.cuts) - 1)
            groups[f"{covariate.name} ≤ {covariate.cuts[middle]:g}"] = known & (column <= middle)
            groups[f"{covariate.name} > {covariate.cuts[middle]:g}"] = column > middle
    return {name: rows for name, rows in groups.items() if rows.any()}
