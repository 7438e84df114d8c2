"""From a table's columns to covariate codes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate
from fieldwave.storage.tables import spelling
from fieldwave.storage.tables.table import Table, to_text

MAX_LEVELS = 100


def fit_codebook(table: Table, kinds: Mapping[str, str | list[str]]) -> list[Covariate]:
    """How to turn each named column into small whole numbers, its codes.

    A column's kind is "numeric", "categorical", a list of its levels in order, or "auto". That makes it numeric if most
    of it is numbers, and then a cell that is not one is an error.
    """
    codebook = []
    for name, kind in kinds.items():
        if isinstance(kind, list):
            if len(kind) > MAX_LEVELS:
                raise InputError(f"The covariate '{name}' has more than {MAX_LEVELS} levels.", "Merge some of them.")
            codebook.append(Covariate.ordinal(name, kind))
        elif kind == "numeric" or (kind == "auto" and _mostly_numbers(table, name)):
            codebook.append(Covariate.numeric(name, table.numbers(name)))
        else:
            of_row, names = table.named(name)
            counts = dict(zip(names, np.bincount(of_row).tolist(), strict=True))
            codebook.append(Covariate.categorical(name, counts))
    return codebook


def _mostly_numbers(table: Table, name: str) -> bool:
    if table.position(name) in table.labels:
        return _few_labels(table, name)
    values, unreadable = table.loose_numbers(name)
    _, texts = table.distinct(name)
    if texts.str.fullmatch(r"\D*").all():  # yes and no can be read as numbers, but keep their names
        return False
    readable = ~np.isnan(values)
    return bool(unreadable.sum() < 0.1 * readable.sum())


def _few_labels(table: Table, name: str) -> bool:
    """Whether most of a labelled column's different numbers have no label. Codes for no answer do not count."""
    if table.yes_and_no(name) or not pd.api.types.is_numeric_dtype(table.frame[table.position(name)]):
        return False
    values = table.numbers(name)
    present = np.unique(values[~np.isnan(values)])
    labelled = np.isin(present, list(table.answer_labels(name)))
    return bool(labelled.sum() < (~labelled).sum())


def spelt_out(table: Table, codebook: list[Covariate]) -> dict[int, pd.Series]:
    """By position, each labelled covariate as plain text that `encode` reads as it reads the table itself."""
    texts = {}
    for covariate in codebook:
        position = table.position(covariate.name)
        if position not in table.labels and position not in table.missing:
            continue
        if covariate.kind == "numeric":
            texts[position] = to_text(pd.Series(table.numbers(covariate.name)))
        else:
            codes = _level_codes(table, covariate)
            of_row, names = table.named(covariate.name)
            texts[position] = pd.Series(np.where(codes == UNKNOWN, names[of_row], covariate.shown(codes)), dtype="str")
    return texts


def encode(table: Table, codebook: list[Covariate]) -> Codes:
    """A row of codes for each of the table's rows, with a column for each covariate."""
    codes = np.empty((len(table), len(codebook)), np.int8)
    for column, covariate in enumerate(codebook):
        if covariate.kind == "numeric":
            codes[:, column] = covariate.code(table.numbers(covariate.name))
        else:
            codes[:, column] = _level_codes(table, covariate)
    return codes


def _level_codes(table: Table, covariate: Covariate) -> Codes:
    """The level that each cell spells exactly, or else the one that it spells in another way, or else UNKNOWN."""
    exact = {level: code for code, level in enumerate(covariate.levels)}
    levels = pd.Series(list(exact), dtype="str")
    alike = dict(zip(spelling.comparable(levels), exact.values(), strict=True))
    if covariate.kind == "ordinal" and table.position(covariate.name) in table.labels:  # listed by code or by label
        found = table.lookup(covariate.name, covariate.levels)
        return np.where(found < 0, UNKNOWN, found).astype(np.int8)
    index, texts = table.named(covariate.name)
    by_exact = texts.map(exact)
    by_alike = spelling.comparable(texts).map(alike)
    found = by_exact.fillna(by_alike).fillna(UNKNOWN)
    return np.asarray(found.to_numpy(np.int8)[index])
