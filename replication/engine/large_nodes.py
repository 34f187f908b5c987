"""The split search in a large node: exact, although most rows are never sorted.

Rows are added into bins of neighbouring codes, which gives the gain at every edge between bins and a bound on
the gain inside each. Only the few bins whose bound reaches the best gain so far are opened and searched.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64
from numpy.typing import NDArray

from replication.compiled.intrinsics import bit_length, trailing_zeros
from replication.compiled.jit import inlined, step
from replication.compiled.lane_memory import LaneTable, Packed, gather, load, new_table, store
from replication.compiled.lanes import (
    WIDTH,
    as_bits,
    filled,
    lane_numbers,
    larger,
    largest,
    smaller,
    smallest,
    where,
)
from replication.compiled.sorting import RadixSpace, key_of, new_radix_space, place_of, radix_sort
from replication.engine.gains import UNDISCOUNTED, Node, Split, better, gain_bounds, gains
from replication.engine.rows import Rows, eight_rows

_MOST_BINS = 1024
_ONE = np.uint64(1)
_CANDIDATE, _LOWEST, _HIGHEST, _SHIFT, _FIRST_BIN, _EDGES, _CODES_AT, _BINS_AT = range(8)


class BinSpace(NamedTuple):
    codes: NDArray[np.int32]
    """The codes of the node's rows, in one candidate after another."""
    bins: NDArray[np.int32]
    extremes: LaneTable
    layout: LaneTable
    """A row for each candidate that varies in the node: its range of codes, log2 of its bins' width, and
    where its part of `sums`, and of `codes` and `bins`, begins."""
    sums: LaneTable
    opened: NDArray[np.uint8]
    places: NDArray[np.uint32]
    """The rows in opened bins."""
    sorted: RadixSpace
    cuts: LaneTable
    cut_codes: NDArray[np.uint32]


def new_bin_space(rows: int) -> BinSpace:
    bins = WIDTH * (_MOST_BINS + 2 * WIDTH)
    return BinSpace(
        new_table(rows + WIDTH).ravel(),
        new_table(rows + WIDTH).ravel(),
        new_table(2 * WIDTH),
        new_table(WIDTH),
        new_table(bins),
        np.zeros(bins, np.uint8),
        np.empty(rows + 1, np.uint32),
        new_radix_space(rows),
        new_table(rows + WIDTH),
        np.empty(rows, np.uint32),
    )


@inlined
def _lay_out_bins(codes: Packed, rows: Rows, columns: NDArray[np.int32], space: BinSpace) -> int:
    """Fetch the codes, choose and clear the bins, and count the candidates that vary in the node."""
    size, extremes = len(rows), space.extremes
    stride = (size + WIDTH - 1) & -WIDTH
    for which in range(WIDTH):
        store(extremes, 2 * which, filled(2**30))
        store(extremes, 2 * which + 1, filled(0))
    for place in range(0, size, WIDTH):
        eight = eight_rows(rows, place)
        for which in range(len(columns)):
            code = gather(codes, eight, columns[which])
            store(space.codes, which * stride + place, code)
            store(extremes, 2 * which, smaller(load(extremes, 2 * which), code))
            store(extremes, 2 * which + 1, larger(load(extremes, 2 * which + 1), code))

    # Noise moves a sum by about √rows, so bins of about that many rows keep the bounds tight.
    wanted = min(int((4 if len(columns) > 2 else 8) * np.sqrt(size)), _MOST_BINS // 2)
    varying = used = 0
    for which in range(len(columns)):
        lowest, highest = smallest(load(extremes, 2 * which)), largest(load(extremes, 2 * which + 1))
        span = highest - lowest
        shift = bit_length(span // wanted) * (span >= 2 * wanted)
        edges = ((span + (1 << shift) - 1) >> shift) + 1
        layout = space.layout[uint64(varying)]
        layout[_CANDIDATE], layout[_LOWEST], layout[_HIGHEST], layout[_SHIFT] = which, lowest, highest, shift
        layout[_FIRST_BIN], layout[_EDGES] = used, edges
        layout[_CODES_AT], layout[_BINS_AT] = which * stride, varying * stride
        varying += span > 0
        used += (edges + 1) * (span > 0)
    for index in range(used):
        store(space.sums, index, filled(0))
    return varying


@inlined
def _fill_bins(size: int, labels: LaneTable, varying: int, space: BinSpace) -> None:
    """The lowest and the highest code get bins of their own, since data often pile up there."""
    sums, bins = space.sums, space.bins
    stride = (size + WIDTH - 1) & -WIDTH
    for which in range(varying):
        layout = space.layout[which]
        start, highest, shift = layout[_CODES_AT], layout[_HIGHEST], layout[_SHIFT]
        offset, first_bin, last_bin = (1 << shift) - 1 - layout[_LOWEST], layout[_FIRST_BIN], layout[_EDGES]
        for place in range(0, size, WIDTH):
            code = load(space.codes, start + place)
            store(
                bins,
                which * stride + place,
                where(code < highest, (code + offset) >> shift, last_bin) + first_bin,
            )
    store(labels, size, filled(0))
    # Columns take turns, because an addition must wait for the last one to the same bin.
    for place in range(0, size, 2):
        label, next_label = load(labels, place), load(labels, place + 1)
        for which in range(varying):
            at = uint64(which * stride + place)
            index, next_index = bins[at], bins[at + _ONE]
            store(sums, index, load(sums, index) + label)
            store(sums, next_index, load(sums, next_index) + next_label)


@inlined
def _best_of(sums: LaneTable, first: int, count: int, node: Node) -> tuple[np.float32, int]:
    """The highest gain among `count` rows of left sums, and the first row that has it."""
    top_gain, top_index = filled(0.0), filled(0)
    for start in range(0, count, WIDTH):
        index = lane_numbers() + start
        gain = where(index < count, gains(sums, first + start, node), 0)
        top_index = where(gain > top_gain, index, top_index)
        top_gain = larger(gain, top_gain)
    gain = largest(top_gain)
    return gain, smallest(where(top_gain == gain, top_index, count))


@inlined
def _open_bins(layout: NDArray[np.int32], node: Node, gain: np.float32, space: BinSpace) -> bool:
    """Mark the bins in which a split might reach `gain`. False if there are none."""
    first, inner = layout[_FIRST_BIN], layout[_EDGES] - 1
    found = False
    for start in range(0, inner, WIDTH):
        edge = first + start
        promising = (gain_bounds(space.sums, edge, node) >= gain) & (lane_numbers() + start < inner)
        if as_bits(promising):
            bits = as_bits(promising & node.limits.admit_children(space.sums, edge + 1, edge))
            while bits:
                space.opened[uint64(edge + 1) + trailing_zeros(bits)] = 1
                bits &= bits - _ONE
                found = True
    return found


@inlined
def _sort_open_rows(layout: NDArray[np.int32], size: int, space: BinSpace) -> int:
    """Sort the rows of the opened bins by code, count them, and close the bins."""
    bins, count = space.bins[layout[_BINS_AT] :], uint64(0)
    for place in range(uint64(size)):
        space.places[count] = place
        count += space.opened[uint32(bins[place])]
    radix_sort(space.codes[layout[_CODES_AT] :], space.places[:count], int64(layout[_HIGHEST]), space.sorted)
    for index in range(uint64(layout[_FIRST_BIN]), uint64(layout[_FIRST_BIN] + layout[_EDGES])):
        space.opened[index] = 0
    return int64(count)


@inlined
def _list_cuts(layout: NDArray[np.int32], labels: LaneTable, open_rows: int, space: BinSpace) -> int:
    """Walk up the sorted rows, listing the left sums of a cut after each code."""
    count, current_bin, current_code, left = 0, 0, -1, filled(0)
    for which in range(open_rows):
        entry = space.sorted.entries[which]
        code, place = int64(key_of(entry)), space.places[place_of(entry)]
        own_bin = space.bins[uint64(layout[_BINS_AT] + place)]
        if own_bin != current_bin:
            current_bin, left = own_bin, load(space.sums, own_bin - 1)
        left = left + load(labels, place)
        count, current_code = count + (code != current_code), code
        store(space.cuts, count - 1, left)
        space.cut_codes[uint64(count - 1)] = code
    return count


@step
def search_by_bins(
    codes: Packed,
    rows: Rows,
    labels: LaneTable,
    node: Node,
    columns: NDArray[np.int32],
    first_candidate: int,
    best: Split,
    scores: NDArray[np.float32],
    discounts: NDArray[np.int32],
    space: BinSpace,
) -> Split:
    """Improve on `best` with up to eight columns, and score each by its best edge."""
    sums = space.sums
    varying = _lay_out_bins(codes, rows, columns, space)
    _fill_bins(len(rows), labels, varying, space)
    for which in range(varying):
        layout = space.layout[which]
        first, candidate = layout[_FIRST_BIN], first_candidate + layout[_CANDIDATE]
        left = filled(0)
        for index in range(first, first + layout[_EDGES]):
            left = left + load(sums, index)
            store(sums, index, left)
        gain, edge = _best_of(sums, int64(first), int64(layout[_EDGES]), node)
        scores[candidate] = gain * np.float32(discounts[columns[layout[_CANDIDATE]]] / UNDISCOUNTED)
        code = min(layout[_LOWEST] + (edge << layout[_SHIFT]), layout[_HIGHEST] - 1)
        best = better(best, scores[candidate], candidate, code)
    for which in range(varying):
        layout = space.layout[which]
        discount = np.float32(discounts[columns[layout[_CANDIDATE]]] / UNDISCOUNTED)
        if layout[_SHIFT] > 0 and _open_bins(layout, node, best.gain / discount, space):
            open_rows = _sort_open_rows(layout, len(rows), space)
            gain, cut = _best_of(space.cuts, int64(0), _list_cuts(layout, labels, open_rows, space), node)
            best = better(best, gain * discount, first_candidate + layout[_CANDIDATE], space.cut_codes[cut])
    return best
