"""Growing the original forest's trees, stray rows included."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from replication.arrays import Floats, Mask
from replication.compiled.jit import inlined, kernel
from replication.compiled.sorting import Rows, place_of
from replication.rcompat.gains import running_mean, sort_as_original
from replication.rcompat.locality import ensure_ranks, levels_between_packs, pack_rows
from replication.rcompat.scratch import Scratch
from replication.rcompat.search import Cut, search
from replication.rcompat.stream import Stream, index_below
from replication.rcompat.training import Training

NODE_SIZE = 5


class Trees(NamedTuple):
    """Trees end to end, each breadth first."""

    root: NDArray[np.int64]  # by tree, and one more for the end
    left: NDArray[np.uint32]  # by node, counted from its root; 0 in a leaf. The right child follows the left.
    column: NDArray[np.uint32]
    value: Floats  # a split's threshold, or a leaf's mean
    stray: Mask  # by node: a split whose left child holds a row from elsewhere


@kernel
def grow_trees(
    data: Training, scratch: Scratch, stream: Stream, mtry: int, centre: float, trees: Trees
) -> None:
    size, period = len(scratch.rows), levels_between_packs(data, mtry)
    for tree in range(len(trees.root) - 1):
        for place in range(size):
            scratch.rows[place] = scratch.draws[place] = index_below(stream, size)
        scratch.scanned_node[:] = -1
        scratch.stretch[0, 0], scratch.stretch[0, 1] = 0, size
        node, node_count = int64(0), int64(1)
        depth = 0
        while node < node_count:
            level_end = node_count
            if depth % period == 0:
                source = scratch.table if depth else data.table
                pack_rows(data, scratch, source, scratch.stretch[node:level_end])
            while node < level_end:
                node_count += _grow_node(data, scratch, stream, mtry, centre, trees, tree, node, node_count)
                node += 1
            depth += 1
        trees.root[tree + 1] = trees.root[tree] + node_count


@inlined
def _grow_node(
    data: Training,
    scratch: Scratch,
    stream: Stream,
    mtry: int,
    centre: float,
    trees: Trees,
    tree: int,
    node: int,
    child: int,
) -> int:
    """Make the node a leaf or a split, and return its number of children."""
    start, size = scratch.stretch[uint64(node), 0], scratch.stretch[uint64(node), 1]
    rows = scratch.rows[start : start + size]
    slot = uint64(trees.root[tree] + node)
    trees.stray[slot] = False
    column, cut, last_drawn = -1, Cut(-1, 0, 0), -1
    if size > NODE_SIZE or node == 0:
        column, cut, last_drawn = search(data, scratch, stream, rows, node, mtry)
    if column < 0:
        trees.left[slot] = trees.column[slot] = 0
        trees.value[slot] = running_mean(scratch, rows) + centre
        return 0

    threshold, ranks_left = _threshold(data, column, cut)
    ordering = data.ordering[uint64(column)]
    ensure_ranks(data, scratch, rows, int64(ordering))
    left_count = _partition(rows, scratch.spare_rows, scratch.table.ranks[ordering], ranks_left)
    if left_count == size:
        left_count -= 1
    elif left_count == 0:
        _put_stray_row_first(data, scratch, rows, start, last_drawn)
        trees.stray[slot] = True
        left_count = 1
    trees.left[slot], trees.column[slot], trees.value[slot] = child, column, threshold
    children = scratch.stretch[uint64(child) :]
    children[0, 0], children[0, 1] = start, left_count
    children[1, 0], children[1, 1] = start + left_count, size - left_count
    return 2


@inlined
def _threshold(data: Training, column: int, cut: Cut) -> tuple[float, int]:
    """The cut's value, and the rank of the column below which the node's rows go left."""
    threshold = 0.0
    if cut.column >= 0:
        levels = data.levels[uint64(cut.column)]
        threshold = (levels[uint64(cut.lower)] + levels[uint64(cut.upper)]) / 2
        # The midpoint of neighbouring doubles can round up to the higher one.
        if cut.column == column and threshold < levels[uint64(cut.upper)]:
            return threshold, cut.upper
    low, high = 0, int64(data.level_count[data.ordering[column]])
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if data.levels[column, middle] <= threshold else (low, middle)
    return threshold, low


@inlined
def _partition(rows: Rows, spare: Rows, ranks: Rows, ranks_left: int) -> int:
    """Move the rows that go left to the front, both sides in order, and count them."""
    left = right = uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[left] = spare[right] = row
        goes_left = uint64(ranks[row] < ranks_left)
        left += goes_left
        right += uint64(1) - goes_left
    for moved in range(right):
        rows[left + moved] = spare[moved]
    return int64(left)


@inlined
def _put_stray_row_first(data: Training, scratch: Scratch, rows: Rows, start: int, last_drawn: int) -> None:
    """The defect of randomForest 4.6-14: an empty left child gets an unrelated row, and the last row is lost."""
    sort_as_original(data, scratch, rows, int64(data.ordering[last_drawn]))
    stray, lost = scratch.draws[start + place_of(scratch.sorted.entries[0])], rows[len(rows) - 1]
    for place in range(len(rows) - 1, 0, -1):
        rows[place] = rows[place - 1]
    rows[0] = lost  # whose copy now stands for the stray row, of which a leaf needs only the outcome
    scratch.table.outcome[lost] = data.table.outcome[stray]
