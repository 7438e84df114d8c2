"""The assignment of units to slots that maximises their total value within capacity."""

import numpy as np

from fieldwave.methods.arrays import Floats, Ints
from fieldwave.methods.draw.capacity import Capacity
from fieldwave.methods.draw.keys import stream

EXACT_CELLS = 20_000  # so small a problem goes to the linear programming solver
PRICED_ROWS = 60_000  # prices are found on a sample of this size
TEMPERATURES = (0.4, 0.12, 0.04, 0.015)  # in standard deviations of a unit's values
CHUNK = 20_000


def assign_slots(values: Floats, capacity: Capacity) -> Ints:
    """Each row's slot, or −1 if none of its slots has room. `values` (unit, slot) is −inf where a slot is closed.

    Sinkhorn scaling (Cuturi 2013) at falling temperatures finds the slots' prices. Each unit then takes its best slot
    net of price, with fixed Gumbel noise that spreads identical units as the transport plan does.
    """
    sample = values[:: -(-len(values) // PRICED_ROWS)]
    usable = np.isfinite(sample)
    centred = np.where(usable, sample - sample.max(1, keepdims=True), 0)
    scale = float(np.sqrt(np.mean(centred.var(1, where=usable)))) or 1.0
    capacity = Capacity(capacity.arms, np.floor(capacity.own), capacity.group, np.floor(capacity.shared))
    if values.size <= EXACT_CELLS:
        return _exact(values / scale + 1e-5 * _noise(values.shape, 0), capacity)
    share = len(sample) / len(values)
    mass = min(1.0, float(capacity.total(np.asarray(usable.any(0), float))) / len(values))
    limits = capacity.scaled(share)
    prices = np.zeros(values.shape[1])
    for temperature in np.multiply(TEMPERATURES, scale):
        kernel = np.exp(np.maximum(centred / temperature, -330)) * usable
        factors = limits.multipliers(
            kernel,
            np.full(len(sample), mass),
            np.exp(np.maximum(-prices / temperature, -330)),
            150,
            1e-3 * len(sample) / len(prices),
        )
        prices = -temperature * np.log(factors)
    net = np.empty(values.shape, np.float32)
    for start in range(0, len(values), CHUNK):
        part = values[start : start + CHUNK] - prices
        net[start : start + CHUNK] = (
            part - part.max(1, keepdims=True) + temperature * _noise(part.shape, start)
        ) / scale
    return _fill(net, capacity)


def _noise(shape: tuple[int, ...], start: int) -> Floats:
    bits = stream(b"", f"ties {start}", -(-int(np.prod(shape)) // 4)).astype("<u8").view("<u2")[: np.prod(shape)]
    return np.asarray(np.asarray(-np.log(-np.log((np.arange(65536) + 0.5) / 65536)))[bits].reshape(shape))


def _exact(values: Floats, capacity: Capacity) -> Ints:
    from scipy import optimize, sparse

    unit, slot = np.nonzero(np.isfinite(values))
    groups = len(capacity.shared)
    gain = values[unit, slot] - np.where(np.isfinite(values), values, np.inf).min(1)[unit]
    rows = [
        sparse.csr_array((np.ones(len(unit)), (index, np.arange(len(unit)))), (count, len(unit)))
        for index, count in ((unit, len(values)), (slot, values.shape[1]), (capacity.group[slot], groups))
    ]
    limits = np.concatenate([np.ones(len(values)), capacity.own, capacity.shared])
    # A bonus for every unit placed makes the solver place as many as it can.
    solved = optimize.linprog(
        -gain - len(capacity.own) * (1 + gain.max()),
        sparse.vstack(rows),
        np.minimum(limits, len(values)),
        method="highs-ds",
    )
    found, chosen = np.full(len(values), -1), solved.x > 0.5
    found[unit[chosen]] = slot[chosen]
    return found


def _fill(net: np.ndarray, capacity: Capacity) -> Ints:
    """Everyone asks for their best open slot. A slot that is asked too often keeps those with most to lose."""
    found, waiting = np.full(len(net), -1), np.arange(len(net))
    while len(waiting):
        wishes = np.where(capacity.excess(np.zeros(net.shape[1])) < 0, net[waiting], -np.inf)
        slot, rows = wishes.argmax(1), np.arange(len(waiting))
        best = wishes[rows, slot].astype(float)
        wishes[rows, slot] = -np.inf
        order = np.argsort(np.maximum(wishes.max(1), -1e30) - best, kind="stable")
        order = order[np.isfinite(best[order])]
        admitted = order[_place(slot[order]) < capacity.own[slot[order]]]
        group = capacity.group[slot[admitted]]
        admitted = admitted[_place(group) < capacity.shared[group]]
        found[waiting[admitted]] = slot[admitted]
        capacity = capacity.less(np.bincount(slot[admitted], minlength=net.shape[1]).astype(float))
        waiting = waiting[np.isfinite(best) & (found[waiting] < 0)]
    return found


def _place(queue: Ints) -> Ints:
    """How many earlier entries have the same value."""
    order = np.argsort(queue, kind="stable")
    places = np.empty(len(queue), np.int64)
    places[order] = np.arange(len(queue)) - np.searchsorted(queue[order], queue[order])
    return places
