"""The split search in a small node: sort eight candidates side by side, then try every threshold.

A sorting network makes the same comparisons whatever the values, so all lanes can share them.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.compiled.intrinsics import trailing_zeros
from replication.compiled.jit import inlined
from replication.compiled.lane_memory import LaneTable, Packed, gather, load, new_table, store
from replication.compiled.lanes import WIDTH, as_bits, filled, lane, larger, largest, smaller, where
from replication.engine.gains import Node, Split, better, gains
from replication.engine.rows import Rows

MOST_ROWS = 64
_PLACE_BITS = 6
"""A sort key is a code followed by this many bits for the row's place in the node."""


class SortSpace(NamedTuple):
    comparisons: NDArray[np.uint8]
    network_starts: NDArray[np.int64]
    keys: LaneTable
    sums: LaneTable


def new_sort_space() -> SortSpace:
    return SortSpace(*_networks(), new_table(MOST_ROWS), new_table(WIDTH))


def merge_exchange(size: int) -> list[tuple[int, int]]:
    """The pairs that Batcher's network compares to sort `size` items (Knuth, TAOCP 5.2.2, algorithm M)."""
    pairs = []
    powers = [1 << bit for bit in reversed(range(max(size - 1, 0).bit_length()))]
    for p in powers:
        for distance, remainder in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            pairs += [(i, i + distance) for i in range(size - distance) if i & p == remainder]
    return pairs


@cache
def _networks() -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    networks = [np.array(merge_exchange(size), np.uint8).reshape(-1, 2) for size in range(MOST_ROWS + 1)]
    return np.concatenate(networks), np.cumsum([0, *map(len, networks)])


@inlined
def search_by_sorting(
    codes: Packed, rows: Rows, labels: LaneTable, node: Node, columns: Any, space: SortSpace
) -> tuple[Any, Any]:
    """The best gain in each of eight columns, and the highest code that its split sends left."""
    keys, sums, size = space.keys, space.sums, len(rows)
    for place in range(size):
        store(keys, place, (gather(codes, rows[place], columns) << _PLACE_BITS) + place)
    for pair in range(uint64(space.network_starts[size]), uint64(space.network_starts[size + 1])):
        first, second = space.comparisons[pair, 0], space.comparisons[pair, 1]
        one, other = load(keys, first), load(keys, second)
        store(keys, first, smaller(one, other))
        store(keys, second, larger(one, other))

    for column in range(WIDTH):
        store(sums, column, filled(0))
    top_gain, top_code = filled(0.0), filled(0)
    least_rows = node.limits.least_rows
    for place in range(size - least_rows):
        for column in range(WIDTH):
            store(sums, column, load(sums, column) + load(labels, keys[place, column] & (MOST_ROWS - 1)))
        if place + 1 >= least_rows:
            code = load(keys, place) >> _PLACE_BITS
            gain = where(code < load(keys, place + 1) >> _PLACE_BITS, gains(sums, int64(0), node), 0)
            top_code = where(gain > top_gain, code, top_code)
            top_gain = larger(gain, top_gain)
    return top_gain, top_code


@inlined
def best_lane(best: Split, top_gain: Any, top_code: Any, first_candidate: int) -> Split:
    gain = largest(top_gain)
    winner = int64(trailing_zeros(as_bits(top_gain == gain)))
    return better(best, gain, first_candidate + winner, lane(top_code, winner))
