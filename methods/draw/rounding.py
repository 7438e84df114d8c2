"""Whole counts for a table of expected counts, unbiased in every cell and within every capacity.

Dependent rounding (Gandhi, Khuller, Parthasarathy and Srinivasan 2006) on the network profile → arm → group → sink.
Amounts are integers, in billionths of a unit. docs/draw.md is the specification.
"""

import numpy as np
from numba import njit

from fieldwave.methods.arrays import Ints
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import Words, stream
from fieldwave.methods.draw.weights import TOTAL


def counts_within(key: bytes, expected: Ints, capacity: Capacity) -> Ints:
    """Round `expected` (profile, arm). Each cell, arm and group ends at one of its two nearest whole numbers."""
    profiles, arms = expected.shape
    groups, by_arm = len(capacity.shared), expected.sum(0)
    by_group = np.array([by_arm[capacity.group == group].sum() for group in range(groups)])
    row, column = np.nonzero(expected % TOTAL)
    # Nodes: arms, groups, the sink, profiles.
    tail = np.concatenate([np.arange(arms + groups), arms + groups + 1 + row])
    head = np.concatenate([arms + capacity.group, np.full(groups, arms + groups), column])
    flow = np.concatenate([by_arm, by_group, expected[row, column]])
    limit = np.concatenate([capacity.own, capacity.shared]).astype(np.int64) * TOTAL
    _cancel_cycles(tail, head, flow, limit, stream(key, "rounding", len(flow)), arms + groups + 1 + profiles)
    counts = expected // TOTAL
    counts[row, column] = flow[arms + groups :] // TOTAL
    return counts


@njit(cache=True)
def _cancel_cycles(tail: Ints, head: Ints, flow: Ints, limit: Ints, words: Words, nodes: int) -> None:
    """Add the fractional edges to a forest in order. An edge that closes a cycle has flow pushed around that cycle."""
    up = np.full(nodes, -1)  # the edge from each node to its parent
    cycle = np.empty(nodes + 1, np.int64)
    sign = np.empty(nodes + 1, np.int64)
    child = np.empty(nodes + 1, np.int64)
    for edge in range(len(flow)):
        if flow[edge] % TOTAL == 0:
            continue
        node, carried = tail[edge], -1
        while True:  # make the edge's tail the root of its tree
            above, up[node] = up[node], carried
            if above < 0:
                break
            node, carried = tail[above] + head[above] - node, above
        cycle[0], sign[0], length, node = edge, 1, 1, head[edge]
        while up[node] >= 0:
            above = up[node]
            cycle[length] = above
            sign[length] = 1 if tail[above] == node else -1
            child[length] = node
            length, node = length + 1, tail[above] + head[above] - node
        if node == tail[edge]:
            forward, backward, forced = TOTAL, TOTAL, 0
            for i in range(length):
                part = flow[cycle[i]] % TOTAL
                forward = min(forward, TOTAL - part if sign[i] > 0 else part)
                backward = min(backward, part if sign[i] > 0 else TOTAL - part)
                if forced == 0 and cycle[i] < len(limit) and flow[cycle[i]] > limit[cycle[i]]:
                    forced = -sign[i]
            ahead = forced > 0 if forced else np.int64(words[edge] % np.uint64(forward + backward)) < backward
            for i in range(length):
                flow[cycle[i]] += sign[i] * (forward if ahead else -backward)
                if i and flow[cycle[i]] % TOTAL == 0:
                    up[child[i]] = -1
        if flow[edge] % TOTAL:
            up[tail[edge]] = edge
