"""A policy tree for anyone's covariates and scores."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Ints
from fieldwave.methods.policies.tree import Node, fit_tree


@dataclass(frozen=True)
class PolicyTree:
    """`value` is the sum of the chosen scores. `bins` is None if the search was exact."""

    root: Node
    value: float
    bins: int | None
    columns: list[Any]
    named: bool
    categories: dict[Any, pd.CategoricalDtype]

    def predict(self, covariates: Any) -> Ints:
        """The column of the scores that the tree chooses for each row."""
        if self.named and isinstance(covariates, pd.DataFrame):
            if absent := [name for name in self.columns if name not in covariates]:
                raise InputError(f"The covariates lack the column '{absent[0]}'.")
            covariates = covariates[self.columns]
        if np.ndim(covariates) == 2 and np.shape(covariates)[1] != len(self.columns):
            raise InputError(f"The tree was fitted to {len(self.columns)} covariates, not {np.shape(covariates)[1]}.")
        return self.root.predict(_matrix(covariates, self.columns, self.categories))

    def __repr__(self) -> str:
        names = [name for column in self.columns for name in _names(column, self.categories.get(column))]

        def lines(node: Node, indent: str) -> str:
            if node.left is None or node.right is None:
                return f"{indent}column {node.arm}"
            left, right = (lines(child, indent + "  ") for child in (node.left, node.right))
            return f"{indent}if {names[node.feature]} <= {node.threshold:g}:\n{left}\n{indent}else:\n{right}"

        return lines(self.root, "")


def _names(column: Any, kind: pd.CategoricalDtype | None) -> list[str]:
    label = column if isinstance(column, str) else f"x[{column}]"
    return [label] if kind is None or kind.ordered else [f"({label} == {level!r})" for level in kind.categories]


def _matrix(covariates: Any, columns: list[Any], categories: dict[Any, pd.CategoricalDtype]) -> Any:
    """Numbers as they are, ordered categories as ranks, and other categories as one 0/1 column each."""
    if not categories and np.asarray(covariates).dtype.kind in "iuf":
        return np.asarray(covariates).reshape(len(covariates), len(columns))
    parts = []
    for name, column in pd.DataFrame(covariates).set_axis(columns, axis=1).items():
        kind = categories.get(name)
        if kind is None and pd.to_numeric(column, errors="coerce").count() < column.count():
            raise InputError(f"The covariate '{name}' must be numbers, as it was when the tree was fitted.")
        codes = column.to_numpy(float, na_value=np.nan) if kind is None else kind.categories.get_indexer(column)
        parts.append(
            codes[:, None] if kind is None or kind.ordered else codes[:, None] == np.arange(len(kind.categories))
        )
    return np.hstack(parts).astype(float)


def policy_tree(covariates: Any, scores: Any, depth: int = 2, min_leaf: int = 1) -> PolicyTree:
    """The tree with the highest sum of chosen scores. `covariates` is (row, covariate) and `scores` (row, arm)."""
    gains = np.asarray(scores, float)
    frame = pd.DataFrame(covariates, copy=False)
    if gains.ndim != 2 or len(gains) != len(frame) or not gains.size or not np.isfinite(gains).all() or frame.empty:
        raise InputError("scores must be a table of finite numbers with one row for each row of the covariates.")
    if depth not in (1, 2, 3) or min_leaf < 1:
        raise InputError("depth is 1, 2 or 3, and min_leaf is at least 1.")
    frame = frame.infer_objects()
    if dated := [name for name, kind in frame.dtypes.items() if kind.kind in "mM"]:
        raise InputError(f"The covariate '{dated[0]}' holds dates or durations. Turn it into a number, such as days.")
    categories = {
        name: frame[name].astype("category").dtype
        for name, kind in frame.dtypes.items()
        if not pd.api.types.is_numeric_dtype(kind)
    }
    if crowded := [name for name, kind in categories.items() if len(kind.categories) > 100 and not kind.ordered]:
        raise InputError(f"The covariate '{crowded[0]}' has more than 100 categories.")
    x = _matrix(frame, list(frame), categories)
    root, bins = fit_tree(x, gains, int(depth), int(min_leaf))
    if bins:
        warnings.warn(f"The exact search was too large, so each covariate was cut into {bins} bins.", stacklevel=2)
    total = float(np.take_along_axis(gains, root.predict(x)[:, None], 1).sum())
    return PolicyTree(root, total, bins, list(frame), isinstance(covariates, pd.DataFrame), categories)
