"""From a table's columns to covariate codes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate
from fieldwave.storage.tables import spelling
from fieldwave.storage.tables.table import Table

MAX_LEVELS = 100


def fit_codebook(table: Table, kinds: Mapping[str, str | list[str]]) -> list[Covariate]:
    """`auto` makes a column numeric if most of it is numbers, and then a cell that is not one is an error."""
    codebook = []
    for name, kind in kinds.items():
        if isinstance(kind, list):
            if len(kind) > MAX_LEVELS:
                raise InputError(f"The covariate '{name}' has more than {MAX_LEVELS} levels.")
            codebook.append(Covariate.ordinal(name, kind))
        elif kind == "numeric" or (kind == "auto" and _mostly_numbers(table, name)):
            codebook.append(Covariate.numeric(name, table.numbers(name)))
        else:
            codebook.append(Covariate.categorical(name, table.text(name).value_counts().to_dict()))
    return codebook


def _mostly_numbers(table: Table, name: str) -> bool:
    if table.position(name) in table.labels:
        return False
    values, unreadable = table.loose_numbers(name)
    words = table.distinct(name)[1].str.fullmatch(r"\D*").all()  # yes and no keep their names
    return bool(not words and unreadable.sum() < 0.1 * (~np.isnan(values)).sum())


def encode(table: Table, codebook: list[Covariate]) -> Codes:
    codes = np.empty((len(table), len(codebook)), np.int8)
    for column, covariate in enumerate(codebook):
        if covariate.kind == "numeric":
            codes[:, column] = covariate.code(table.numbers(covariate.name))
            continue
        index, texts = table.distinct(covariate.name)
        exact = {level: code for code, level in enumerate(covariate.levels)}
        alike = dict(zip(spelling.comparable(pd.Series(list(exact), dtype="str")), exact.values(), strict=True))
        found = texts.map(exact).fillna(spelling.comparable(texts).map(alike)).fillna(UNKNOWN)
        codes[:, column] = found.to_numpy(np.int8)[index]
    return codes
