"""The split search in a large node: exact, although most rows are never sorted.

Rows are added into bins of neighbouring codes, which gives the gain at every edge between bins and a bound on
the gain inside each. Only the few bins whose bound reaches the best gain so far are opened and searched.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replication.forest.gains import Node, Split, admissible, better, gain_bounds, gains
from replication.forest.labels import Rows, Table
from replication.forest.lanes import (
    WIDTH,
    as_bits,
    filled,
    gather,
    lane_numbers,
    larger,
    largest,
    load,
    new_table,
    smaller,
    store,
    where,
)
from replication.intrinsics import trailing_zeros
from replication.jit import inlined, step

_MOST_BINS = 2048
_ONE = np.uint64(1)
_LOWEST, _HIGHEST, _SHIFT, _FIRST_BIN, _EDGES, _VARYING = range(6)


class BinSpace(NamedTuple):
    codes: Table
    """The codes of the node's rows in the eight columns."""
    bins: Table
    layout: Table
    """For each column: its range of codes, log2 of its bins' width, and where its bins lie in `sums`."""
    sums: Table
    opened: NDArray[np.uint8]
    places: NDArray[np.uint32]
    """The rows in opened bins."""
    sums_by_code: Table
    present: NDArray[np.uint64]
    """One bit for each code in an opened bin."""
    present_words: NDArray[np.uint64]
    """One bit for each word of `present` that is not zero."""
    bin_of_code: NDArray[np.uint16]
    cuts: Table
    cut_codes: NDArray[np.uint32]


def new_bin_space(rows: int, codes: int) -> BinSpace:
    bins = WIDTH * (_MOST_BINS + 2 * WIDTH)
    return BinSpace(
        new_table(rows),
        new_table(rows),
        new_table(6),
        new_table(bins),
        np.zeros(bins, np.uint8),
        np.empty(rows + 1, np.uint32),
        new_table(codes),
        np.zeros(codes // 64 + 1, np.uint64),
        np.zeros(codes // 4096 + 1, np.uint64),
        np.empty(codes, np.uint16),
        new_table(rows + WIDTH),
        np.empty(rows, np.uint32),
    )


@inlined
def _lay_out_bins(codes: NDArray[Any], rows: Rows, columns: Any, width: int, space: BinSpace) -> int:
    """Fetch the codes, choose and clear the bins, and count the columns that vary in the node."""
    layout = space.layout
    lowest, highest = filled(2**30), filled(0)
    for place in range(len(rows)):
        code = gather(codes, rows[place], columns)
        store(space.codes, place, code)
        lowest, highest = smaller(lowest, code), larger(highest, code)
    store(layout, _LOWEST, lowest)
    store(layout, _HIGHEST, highest)

    # Noise moves a sum by about √rows, so bins of about that many rows keep the bounds tight.
    wanted = min(int(4 * np.sqrt(len(rows))), _MOST_BINS // 2)
    varying = used = 0
    for column in range(WIDTH):
        span = layout[_HIGHEST, column] - layout[_LOWEST, column]
        shift = 0
        while span >> shift >= (wanted if shift else 2 * wanted):
            shift += 1
        edges = ((span + (1 << shift) - 1) >> shift) + 1
        layout[_SHIFT, column], layout[_FIRST_BIN, column], layout[_EDGES, column] = shift, used, edges
        layout[_VARYING, varying] = column
        varying += span > 0 and column < width
        used += edges + 1
    for index in range(used):
        store(space.sums, index, filled(0))
    return varying


@inlined
def _fill_bins(size: int, labels: Table, varying: int, space: BinSpace) -> None:
    """The lowest and the highest code get bins of their own, since data often pile up there."""
    layout, sums, bins = space.layout, space.sums, space.bins
    highest, shift, first_bin = load(layout, _HIGHEST), load(layout, _SHIFT), load(layout, _FIRST_BIN)
    offset = (filled(1) << shift) - 1 - load(layout, _LOWEST)
    last_bin = first_bin + load(layout, _EDGES)
    for place in range(size):
        code = load(space.codes, place)
        store(bins, place, where(code == highest, last_bin, first_bin + ((code + offset) >> shift)))
    if varying > WIDTH // 2:
        for place in range(size):
            label = load(labels, place)
            for column in range(WIDTH):
                index = bins[place, column]
                store(sums, index, load(sums, index) + label)
    else:
        for place in range(size):
            label = load(labels, place)
            for which in range(varying):
                index = bins[place, np.uint32(layout[_VARYING, which])]
                store(sums, index, load(sums, index) + label)


@inlined
def _best_of(sums: Table, first: int, count: int, node: Node) -> tuple[np.float32, int]:
    """The highest gain among `count` rows of left sums, and the first row that has it."""
    top_gain, top_index = filled(0.0), filled(0)
    for start in range(0, count, WIDTH):
        index = lane_numbers() + start
        gain = where(index < count, gains(sums, first + start, node), 0)
        top_index = where(gain > top_gain, index, top_index)
        top_gain = larger(gain, top_gain)
    gain = largest(top_gain)
    return gain, -largest(where(top_gain == gain, filled(0) - top_index, -count))


@inlined
def _open_bins(column: int, node: Node, gain: np.float32, space: BinSpace) -> bool:
    """Mark the bins in which a split might reach `gain`. False if there are none."""
    first, inner = space.layout[_FIRST_BIN, column], space.layout[_EDGES, column] - 1
    found = False
    for start in range(0, inner, WIDTH):
        edge = first + start
        promising = (gain_bounds(space.sums, edge, node) >= gain) & (lane_numbers() + start < inner)
        if as_bits(promising):
            bits = as_bits(promising & admissible(space.sums, edge + 1, edge, node))
            while bits:
                space.opened[np.uint64(edge + 1) + trailing_zeros(bits)] = 1
                bits &= bits - _ONE
                found = True
    return found


@inlined
def _add_up_open_bins(column: int, size: int, labels: Table, space: BinSpace) -> None:
    """Add the rows of opened bins by code, and note which codes occur."""
    count = np.uint64(0)
    for place in range(size):
        space.places[count] = place
        count += space.opened[np.uint32(space.bins[place, column])]
    for which in range(count):
        place = space.places[which]
        code = np.uint64(space.codes[place, column])
        store(space.sums_by_code, code, load(space.sums_by_code, code) + load(labels, place))
        space.bin_of_code[code] = space.bins[place, column]
        word = code >> np.uint64(6)
        space.present[word] |= _ONE << (code & np.uint64(63))
        space.present_words[word >> np.uint64(6)] |= _ONE << (word & np.uint64(63))


@inlined
def _list_cuts(column: int, space: BinSpace) -> int:
    """Walk up the codes that occur, listing the left sums of a cut after each. Leaves the space clean."""
    count, current_bin, left = 0, 0, filled(0)
    for block in range(space.layout[_LOWEST, column] >> 12, (space.layout[_HIGHEST, column] >> 12) + 1):
        words, space.present_words[block] = space.present_words[block], 0
        while words:
            word = np.uint64(block << 6) + trailing_zeros(words)
            words &= words - _ONE
            bits, space.present[word] = space.present[word], 0
            while bits:
                code = (word << np.uint64(6)) + trailing_zeros(bits)
                bits &= bits - _ONE
                if space.bin_of_code[code] != current_bin:
                    current_bin = space.bin_of_code[code]
                    left = load(space.sums, current_bin - 1)
                left = left + load(space.sums_by_code, code)
                store(space.sums_by_code, code, filled(0))
                store(space.cuts, count, left)
                space.cut_codes[count] = code
                count += 1
    first = space.layout[_FIRST_BIN, column]
    for index in range(np.uint64(first), np.uint64(first + space.layout[_EDGES, column])):
        space.opened[index] = 0
    return count


@step
def search_by_bins(
    codes: NDArray[Any],
    rows: Rows,
    labels: Table,
    node: Node,
    columns: Any,
    first_candidate: int,
    width: int,
    best: Split,
    scores: NDArray[np.float32],
    space: BinSpace,
) -> Split:
    """Improve on `best` with the first `width` of eight columns, and score each by its best edge."""
    layout, sums = space.layout, space.sums
    varying = _lay_out_bins(codes, rows, columns, width, space)
    _fill_bins(len(rows), labels, varying, space)
    for which in range(varying):
        column = np.uint32(layout[_VARYING, which])
        first, edges = layout[_FIRST_BIN, column], layout[_EDGES, column]
        left = filled(0)
        for index in range(first, first + edges):
            left = left + load(sums, index)
            store(sums, index, left)
        gain, edge = _best_of(sums, first, edges, node)
        code = min(layout[_LOWEST, column] + (edge << layout[_SHIFT, column]), layout[_HIGHEST, column] - 1)
        scores[first_candidate + column] = gain
        best = better(best, gain, first_candidate + column, code)
    for which in range(varying):
        column = np.uint32(layout[_VARYING, which])
        if layout[_SHIFT, column] > 0 and _open_bins(column, node, best.gain, space):
            _add_up_open_bins(column, len(rows), labels, space)
            gain, cut = _best_of(space.cuts, 0, _list_cuts(column, space), node)
            best = better(best, gain, first_candidate + column, space.cut_codes[cut])
    return best
