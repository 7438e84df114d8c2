"""Whole counts for a table of expected counts, unbiased in every cell and within every capacity.

Dependent rounding (Gandhi, Khuller, Parthasarathy and Srinivasan 2006) on the network profile → arm → group → sink.
Amounts are integers, in billionths of a unit. docs/draw.md is the specification.

An edge runs from its tail node to its head node, and its flow is the expected count along it. The edge is fractional
while that is not a whole number of units. Pushing flow around a cycle of fractional edges keeps every node's balance,
and makes at least one of those edges whole.
"""

import numpy as np
from numba import njit

from fieldwave.methods.arrays import Ints
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import Words, stream
from fieldwave.methods.draw.weights import TOTAL

NO_EDGE = -1


def counts_within(key: bytes, expected: Ints, capacity: Capacity) -> Ints:
    """Round `expected` (profile, arm). Each cell, arm and group ends at one of its two nearest whole numbers."""
    profiles, arms = expected.shape
    groups = len(capacity.shared)
    by_arm = expected.sum(0)
    by_group = np.array([by_arm[capacity.group == group].sum() for group in range(groups)])
    profile, arm = np.nonzero(expected % TOTAL)  # the fractional cells

    # Nodes are numbered in this order: arms, groups, the sink, profiles.
    first_group = arms
    sink = arms + groups
    first_profile = sink + 1
    nodes = first_profile + profiles
    # Edges are in this order: each arm to its group, each group to the sink, each fractional cell's profile to its arm.
    tail = np.concatenate([np.arange(sink), first_profile + profile])
    head = np.concatenate([first_group + capacity.group, np.full(groups, sink), arm])
    flow = np.concatenate([by_arm, by_group, expected[profile, arm]])
    limit = np.concatenate([capacity.own, capacity.shared]).astype(np.int64) * TOTAL  # of the arms' and groups' edges

    words = stream(key, "rounding", len(flow))
    _cancel_cycles(tail, head, flow, limit, words, nodes)
    counts = expected // TOTAL
    counts[profile, arm] = flow[len(limit) :] // TOTAL
    return counts


@njit(cache=True)
def _cancel_cycles(tail: Ints, head: Ints, flow: Ints, limit: Ints, words: Words, nodes: int) -> None:
    """Add the fractional edges to a forest in order. An edge that closes a cycle has flow pushed around that cycle."""
    parent_edge = np.full(nodes, NO_EDGE)
    # For each step around the current cycle:
    cycle = np.empty(nodes + 1, np.int64)  # the edge
    sign = np.empty(nodes + 1, np.int64)  # 1 if the step runs from its tail to its head, and -1 if against it
    child = np.empty(nodes + 1, np.int64)  # the node whose parent edge it is
    for edge in range(len(flow)):
        if flow[edge] % TOTAL == 0:
            continue
        _make_root(tail[edge], parent_edge, tail, head)

        # Walk along the new edge, and then up to the root of its head's tree.
        cycle[0] = edge
        sign[0] = 1
        length = 1
        node = head[edge]
        while parent_edge[node] != NO_EDGE:
            above = parent_edge[node]
            cycle[length] = above
            sign[length] = 1 if tail[above] == node else -1
            child[length] = node
            length += 1
            node = tail[above] + head[above] - node  # the edge's other end

        if node == tail[edge]:
            push = _push(cycle, sign, length, flow, limit, words[edge])
            for step in range(length):
                flow[cycle[step]] += sign[step] * push
                if step > 0 and flow[cycle[step]] % TOTAL == 0:
                    parent_edge[child[step]] = NO_EDGE
        if flow[edge] % TOTAL != 0:
            parent_edge[tail[edge]] = edge


@njit(inline="always")
def _make_root(node: int, parent_edge: Ints, tail: Ints, head: Ints) -> None:
    """Reverse the path from `node` to the root of its tree."""
    below = NO_EDGE
    while True:
        above = parent_edge[node]
        parent_edge[node] = below
        if above == NO_EDGE:
            break
        node = tail[above] + head[above] - node
        below = above


@njit(inline="always")
def _push(cycle: Ints, sign: Ints, length: int, flow: Ints, limit: Ints, word: np.uint64) -> int:
    """How much flow to push around a cycle; a negative amount goes backward.

    The push is as far as makes some edge whole. Its direction is drawn so that the expected push is 0, unless an edge
    is over its limit: the first such edge is lowered.
    """
    forward = TOTAL
    backward = TOTAL
    forced = 0
    for step in range(length):
        edge = cycle[step]
        fraction = flow[edge] % TOTAL
        if sign[step] > 0:
            forward = min(forward, TOTAL - fraction)
            backward = min(backward, fraction)
        else:
            forward = min(forward, fraction)
            backward = min(backward, TOTAL - fraction)
        if forced == 0 and edge < len(limit) and flow[edge] > limit[edge]:
            forced = -sign[step]
    if forced != 0:
        return forward if forced > 0 else -backward
    point = np.int64(word % np.uint64(forward + backward))
    return forward if point < backward else -backward
