"""The split search in a small node: sort the rows, then try every threshold.

A sorting network makes the same comparisons whatever the values, so eight candidates can share them, one in each lane.
That wastes lanes if there are few candidates. Each is then ranked on its own, with a row in each lane.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.compiled.intrinsics import COMPARED_AT_ONCE, count_below, trailing_zeros
from replication.compiled.jit import inlined, step
from replication.compiled.lane_memory import LaneTable, Packed, gather, keep_rolled, load, new_table, store
from replication.compiled.lanes import (
    WIDTH,
    as_bits,
    filled,
    lane,
    lane_numbers,
    larger,
    largest,
    smaller,
    smallest,
    where,
)
from replication.engine.gains import Node, Split, better, gains
from replication.engine.rows import Rows, eight_rows, within

MOST_ROWS = 64
_PLACE_BITS = 6
"""A sort key is a code followed by this many bits for the row's place in the node."""
_PADDING = 2**31 - 1


class SortSpace(NamedTuple):
    comparisons: NDArray[np.uint8]
    network_starts: NDArray[np.int64]
    keys: LaneTable
    sums: LaneTable
    column_keys: NDArray[np.int32]
    sorted_keys: NDArray[np.int32]


def new_sort_space() -> SortSpace:
    keys = (np.zeros(MOST_ROWS + WIDTH, np.int32) for _ in range(2))
    return SortSpace(*_networks(), new_table(MOST_ROWS), new_table(MOST_ROWS), *keys)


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


@step
def _rank_column(codes: Packed, rows: Rows, labels: LaneTable, column: int, space: SortSpace) -> None:
    """Sort one column's keys, and add up the labels in their order. A key's slot is the number of keys below it."""
    keys, size = space.column_keys, len(rows)
    for place in range(0, MOST_ROWS, WIDTH):
        store(keys, place, filled(_PADDING))
    for place in range(0, size, WIDTH):
        key = (gather(codes, eight_rows(rows, place), column) << _PLACE_BITS) + lane_numbers() + place
        store(keys, place, where(within(rows, place), key, _PADDING))
    for place in range(size):
        slot = 0
        for start in range(0, size, COMPARED_AT_ONCE):
            keep_rolled()
            slot += count_below(keys, start, keys[place])
        space.sorted_keys[uint64(slot)] = keys[place]
    left = filled(0)
    for slot in range(size):
        left = left + load(labels, space.sorted_keys[slot] & (MOST_ROWS - 1))
        store(space.sums, slot, left)


@inlined
def search_by_ranking(
    codes: Packed, rows: Rows, labels: LaneTable, node: Node, column: int, space: SortSpace
) -> tuple[np.float32, int]:
    """As `search_by_sorting`, for one column."""
    _rank_column(codes, rows, labels, column, space)
    top_gain, top_code = filled(0.0), filled(0)
    for slot in range(0, len(rows) - 1, WIDTH):
        code, following = load(space.sorted_keys, slot), load(space.sorted_keys, slot + 1)
        code = code >> _PLACE_BITS
        cuts = (code < following >> _PLACE_BITS) & within(rows, slot + 1)
        gain = where(cuts, gains(space.sums, slot, node), 0)
        top_code = where(gain > top_gain, code, top_code)
        top_gain = larger(gain, top_gain)
    best = largest(top_gain)
    return best, smallest(where(top_gain == best, top_code, 2**30))
