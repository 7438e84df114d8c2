import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fieldwave
from fieldwave.methods.policies import tree


def brute_force(x, scores, depth, min_leaf):
    best = scores.sum(0).max()
    for column in x.T if depth else ():
        for threshold in np.unique(column):
            left = column <= threshold
            if min(left.sum(), (~left).sum()) >= min_leaf:
                best = max(best, sum(brute_force(x[side], scores[side], depth - 1, min_leaf) for side in (left, ~left)))
    return best


def leaf_sizes(node, x):
    if node.left is None:
        return [len(x)]
    right = x[:, node.feature] > node.threshold
    return leaf_sizes(node.left, x[~right]) + leaf_sizes(node.right, x[right])


@pytest.mark.parametrize(("depth", "bisection"), [(1, False), (2, False), (2, True), (3, False)])
@given(seed=st.integers(0, 10**6), rows=st.integers(1, 30), levels=st.integers(1, 30), min_leaf=st.integers(1, 5))
def test_trees_match_brute_force(depth, bisection, seed, rows, levels, min_leaf):
    random = np.random.default_rng(seed)
    x, scores = (
        random.integers(min(levels, 4) if depth == 3 else levels, size=(rows, 3)) / 2,
        random.normal(size=(rows, 3)),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "HISTOGRAM_CELLS", 0 if bisection else 1e9)
        found = fieldwave.policy_tree(x, scores, depth, min_leaf)
    assert found.value == pytest.approx(brute_force(x, scores, depth, min_leaf))
    assert min(leaf_sizes(found.root, x)) >= min(min_leaf, rows)


@pytest.mark.parametrize(("case", "depth", "best"), [("AB", 2, 1513.8179), ("AB", 3, 1523.9480), ("C", 2, 1427.6528)])
def test_reference_optima(shared, case, depth, best):
    x, scores = (pd.read_csv(shared / "trees" / f"{case}_{part}.csv") for part in ("X", "scores"))
    chosen = fieldwave.policy_tree(x, scores, depth=depth).predict(x)
    assert scores.to_numpy()[np.arange(len(x)), chosen].sum() == pytest.approx(best, abs=5e-5)


def test_missing_values_categories_and_columns_by_name():
    frame = pd.DataFrame({"age": [20, None, 60, 30, None, 70], "town": list("aaabbb")})
    found = fieldwave.policy_tree(frame, np.eye(3)[[0, 1, 0, 2, 2, 2]])
    assert found.value == 6
    assert list(found.predict(pd.DataFrame({"town": ["b", "a", "a"], "age": [5, None, 40]}))) == [2, 1, 0]
    assert "town ==" in repr(found)
    with pytest.raises(fieldwave.InputError, match="lack the column 'town'"):
        found.predict(frame[["age"]])


def test_a_search_that_is_too_large_is_binned_or_refused(monkeypatch):
    random = np.random.default_rng(0)
    x = random.random((2000, 3))
    monkeypatch.setattr(tree, "BUDGET", 1e7)
    with pytest.warns(UserWarning, match="cut into 33 bins"):
        assert fieldwave.policy_tree(x, np.eye(2)[(x[:, 0] > 0.5) * 1], depth=3).value > 1950
    with pytest.raises(fieldwave.InputError, match="too large to search"):
        fieldwave.policy_tree(random.random((2000, 100)), np.ones((2000, 2)), depth=3)
