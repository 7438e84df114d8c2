"""Learning a policy from doubly robust scores (after Athey, Byambadalai et al. 2022), and putting it in words."""

from dataclasses import dataclass, replace

import numpy as np

from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.covariates import UNKNOWN, Codes, Covariate, in_full
from fieldwave.methods.draw.keys import stream
from fieldwave.methods.policies.tree import Node, fit_tree

TREES, DEPTH, MIN_LEAF = 40, 2, 50
BAGGED_STEP, FINAL_STEP = 4, 2  # of a numeric covariate's 32 bins, so many are merged


def splittable(codebook: list[Covariate], codes: Codes, step: int = 1) -> Ints:
    """Columns for trees: an ordered covariate's codes, and a 0/1 column for each category."""
    columns = [np.empty((len(codes), 0), np.int64)]
    for covariate, code in zip(codebook, codes.T.astype(np.int64), strict=True):
        if covariate.kind == "categorical":
            columns.append(code[:, None] == np.arange(len(covariate.levels)))
        else:
            merged = step if len(covariate.cuts) > 8 else 1
            columns.append((code // merged * merged + (merged - 1))[:, None])  # the highest code that each bin holds
    return np.hstack(columns)


def _exact(scores: Floats) -> Floats:
    """Whole numbers add up exactly, so ties between trees break alike on every machine."""
    centred = scores - scores.mean(1, keepdims=True)
    return np.asarray(np.rint(centred / (centred.std() or 1) * 4096))


def bagged_trees(x: Ints, scores: Floats, trees: int = TREES, depth: int = DEPTH) -> list[Node]:
    """Trees on bootstrap resamples. The resamples are public and fixed, so the votes depend on the data alone."""
    scores = _exact(scores)
    picks = (stream(b"", f"resample {tree}", len(x)) % np.uint64(len(x)) for tree in range(trees))
    return [
        fit_tree(x, scores * np.bincount(each.astype(np.int64), minlength=len(x))[:, None], depth)[0] for each in picks
    ]


def votes(trees: list[Node], x: Ints, arms: int) -> Floats:
    shares = np.zeros((len(x), arms))
    for tree in trees:
        shares[np.arange(len(x)), tree.predict(x)] += 1 / len(trees)
    return shares


@dataclass(frozen=True)
class Policy:
    """A tree over `splittable` columns, whose leaves are positions among the design's arms, and its rival."""

    tree: Node
    best_arm: int

    def assign(self, codebook: list[Covariate], codes: Codes) -> Ints:
        return self.tree.predict(splittable(codebook, codes))


@dataclass(frozen=True)
class LearnedPolicy(Policy):
    """A policy as a report gives it, with all that is needed to apply it to a new roster."""

    rules: list[str]  # in words, one for each leaf
    arms: list[str]
    codebook: list[Covariate]
    tested_on: str
    tested_units: int
    evaluation_phase: bool
    cluster: str = ""  # "cluster" or "household", if it chooses one arm for each of those


def learn_policy(
    codebook: list[Covariate], codes: Codes, scores: Floats, wave: Ints, active: Ints, min_leaf: int = MIN_LEAF
) -> Policy:
    """Drop the arms that bagged trees favour least, choose the depth on later waves, and fit the tree to all."""
    scores = _exact(scores[:, active])
    x = splittable(codebook, codes, FINAL_STEP)
    coarse = splittable(codebook, codes, BAGGED_STEP)
    best = int(scores.sum(0).argmax())
    favour = votes(bagged_trees(coarse, scores), coarse, len(active)).mean(0)
    kept = np.union1d(np.argsort(-favour, kind="stable")[: max(4, len(active) // 2)], [best])
    early = wave <= wave[2 * len(wave) // 3] - 1 if wave[0] < wave[2 * len(wave) // 3] else np.arange(len(wave)) % 3 > 0
    scores, depth = scores[:, kept], 1
    if early.any() and not early.all():
        depths = range(1, 3 + (x.shape[1] <= 40))
        chosen = (fit_tree(x[early], scores[early], each, min_leaf)[0].predict(x[~early]) for each in depths)
        earned = [np.take_along_axis(scores[~early], arms[:, None], 1) for arms in chosen]
        for deeper in depths[1:]:  # by half a standard error, or noise would pick the deepest as often as not
            lead = earned[deeper - 1] - earned[depth - 1]
            depth = deeper if lead.sum() > np.sqrt(np.square(lead).sum()) / 2 else depth
    return Policy(_relabelled(fit_tree(x, scores, depth, min_leaf)[0], active[kept]), int(active[best]))


def _relabelled(node: Node, arms: Ints) -> Node:
    if node.left is None or node.right is None:
        return Node(int(arms[node.arm]))
    return replace(node, left=_relabelled(node.left, arms), right=_relabelled(node.right, arms))


Reach = dict[int, set[int]]  # for the covariates asked about so far, the codes that get here


def branches(codebook: list[Covariate], node: Node, reach: Reach) -> list[tuple[Node, Reach]]:
    """A split's children and who reaches them, with the covariate that it asks about last. A leaf has none."""
    if node.left is None or node.right is None:
        return []
    columns = [
        (j, level)
        for j, each in enumerate(codebook)
        for level in (range(len(each.levels)) if each.kind == "categorical" else [None])
    ]
    index, level = columns[node.feature]
    codes = reach.get(index, set(range(UNKNOWN, len(codebook[index].levels or codebook[index].values))))
    right = {code for code in codes if (code > node.threshold if level is None else code == level)}
    others = {j: each for j, each in reach.items() if j != index}
    return [(node.left, others | {index: codes - right}), (node.right, others | {index: right})]


def in_words(covariate: Covariate, codes: set[int]) -> str:
    """The condition that exactly the people with these codes meet."""
    name = covariate.name
    known = sorted(codes - {UNKNOWN})
    if covariate.kind == "categorical" and UNKNOWN in codes:  # which holds the rare and new categories too
        excluded = [level for code, level in enumerate(covariate.levels) if code not in codes]
        return f"{name} is " + " and ".join(f"not {level}" for level in excluded)
    unknown = ["unknown"] if UNKNOWN in codes else []
    if covariate.kind != "numeric" or not known:
        return f"{name} is " + " or ".join([*(covariate.levels[code] for code in known), *unknown])
    cuts = covariate.cuts
    low = f"above {in_full(cuts[known[0] - 1])}" if known[0] else ""
    high = f"at most {in_full(cuts[known[-1]])}" if known[-1] < len(cuts) else ""
    return f"{name} is " + " or ".join([" and ".join(filter(None, [low, high])) or "known", *unknown])


def rules_in_words(codebook: list[Covariate], node: Node, arms: list[str], reach: Reach) -> list[str]:
    if children := branches(codebook, node, reach):
        return [rule for child, narrower in children for rule in rules_in_words(codebook, child, arms, narrower)]
    conditions = ", and ".join(in_words(codebook[index], codes) for index, codes in reach.items())
    return [f"{f'If {conditions}' if reach else 'Everyone'}: {arms[node.arm]}"]
