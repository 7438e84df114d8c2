"""A policy tree for anyone's covariates and scores."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.covariates import in_full
from fieldwave.methods.policies.tree import Node, fit_tree

MOST_CATEGORIES = 100


@dataclass(frozen=True)
class PolicyTree:
    """A tree that chooses an arm from covariates.

    Attributes:
        value: The sum of the chosen scores, over the rows that it was fitted to.
        bins: Into how many bins each covariate was cut; None if the search was exact.
    """

    root: Node
    value: float
    bins: int | None
    columns: list[Any]
    named: bool
    categories: dict[Any, pd.CategoricalDtype]
    incomplete: list[Any]  # the columns that had missing values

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
        return "\n".join(self._lines(self.root))

    def _lines(self, node: Node) -> list[str]:
        if node.left is None or node.right is None:
            return [f"column {node.arm}"]
        column, category = _features(self.columns, self.categories)[node.feature]
        label = column if isinstance(column, str) else f"x[{column}]"
        if category is None:
            condition, met, otherwise = self._at_most(column, label, node.threshold), node.left, node.right
        else:
            condition, met, otherwise = f"{label} == {category!r}", node.right, node.left
        first, second = ([f"  {line}" for line in self._lines(child)] for child in (met, otherwise))
        return [f"if {condition}:", *first, "else:", *second]

    def _at_most(self, column: Any, label: str, threshold: float) -> str:
        """The condition for going left, for numbers or ordered categories."""
        ordered = self.categories.get(column)
        missing = f"{label} is missing"
        if threshold == -np.inf or (ordered is not None and threshold < 0):
            return missing
        highest = in_full(threshold) if ordered is None else repr(ordered.categories.tolist()[int(threshold)])
        condition = f"{label} <= {highest}"
        return f"{condition} or {missing}" if column in self.incomplete else condition


def _tables(covariates: Any, scores: Any) -> tuple[pd.DataFrame, Floats]:
    refusal = InputError("scores must be a table of finite numbers with one row for each row of the covariates.")
    try:
        frame = pd.DataFrame(covariates, copy=False)
    except (TypeError, ValueError):
        raise InputError("covariates must be a DataFrame, or an array with a row for each unit.") from None
    try:
        gains = np.asarray(scores, float)
    except (TypeError, ValueError):
        raise refusal from None
    if frame.empty or gains.ndim != 2 or len(gains) != len(frame) or not gains.size or not np.isfinite(gains).all():
        raise refusal
    return frame.infer_objects(), gains


def _categories(frame: pd.DataFrame) -> dict[Any, pd.CategoricalDtype]:
    """The levels of each column that is not numbers."""
    categories = {}
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "mM":
            cause = f"The covariate '{name}' holds dates or durations."
            raise InputError(cause, "Turn it into a number, such as days.")
        if not pd.api.types.is_numeric_dtype(dtype):
            levels = categories[name] = frame[name].astype("category").dtype
            if len(levels.categories) > MOST_CATEGORIES and not levels.ordered:
                raise InputError(f"The covariate '{name}' has more than {MOST_CATEGORIES} categories.")
    return categories


def _features(columns: list[Any], categories: dict[Any, pd.CategoricalDtype]) -> list[tuple[Any, Any]]:
    """For each column of `_matrix`: its covariate, and the category that it marks, or None if it holds values."""
    features: list[tuple[Any, Any]] = []
    for column in columns:
        kind = categories.get(column)
        marked = [None] if kind is None or kind.ordered else kind.categories.tolist()
        features += [(column, category) for category in marked]
    return features


def _matrix(covariates: Any, columns: list[Any], categories: dict[Any, pd.CategoricalDtype]) -> Any:
    """Numbers as they are, ordered categories as ranks, and other categories as one 0/1 column each."""
    if not categories and np.asarray(covariates).dtype.kind in "iuf":
        return np.asarray(covariates).reshape(len(covariates), len(columns))
    parts = []
    for name, column in pd.DataFrame(covariates).set_axis(columns, axis=1).items():
        kind = categories.get(name)
        if kind is not None:
            codes = kind.categories.get_indexer(column)[:, None]
            parts.append(codes if kind.ordered else codes == np.arange(len(kind.categories)))
        elif pd.to_numeric(column, errors="coerce").count() < column.count():
            raise InputError(f"The covariate '{name}' must be numbers, as it was when the tree was fitted.")
        else:
            parts.append(column.to_numpy(float, na_value=np.nan)[:, None])
    return np.hstack(parts).astype(float)


@validated
def policy_tree(covariates: Any, scores: Any, depth: int = 2, min_leaf: int = 1) -> PolicyTree:
    """Find the tree of splits on the covariates whose chosen arms have the highest total score.

    The search is exact. One that would take more than about ten seconds is made on bins, with a warning.

    Args:
        covariates: A DataFrame or array (row, covariate). Missing values go left, and text splits one category off.
        scores: A DataFrame or array (row, arm): what each arm is worth for each row, such as doubly robust scores.
        depth: 1, 2 or 3.
        min_leaf: The fewest rows that a leaf may hold.

    Returns:
        A PolicyTree. It prints as its rules, and `predict(covariates)` gives each row's arm.

    Example:
        >>> import fieldwave, pandas as pd
        >>> people = pd.DataFrame({"age": [20, 30, 60, 70]})
        >>> fieldwave.policy_tree(people, [[1, 0], [1, 0], [0, 1], [0, 1]], depth=1)
        if age <= 30:
          column 0
        else:
          column 1
    """
    frame, gains = _tables(covariates, scores)
    if depth not in (1, 2, 3) or min_leaf < 1:
        raise InputError("depth is 1, 2 or 3, and min_leaf is at least 1.")
    categories = _categories(frame)
    x = _matrix(frame, list(frame), categories)
    root, bins = fit_tree(x, gains, depth, min_leaf)
    if bins:
        warnings.warn(f"The exact search was too large, so each covariate was cut into {bins} bins.", stacklevel=2)
    total = float(np.take_along_axis(gains, root.predict(x)[:, None], 1).sum())
    incomplete = list(frame.columns[frame.isna().any()])
    return PolicyTree(root, total, bins, list(frame), isinstance(covariates, pd.DataFrame), categories, incomplete)
